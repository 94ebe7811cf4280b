"""boto3 through the gateway to MinIO: whole buckets, versions, classes and signatures."""

import base64
import hashlib
import uuid
from urllib.parse import urlsplit

import pytest

import servers
from gateway_support import DATA
from s3_wire import Wire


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
