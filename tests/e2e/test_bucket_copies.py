"""Copies between two buckets of one endpoint, on MinIO and Azurite."""

import uuid

import pytest

from azure_support import connection_string
from canned_store import canned_store, relay
from command_support import noise
from s3_wire import Wire

DATA = noise(100_000)
DRESS = {"ContentType": "text/csv", "CacheControl": "no-cache", "Metadata": {"by": "me"}}


@pytest.fixture
def other(s3):
    name = f"test-{uuid.uuid4().hex[:12]}"
    s3.create_bucket(Bucket=name)
    return name


@pytest.fixture
def watched(start_server, minio):
    """MinIO, with a record of its requests."""
    return start_server(canned_store, lambda asked: relay(asked, minio.endpoint))


def downloads(watched):
    return [asked.path for asked in watched.gets() if "/d/" in asked.path and not asked.query]


def test_minio_copies_syncs_and_moves(tidegate, s3, bucket, other, watched, tmp_path):
    at = {"Bucket": bucket.name, "Key": "d/a +é"}
    s3.put_object(**at, **DRESS, Body=DATA, Tagging="a=b", StorageClass="REDUCED_REDUNDANCY")
    for verb in ("cp -r", "cp -r --no-clobber", "sync", "mv -r"):
        folder = verb.replace(" ", "")
        command = [*verb.split(), bucket.url("d"), f"s3://{other}/{folder}"]
        assert tidegate.run(*command, endpoint=watched.endpoint).stderr == ""
        if verb == "sync":
            assert (
                tidegate.run(*command, "--json", endpoint=watched.endpoint).stdout.count('"copy"')
                == 0
            )
        at = {"Bucket": other, "Key": f"{folder}/a +é"}
        copy = s3.get_object(**at)
        copy["Metadata"] = {"by": copy["Metadata"]["by"]}
        assert copy["Body"].read() == DATA and DRESS.items() <= copy.items()
        assert copy.get("StorageClass") == ("REDUCED_REDUNDANCY" if verb == "mv -r" else None)
        assert s3.get_object_tagging(**at)["TagSet"] == [{"Key": "a", "Value": "b"}]
    assert downloads(watched) == [] and bucket.keys() == []


@pytest.mark.parametrize("kept", [True, False])
def test_the_sources_tags_are_read_only_if_the_copy_shows_none(
    tidegate, start_server, s3, bucket, other, kept
):
    def answer(asked):
        if not kept and "x-amz-copy-source" in asked.headers:
            reply = relay(asked, bucket.endpoint)
            s3.delete_object_tagging(Bucket=other, Key="a")
            return reply
        return relay(asked, bucket.endpoint)

    store = start_server(canned_store, answer)
    s3.put_object(Bucket=bucket.name, Key="a", Body=DATA, Tagging="a=b")
    copied = tidegate.run("cp", bucket.url("a"), f"s3://{other}/a", endpoint=store.endpoint)
    assert ("tags" in copied.stderr) != kept
    read = [asked.path for asked in store.gets() if "tagging" in asked.query]
    assert read == ([] if kept else [f"/{bucket.name}/a", f"/{other}/a"])


@pytest.mark.parametrize("refuses", [False, True])
def test_the_gateway_leaves_a_copy_to_the_store(
    start_gateway, start_server, s3, bucket, other, refuses
):
    def answer(asked):
        if refuses and "x-amz-copy-source" in asked.headers:
            return 403, {}, b"<Error><Code>AccessDenied</Code></Error>"
        return relay(asked, bucket.endpoint)

    store = start_server(canned_store, answer)
    wire = Wire(start_gateway(store).port)
    s3.put_object(Bucket=bucket.name, Key="d/a", Body=DATA, **DRESS)
    source = {"x-amz-copy-source": f"/{bucket.name}/d/a"}
    create = source | {"if-none-match": "*"}
    for key, headers in (("b", source), ("c", create)):
        etag = wire.put(f"/{other}/{key}", b"", headers).ok().one("ETag")
        copy = s3.get_object(Bucket=other, Key=key)
        assert (copy["Body"].read(), copy["ETag"], copy["ContentType"]) == (DATA, etag, "text/csv")
    copies = sum("x-amz-copy-source" in asked.headers for asked in store.requests)
    assert (copies, len(downloads(store))) == ((1, 2) if refuses else (2, 0))
    assert wire.put(f"/{other}/c", b"", create).refusal == "412 PreconditionFailed"


def test_azurite_copies_and_moves(tidegate, azurite, azure_sdk):
    login = tidegate.env["AZURE_STORAGE_CONNECTION_STRING"] = connection_string(azurite)
    service = azure_sdk.BlobServiceClient.from_connection_string(login, use_env_settings=False)
    source, target = (service.create_container(f"test-{uuid.uuid4().hex[:12]}") for _ in range(2))
    source.upload_blob("a", DATA, metadata={"by": "me"}, tags={"a": "b"})
    for key, verb in enumerate(("cp", "cp --no-clobber", "mv")):
        urls = f"az://{source.container_name}/a", f"az://{target.container_name}/{key}"
        assert tidegate.run(*verb.split(), *urls).stderr == ""
        copy = target.get_blob_client(str(key))
        # Azurite cannot copy a block, which a condition needs, so those bytes pass through.
        by_store = copy.get_blob_properties().copy.status == "success"
        assert by_store == ("--no-clobber" not in verb)
        assert copy.download_blob().readall() == DATA
        assert copy.get_blob_properties().metadata["by"] == "me"
        assert copy.get_blob_tags() == {"a": "b"}
    assert list(source.list_blobs()) == []
