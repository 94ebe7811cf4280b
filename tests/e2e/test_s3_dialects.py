"""boto3 and the command agree on each model of a store that speaks S3 in its own way."""

import io
import random

import pytest

MIB = 1 << 20
BUCKET = {"Bucket": "bucket"}
URLS = {
    "oss": "oss://bucket/",
    "cos": "cos://bucket/",
    "tos": "tos://bucket/",
    "r2": "s3://bucket/",
    "minio": "s3://bucket/",
}


def error_of(method, **parameters):
    with pytest.raises(method.__self__.exceptions.ClientError) as raised:
        method(**BUCKET, **parameters)
    response = raised.value.response
    return response["ResponseMetadata"]["HTTPStatusCode"], response["Error"]["Code"]


@pytest.mark.parametrize("dialect", URLS)
def test_each_reads_what_the_other_wrote(dialect, tidegate, s3_client, start_model_store, tmp_path):
    endpoint = start_model_store("--dialect", dialect).endpoint
    client = s3_client(endpoint)
    flags = ["--endpoint-url", endpoint, "--no-sign-request"]
    files = {"large": random.Random(1).randbytes(9 * MIB), "a b+é": b"small", "empty": b""}
    for name, data in files.items():
        client.upload_fileobj(io.BytesIO(data), "bucket", f"in/{name}")

    tidegate.run("cp", "-r", URLS[dialect] + "in", "copy", *flags)
    assert {path.name: path.read_bytes() for path in (tmp_path / "copy").iterdir()} == files
    tidegate.run("cp", "-r", "copy", URLS[dialect] + "out", *flags)
    tidegate.run("rm", "-r", URLS[dialect] + "in", *flags)

    pages = client.get_paginator("list_objects").paginate(**BUCKET, MaxKeys=2)
    keys = [entry["Key"] for page in pages for entry in page["Contents"]]
    stored = {key: client.get_object(**BUCKET, Key=key)["Body"].read() for key in keys}
    assert stored == {f"out/{name}": data for name, data in files.items()}


@pytest.mark.parametrize(
    ("dialect", "throttle"),
    [
        ("oss", (503, "TotalQpsLimitExceeded")),
        ("cos", (503, "SlowDown")),
        ("tos", (429, "ExceedAccountQPSLimit")),
        ("r2", (429, "TooManyRequests")),
        ("minio", (503, "SlowDownWrite")),
    ],
)
def test_a_limit_refuses_in_the_vendors_words(dialect, throttle, s3_client, start_model_store):
    client = s3_client(start_model_store("--dialect", dialect, "--limit", "rate=0").endpoint)
    assert error_of(client.put_object, Key="key") == throttle


def test_oss_refuses_if_none_match(s3_client, start_model_store):
    client = s3_client(start_model_store("--dialect", "oss").endpoint)
    assert error_of(client.put_object, Key="key", IfNoneMatch="*") == (501, "NotImplemented")


def test_cos_ignores_if_none_match(s3_client, start_model_store):
    client = s3_client(start_model_store("--dialect", "cos").endpoint)
    for body in (b"first", b"second"):
        client.put_object(**BUCKET, Key="key", Body=body, IfNoneMatch="*")
    assert client.get_object(**BUCKET, Key="key")["Body"].read() == b"second"
