"""The gateway's uploads in parts."""

import hashlib
import io
import uuid

import pytest

from azure_support import connection_string
from canned_store import canned_store, relay
from gateway_support import DATA, LONG_AGO, PART, listing, names
from s3_wire import MIB, SIGNED_TRAILER, Wire, checksum, digest, sha256, with_length


def test_parts_come_in_any_order_are_replaced_copied_and_left_out(wire, place, path):
    wire.put(path, b"0123456789").ok()
    upload = wire.begin(f"{place}/a", {"content-type": "text/csv", "x-amz-meta-a": "b"})
    source = {"x-amz-copy-source": path, "x-amz-copy-source-range": "bytes=2-4"}
    last = wire.put(f"{upload}&partNumber=7", b"", source).ok().one("ETag")
    wire.part(upload, 9, b"left out")
    replaced = wire.part(upload, 1, b"replaced")
    assert wire.complete(upload, {1: replaced, 7: last}).refusal == "400 EntityTooSmall"
    first = wire.part(upload, 1, PART)
    assert first == f'"{hashlib.md5(PART).hexdigest()}"'
    assert wire.get(upload).all("Part/Size") == [str(len(PART)), "3", "8"]
    page = wire.get(f"{upload}&max-parts=1&part-number-marker=1")
    assert (page.one("Part/PartNumber"), page.one("IsTruncated")) == ("7", "true")
    assert names(wire.get(listing(place, "uploads")), "Upload/Key") == ["a"]
    assert wire.get(listing(place)).all("Contents") == []
    assert wire.complete(upload, {1: replaced, 7: last}).refusal == "400 InvalidPart"
    assert wire.complete(upload, {7: last, 1: first}).refusal == "400 InvalidPartOrder"

    etags = {wire.complete(upload, {1: first, 7: last}).ok().one("ETag") for _ in range(2)}
    got = wire.get(f"{place}/a")
    assert got.body == PART + b"234" and etags == {got.headers["etag"]}
    assert (got.headers["content-type"], got.headers["x-amz-meta-a"]) == ("text/csv", "b")
    assert wire.get(listing(place, "uploads")).all("Upload") == []


def test_an_aborted_upload_is_gone(wire, place):
    upload = wire.begin(f"{place}/a")
    etag = wire.part(upload, 2, DATA)
    assert wire.send("DELETE", upload).status == 204
    late = wire.put(f"{upload}&partNumber=1", b"x")
    replies = [
        late,
        wire.complete(upload, {2: etag}),
        wire.get(upload),
        wire.send("DELETE", upload),
    ]
    assert {reply.refusal for reply in replies} == {"404 NoSuchUpload"}
    assert wire.get(listing(place)).all("Contents") == []


@pytest.mark.parametrize(("algorithm", "kind"), [("crc32", "FULL_OBJECT"), ("sha256", "COMPOSITE")])
def test_the_checksum_of_a_whole_upload(wire, path, algorithm, kind):
    upload = wire.begin(path, {"x-amz-checksum-algorithm": algorithm, "x-amz-checksum-type": kind})
    etags = {1: wire.part(upload, 1, PART), 2: wire.part(upload, 2, DATA)}
    name = f"x-amz-checksum-{algorithm}"
    assert (
        wire.complete(upload, etags, {name: checksum(algorithm, DATA)}).refusal == "400 BadDigest"
    )
    assert wire.complete(upload, etags, {"x-amz-mp-object-size": "1"}).status == 400
    assert wire.get(path).status == 404
    whole = checksum(algorithm, PART + DATA)
    if kind == "COMPOSITE":
        whole = checksum(algorithm, digest(algorithm, PART) + digest(algorithm, DATA)) + "-2"
    done = wire.complete(upload, etags, {name: whole}).ok()
    assert (done.one(f"Checksum{algorithm.upper()}"), done.one("ChecksumType")) == (whole, kind)
    assert wire.get(f"{path}?partNumber=1").headers["x-amz-mp-parts-count"] == "1"


def test_a_put_and_parts_that_are_larger_than_the_memory(wire, path):
    data = PART + PART[: 2 * MIB]
    trailer = f"x-amz-checksum-crc32:{checksum('crc32', data)}"
    wire.exchange(with_length(*wire.framed_put(path, data, SIGNED_TRAILER, trailer, MIB))).ok()
    upload = wire.begin(f"{path}.twice")
    copied = wire.put(f"{upload}&partNumber=2", b"", {"x-amz-copy-source": path}).ok().one("ETag")
    wire.complete(upload, {1: wire.part(upload, 1, data[::-1]), 2: copied}).ok()
    assert sha256(wire.read(f"{path}.twice")) == sha256(data[::-1] + data)


def test_a_small_upload_is_one_write(start_server, start_gateway, model_store):
    store = start_server(canned_store, lambda asked: relay(asked, model_store.endpoint))
    wire = Wire(start_gateway(store).port)
    upload = wire.begin("/bucket/a")
    wire.complete(upload, {1: wire.part(upload, 1, DATA)}).ok()
    sent = [(asked.method, asked.target, asked.body) for asked in store.requests]
    assert sent == [("PUT", "/bucket/a", DATA)]


def test_two_uploads_of_one_key_on_azure_never_mix(azurite, azure_sdk, start_gateway):
    name, login = f"test-{uuid.uuid4().hex[:12]}", connection_string(azurite)
    container = azure_sdk.ContainerClient.from_connection_string(
        login, name, use_env_settings=False
    )
    container.create_container()
    env = {"AZURE_STORAGE_CONNECTION_STRING": login}
    wire = Wire(start_gateway(azurite, "--bucket", f"az=az://{name}", env=env).port)
    one, other = wire.begin("/az/a"), wire.begin("/az/a")
    ones = {1: wire.part(one, 1, PART)}
    others = {1: wire.part(other, 1, PART[::-1]), 2: wire.part(other, 2, b"other")}
    ones[2] = wire.part(one, 2, b"one")
    wire.complete(one, ones).ok()
    # Azure has dropped the other's blocks.
    assert wire.complete(other, others).refusal == "400 InvalidPart"
    assert sha256(container.download_blob("a").readall()) == sha256(PART + b"one")


def test_an_upload_in_parts_to_the_hub(start_gateway, start_model_store, s3_client):
    hub = start_model_store("--dialect", "hf")
    env = {"HF_ENDPOINT": hub.endpoint, "HF_TOKEN": "hf_test"}
    s3 = s3_client(start_gateway(hub, "--bucket", "lake=hf://owner/repo", env=env).endpoint)
    data = PART + PART[::-1] + DATA
    s3.upload_fileobj(io.BytesIO(data), "lake", "k")
    assert s3.get_object(Bucket="lake", Key="k", IfModifiedSince=LONG_AGO)["Body"].read() == data
