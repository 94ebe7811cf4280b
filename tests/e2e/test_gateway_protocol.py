"""The gateway's S3: its operations, body framings, checksums and signatures."""

import base64
import contextlib
import hashlib
import io
import random
import uuid
from urllib.parse import quote, urlsplit

import pytest

import servers
from azure_support import connection_string
from canned_store import canned_store, relay
from s3_wire import (
    ALGORITHMS,
    MIB,
    SIGNED_CHUNKS,
    SIGNED_TRAILER,
    UNSIGNED,
    UNSIGNED_TRAILER,
    Signer,
    Wire,
    aws_chunked,
    checksum,
    digest,
    read_reply,
    sha256,
    with_chunks,
    with_length,
)

DATA = random.Random(1).randbytes(2000)
PART = random.Random(2).randbytes(5 * MIB)
LONG_AGO = "Sat, 29 Oct 1994 19:43:31 GMT"
FAR_AHEAD = "Fri, 29 Oct 2100 19:43:31 GMT"


@pytest.fixture(scope="module")
def wire(build_dir, tmp_path_factory):
    """A gateway with little memory. Its buckets are `s3` and `gcs`, on models, and `disk`."""
    folder = tmp_path_factory.mktemp("gateway")
    tidegate = build_dir / "tidegate"
    with contextlib.ExitStack() as stack:
        s3 = stack.enter_context(servers.model_store(folder / "s3", tidegate))
        gcs = stack.enter_context(servers.model_store(folder / "gcs", tidegate, "--dialect", "gcs"))
        buckets = ("s3=s3://bucket/inner", "gcs=gs://bucket/inner", f"disk=file://{folder}/disk")
        arguments = [word for bucket in buckets for word in ("--bucket", bucket)]
        arguments += ["-o", "part_size=5MiB", "-o", "max_buffer_bytes=6MiB"]
        env = {"STORAGE_EMULATOR_HOST": gcs.endpoint}
        gateway = servers.gateway(folder, tidegate, s3, *arguments, env=env)
        yield Wire(stack.enter_context(gateway).port)


@pytest.fixture(params=["s3", "gcs", "disk"])
def place(request):
    """A new folder in each bucket, as /BUCKET/FOLDER."""
    return f"/{request.param}/{uuid.uuid4().hex}"


@pytest.fixture
def path():
    return f"/s3/{uuid.uuid4().hex}"


def listing(place, query="", prefix=""):
    _, bucket, folder = place.split("/")
    return f"/{bucket}?prefix={folder}/{prefix}&{query}"


def names(reply, element):
    """Without their folder."""
    return [name.partition("/")[2] for name in reply.all(element)]


def test_an_object_keeps_its_bytes_and_properties_and_has_one_etag(wire, place):
    path = f"{place}/{quote('a +%é?#&=.csv')}"
    given = {"content-type": "text/csv", "x-amz-meta-note": "a, b"}
    if not place.startswith("/disk"):
        given["cache-control"] = "no-cache"
    etag = wire.put(path, DATA, given).ok().headers["etag"]
    got, head = wire.get(path), wire.send("HEAD", path)
    assert (got.body, head.body) == (DATA, b"")
    expected = given | {"etag": etag, "content-length": "2000", "accept-ranges": "bytes"}
    assert expected.items() <= got.headers.items() and expected.items() <= head.headers.items()
    listed = wire.get(listing(place, "list-type=2"))
    assert (listed.one("Contents/ETag"), listed.one("Contents/Size")) == (etag, "2000")
    assert names(listed, "Contents/Key") == ["a +%é?#&=.csv"]
    # Some clients take an ETag with no dash for the MD5.
    assert etag == f'"{hashlib.md5(DATA).hexdigest()}"' or etag.endswith('-1"')
    assert wire.get(f"{path}?response-content-type=a%2Fb").headers["content-type"] == "a/b"
    assert wire.get(f"{path}?tagging").ok().all("TagSet/Tag") == []

    for _ in range(2):
        assert wire.send("DELETE", path).status == 204
    missing = wire.get(path)
    assert missing.refusal == wire.get(f"{path}?tagging").refusal == "404 NoSuchKey"
    assert missing.one("RequestId") == missing.headers["x-amz-request-id"]
    assert wire.send("HEAD", path).status == 404


def test_ranges(wire, place):
    path = f"{place}/a"
    etag = wire.put(path, b"0123456789").ok().headers["etag"]
    spans = {"2-4": (2, 4), "7-": (7, 9), "-3": (7, 9), "-99": (0, 9), f"8-{2**64 - 1}": (8, 9)}
    for asked, (first, last) in spans.items():
        got = wire.get(path, {"range": f"bytes={asked}"})
        assert (got.status, got.headers["content-range"]) == (206, f"bytes {first}-{last}/10")
        assert got.body == b"0123456789"[first : last + 1]
    for asked in ("10-", "10-20", "-0"):
        assert wire.get(path, {"range": f"bytes={asked}"}).refusal == "416 InvalidRange"
    for ignored in ("bytes=4-2", "bytes=0-1,3-4", "lines=1-2"):
        assert wire.get(path, {"range": ignored}).body == b"0123456789"
    assert wire.get(path, {"range": "bytes=0-0", "if-range": etag}).body == b"0"
    assert wire.get(path, {"range": "bytes=0-0", "if-range": '"old"'}).body == b"0123456789"
    assert wire.send("HEAD", path, b"", {"range": "bytes=1-3"}).headers["content-length"] == "3"
    assert wire.get(f"{path}?partNumber=1").body == b"0123456789"
    assert wire.get(f"{path}?partNumber=2").refusal == "400 InvalidPart"
    wire.put(path, b"").ok()
    assert wire.read(path) == b""
    assert wire.get(path, {"range": "bytes=0-"}).refusal == "416 InvalidRange"


def test_conditions_on_a_read_and_on_the_source_of_a_copy(wire, place):
    path = f"{place}/a"
    etag = wire.put(path, DATA).ok().headers["etag"]
    modified = wire.send("HEAD", path).headers["last-modified"]
    for headers, status in [
        ({"if-match": f'"other", {etag}'}, 200),
        ({"if-match": '"other"'}, 412),
        ({"if-none-match": etag}, 304),
        ({"if-none-match": "*"}, 304),
        ({"if-modified-since": modified}, 304),
        ({"if-modified-since": LONG_AGO}, 200),
        ({"if-unmodified-since": LONG_AGO}, 412),
        ({"if-unmodified-since": FAR_AHEAD}, 200),
        ({"if-match": etag.strip('"'), "if-unmodified-since": LONG_AGO}, 200),
        ({"if-none-match": '"other"', "if-modified-since": modified}, 200),
    ]:
        assert wire.get(path, headers).status == status, headers
        assert wire.send("HEAD", path, b"", headers).status == status, headers
        source = {f"x-amz-copy-source-{name}": value for name, value in headers.items()}
        copied = wire.put(f"{place}/b", b"", source | {"x-amz-copy-source": path})
        assert copied.status == (200 if status == 200 else 412), headers


def test_conditions_on_a_put_a_copy_a_completion_and_a_delete(wire, place):
    def put(path, body, condition):
        return wire.put(path, body, condition)

    def copy(path, body, condition):
        wire.put(f"{place}/source", body).ok()
        return wire.put(path, b"", condition | {"x-amz-copy-source": f"{place}/source"})

    def complete(path, body, condition):
        upload = wire.begin(path)
        return wire.complete(upload, {1: wire.part(upload, 1, body)}, condition)

    for write in (put, copy, complete):
        path = f"{place}/{write.__name__}"
        write(path, b"first", {"if-none-match": "*"}).ok()
        old = {"if-match": wire.send("HEAD", path).headers["etag"]}
        assert write(path, b"first", {"if-none-match": "*"}).refusal == "412 PreconditionFailed"
        write(path, b"second", old).ok()
        assert write(path, b"third", old).refusal == "412 PreconditionFailed"
        assert write(path, b"third", {"if-match": "any"}).refusal == "412 PreconditionFailed"
        assert wire.send("DELETE", path, b"", old).refusal == "412 PreconditionFailed"
        assert wire.read(path) == b"second"
        current = {"if-match": wire.send("HEAD", path).headers["etag"]}
        assert wire.send("DELETE", path, b"", current).status == 204
        assert write(path, b"fourth", current).refusal == "404 NoSuchKey"
        assert wire.get(path).status == 404


@pytest.mark.parametrize(
    ("kind", "entry", "given", "asked"),
    [
        ("list-type=2", "Contents", "NextContinuationToken", "continuation-token"),
        ("", "Contents", "NextMarker", "marker"),
    ],
    ids=["v2", "v1"],
)
def test_listings(wire, place, kind, entry, given, asked):
    keys = ["a b", "b/1", "b/2", "c+d/1", "e"]
    for key in keys:
        wire.put(f"{place}/{quote(key)}", b"x").ok()

    def pages(query):
        found, more = [], ""
        while True:
            page = wire.get(listing(place, f"{kind}&{query}{more}")).ok()
            found.append(sorted(names(page, f"{entry}/Key") + names(page, "CommonPrefixes/Prefix")))
            if page.one("IsTruncated") == "false":
                return found
            more = f"&{asked}={quote(page.one(given), safe='')}"

    assert pages("") == [keys]
    short = pages("max-keys=2")
    assert [key for page in short for key in page] == keys and max(map(len, short)) == 2
    assert pages("max-keys=0") == [[]]
    assert pages("delimiter=/&max-keys=1") == [["a b"], ["b/"], ["c+d/"], ["e"]]
    assert pages("delimiter=/&encoding-type=url") == [["a%20b", "b/", "c%2Bd/", "e"]]
    assert pages("delimiter=%2B") == [["a b", "b/1", "b/2", "c+", "e"]]
    start = "start-after" if kind == "list-type=2" else asked
    assert pages(f"{start}={place.rpartition('/')[2]}/b/1") == [keys[2:]]
    assert wire.get(listing(place, kind, "none")).all(entry) == []


def test_a_batch_delete(wire, place):
    _, bucket, folder = place.split("/")
    for key in "abc":
        wire.put(f"{place}/{key}", b"x").ok()
    deleted = wire.delete_many(bucket, [f"{folder}/a", f"{folder}/missing"])
    assert names(deleted, "Deleted/Key") == ["a", "missing"]
    assert wire.delete_many(bucket, [f"{folder}/b"], "<Quiet>true</Quiet>").all("Deleted") == []
    assert names(wire.get(listing(place)), "Contents/Key") == ["c"]


def test_copies_keep_or_replace_properties_within_and_between_buckets(wire, place, path):
    old = {"content-type": "audio/ogg", "x-amz-meta-a": "old"}
    new = {"content-type": "text/plain", "x-amz-meta-a": "new"}
    for source in (f"{place}/a%20%3Fb", path):
        wire.put(source, DATA, old).ok()
        for directive, expected in (("COPY", old), ("REPLACE", new)):
            headers = new | {"x-amz-copy-source": source, "x-amz-metadata-directive": directive}
            etag = wire.put(f"{place}/copy", b"", headers).ok().one("ETag")
            got = wire.get(f"{place}/copy")
            assert got.body == DATA and (expected | {"etag": etag}).items() <= got.headers.items()
    onto_itself = {"x-amz-copy-source": f"{place}/copy"}
    assert wire.put(f"{place}/copy", b"", onto_itself).refusal == "400 InvalidRequest"
    assert wire.put(path, b"", {"x-amz-copy-source": f"{place}/none"}).refusal == "404 NoSuchKey"


def test_tags_a_class_and_a_redirect(wire, path):
    given = {"x-amz-tagging": "a=1&b=x%20y", "x-amz-storage-class": "STANDARD_IA"}
    wire.put(path, DATA, given).ok()
    headers = wire.get(path, {"range": "bytes=5-6"}).headers
    assert (headers["x-amz-tagging-count"], headers["x-amz-storage-class"]) == ("2", "STANDARD_IA")
    redirect = {"x-amz-website-redirect-location": "/other"}
    wire.put(f"{path}.copy", b"", redirect | {"x-amz-copy-source": path}).ok()
    assert redirect.items() <= wire.get(f"{path}.copy").headers.items()
    assert wire.get(f"{path}.copy?tagging").all("TagSet/Tag/Value") == ["1", "x y"]


def test_mapped_buckets_are_listed_and_never_made_or_removed(wire):
    assert wire.get("/").all("Buckets/Bucket/Name") == ["disk", "gcs", "s3"]
    assert wire.get("/?prefix=g").all("Buckets/Bucket/Name") == ["gcs"]
    token = wire.get("/?max-buckets=2").one("ContinuationToken")
    assert wire.get(f"/?continuation-token={token}").all("Buckets/Bucket/Name") == ["s3"]
    for bucket in ("/s3", "/gcs/", "/disk"):
        assert wire.send("HEAD", bucket).status == wire.put(bucket, b"").status == 200
        assert b"<LocationConstraint" in wire.read(f"{bucket}?location")
        assert wire.send("DELETE", bucket).refusal == "501 NotImplemented"
    assert wire.put("/bucket", b"").refusal == wire.get("/bucket/a").refusal == "404 NoSuchBucket"


def test_the_signer_of_these_tests_gives_the_values_that_amazon_publishes():
    """From "Signature calculations for trailing headers" in S3's reference."""
    data = b"a" * 66560
    signer = Signer("", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", now=1369353600)
    signer.last = "106e2a8a18243abcf37539882f36619c00e2dfc72633413f02d3b74544bfeb8e"
    trailer = f"x-amz-checksum-crc32c:{checksum('crc32c', data)}"
    assert aws_chunked([data[:65536], data[65536:]], signer, trailer).endswith(
        b"\r\n0;chunk-signature=2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992"
        b"\r\nx-amz-checksum-crc32c:sOO8/Q==\r\nx-amz-trailer-signature:"
        b"d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435\r\n\r\n"
    )
    assert digest("crc64nvme", b"123456789").hex() == "ae8b14860a799888"


@pytest.mark.parametrize("frame", [with_length, with_chunks])
@pytest.mark.parametrize("data", [DATA, b""], ids=["some", "empty"])
def test_every_framing_with_every_checksum(wire, path, frame, data):
    def check(head, body, algorithm=None):
        wire.send("DELETE", path).ok()
        reply = wire.exchange(frame(head, body)).ok()
        got = wire.get(path)
        assert got.body == data and "content-encoding" not in got.headers
        if algorithm:
            assert reply.headers[f"x-amz-checksum-{algorithm}"] == checksum(algorithm, data)

    check(*wire.framed_put(path, data, SIGNED_CHUNKS))
    for algorithm in ALGORITHMS:
        name, value = f"x-amz-checksum-{algorithm}", checksum(algorithm, data)
        for mode in (UNSIGNED_TRAILER, SIGNED_TRAILER):
            check(*wire.framed_put(path, data, mode, f"{name}:{value}"), algorithm)
        for signed in (sha256(data), UNSIGNED):
            stated = {"x-amz-content-sha256": signed, "content-md5": checksum("md5", data)}
            check(wire.head("PUT", path, stated | {name: value})[:-2], data, algorithm)


def test_a_connection_takes_continue_a_host_name_and_several_requests(wire, path):
    with wire.connect() as link:
        link.sendall(wire.message("PUT", path, DATA, {"expect": "100-continue"})[: -len(DATA)])
        assert link.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        link.sendall(DATA)
        read_reply(link, "PUT").ok()
        link.sendall(wire.message("GET", "/s3/missing"))
        assert read_reply(link, "GET").status == 404
        link.sendall(wire.message("GET", path[3:], b"", {"host": f"s3.localhost:{wire.port}"}))
        assert read_reply(link, "GET").body == DATA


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


@pytest.mark.parametrize(
    "source", [{}, {"x-amz-copy-source": "/bucket/source"}], ids=["put", "copy"]
)
def test_one_repeat_succeeds_of_a_create_whose_caller_hung_up(
    start_gateway, start_model_store, source
):
    store = start_model_store(
        "--fault", "op=put+complete_upload,key=k,times=1,effect=delay_reply,delay=60s"
    )
    gateway = start_gateway(store, "-o", "conditional_put=trust")
    wire, direct = Wire(gateway.port), Wire(store.port)
    wire.put("/bucket/source", DATA).ok()
    create = wire.message(
        "PUT", "/bucket/k", b"" if source else DATA, source | {"if-none-match": "*"}
    )
    with wire.connect() as connection:
        connection.sendall(create)
        servers.wait_until(
            lambda: direct.get("/bucket/k").status == 200, gateway.process, gateway.log
        )
    assert [wire.exchange(create).status for _ in range(2)] == [200, 412]
    assert direct.read("/bucket/k") == DATA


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


@pytest.fixture(scope="module")
def over_minio(build_dir, minio, tmp_path_factory):
    with servers.gateway(
        tmp_path_factory.mktemp("front"), build_dir / "tidegate", minio
    ) as gateway:
        yield gateway


def refusal(call, **arguments):
    from botocore.exceptions import ClientError

    with pytest.raises(ClientError) as raised:
        call(**arguments)
    response = raised.value.response
    return f"{response['ResponseMetadata']['HTTPStatusCode']} {response['Error']['Code']}"


def test_boto3_makes_fills_empties_and_removes_a_bucket(over_minio, s3_client):
    s3 = s3_client(over_minio.endpoint)
    at = {"Bucket": f"test-{uuid.uuid4().hex[:12]}"}
    for call in (s3.list_objects, s3.list_multipart_uploads, s3.delete_bucket):
        assert refusal(call, **at) == "404 NoSuchBucket"
    assert refusal(s3.create_bucket, Bucket="aa") == "400 InvalidBucketName"
    for _ in range(2):
        s3.create_bucket(**at)
    assert at["Bucket"] in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]
    assert s3.get_bucket_location(**at)["LocationConstraint"] is None
    keys = ["\x01", " ", '"', "%41", "&", "+", "<", "?versionId=1", "dir/", "é"]
    for key in keys:
        s3.put_object(**at, Key=key, Body=b"", Metadata={"empty": ""})
        s3.copy_object(**at, Key="copy", CopySource=at | {"Key": key})
    assert s3.head_object(**at, Key="&")["Metadata"] == {"empty": ""}
    s3.delete_object(**at, Key="copy")
    for call in (s3.list_objects, s3.list_objects_v2):
        assert [entry["Key"] for entry in call(**at)["Contents"]] == keys
        assert call(**at, Prefix="\n")["Prefix"] == "\n"
    assert refusal(s3.put_object, **at, Key="a", StorageClass="NONE") == "400 InvalidStorageClass"
    assert refusal(s3.delete_bucket, **at) == "409 BucketNotEmpty"
    s3.create_multipart_upload(**at, Key="open")

    s3.delete_object(**at, Key="\x01", VersionId="null")
    for page in s3.get_paginator("list_object_versions").paginate(**at, MaxKeys=4):
        objects = [{name: one[name] for name in ("Key", "VersionId")} for one in page["Versions"]]
        s3.delete_objects(**at, Delete={"Objects": objects}, BypassGovernanceRetention=True)
    s3.delete_bucket(**at)
    s3.create_bucket(**at)
    assert "Uploads" not in s3.list_multipart_uploads(**at)


def test_older_versions_are_not_hidden_by_a_listing(over_minio, s3_client, bucket):
    bucket.s3.put_bucket_versioning(
        Bucket=bucket.name, VersioningConfiguration={"Status": "Enabled"}
    )
    through = s3_client(over_minio.endpoint)
    assert refusal(through.list_object_versions, Bucket=bucket.name) == "501 NotImplemented"


def test_a_copy_onto_itself_resets_the_class(over_minio, s3_client, bucket):
    at = {"Bucket": bucket.name, "Key": "k"}
    bucket.s3.put_object(**at, Body=b"data", StorageClass="REDUCED_REDUNDANCY")
    s3_client(over_minio.endpoint).copy_object(**at, CopySource=at, StorageClass="STANDARD")
    assert "StorageClass" not in bucket.s3.head_object(**at) and bucket.read("k") == b"data"


def test_an_upload_in_parts_to_the_hub(start_gateway, start_model_store, s3_client):
    hub = start_model_store("--dialect", "hf")
    env = {"HF_ENDPOINT": hub.endpoint, "HF_TOKEN": "hf_test"}
    s3 = s3_client(start_gateway(hub, "--bucket", "lake=hf://owner/repo", env=env).endpoint)
    data = PART + PART[::-1] + DATA
    s3.upload_fileobj(io.BytesIO(data), "lake", "k")
    assert s3.get_object(Bucket="lake", Key="k", IfModifiedSince=LONG_AGO)["Body"].read() == data


@pytest.mark.parametrize("version", ["s3", "s3v4"])
def test_botocore_signs_in_a_header_and_in_a_url(over_minio, s3_client, bucket, version):
    s3, wire = s3_client(over_minio.endpoint), Wire(over_minio.port)
    s3.meta.events.register_first(
        "choose-signer.s3",
        lambda signature_version, **_: version + "-query" * signature_version.endswith("-query"),
    )
    at = {"Bucket": bucket.name, "Key": "a +é~/b"}

    def target(operation, seconds=60, **more):
        url = urlsplit(s3.generate_presigned_url(operation, at | more, seconds))
        assert ("AWSAccessKeyId" in url.query) == (version == "s3")
        return f"{url.path}?{url.query}"

    md5 = base64.b64encode(hashlib.md5(DATA).digest()).decode()
    s3.put_object(**at, Body=DATA, ContentMD5=md5, ContentType="a/b", Metadata={"a": "b"})
    assert s3.get_object(**at)["Body"].read() == DATA
    assert s3.list_objects(Bucket=bucket.name)["Contents"][0]["Key"] == at["Key"]
    wire.send_unsigned("PUT", target("put_object"), b"new").ok()
    got = wire.send_unsigned("GET", target("get_object", ResponseContentType="c/d"))
    assert (got.body, got.headers["content-type"]) == (b"new", "c/d")

    assert wire.send_unsigned("PUT", target("put_object", -60)).refusal == "403 AccessDenied"
    assert wire.send_unsigned("DELETE", target("get_object")).refusal == "403 SignatureDoesNotMatch"
    assert wire.send_unsigned("PUT", target("put_object").replace("/b?", "/c?")).status == 403
    as_copy = {"x-amz-copy-source": f"{bucket.name}/other"}
    assert wire.send_unsigned("PUT", target("put_object"), b"", as_copy).status == 403
    assert bucket.keys() == [at["Key"]] and bucket.read(at["Key"]) == b"new"
