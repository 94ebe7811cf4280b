"""Presigned URLs: used by curl, and beside those of the vendors' own libraries."""

import json
import subprocess
import uuid
from datetime import datetime
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

import servers
from azure_support import connection_string
from command_support import only_line
from conftest import FROM_CONDA

KEY = "a b+c%20d?#&=~*'/日本語.txt"


def presign(tidegate, *arguments, **options):
    return tidegate.run("presign", *arguments, **options).stdout.removesuffix("\n")


def query_of(link):
    return dict(parse_qsl(urlsplit(link).query))


def curl(*arguments):
    command = ["curl", "-qsSf", "--noproxy", "*", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=60)


@pytest.fixture(params=["s3", "az"])
def url(request, tidegate):
    """Of a key in a new bucket on MinIO or Azurite."""
    if request.param == "s3":
        tidegate.env["AWS_ENDPOINT_URL"] = request.getfixturevalue("minio").endpoint
    else:
        azurite = request.getfixturevalue("azurite")
        tidegate.env["AZURE_STORAGE_CONNECTION_STRING"] = connection_string(azurite)
    bucket = f"{request.param}://test-{uuid.uuid4().hex[:12]}"
    tidegate.run("mb", bucket)
    return f"{bucket}/{KEY}"


@pytest.mark.servers
def test_curl_writes_and_reads(tidegate, url, tmp_path):
    (tmp_path / "file").write_text("data")
    put = ["-T", tmp_path / "file", "-H", "x-ms-blob-type: BlockBlob"]
    link = presign(tidegate, url, "--expires-in", "7d")
    assert b"403" in curl(*put, link).stderr
    assert curl(*put, presign(tidegate, url, "--method", "put")).returncode == 0
    assert curl(link).stdout == b"data"
    assert tidegate.run("cat", url).stdout == "data"


@pytest.mark.parametrize(
    ("key", "method", "token", "style"),
    [
        ("plain", "GET", None, "path"),
        (KEY, "PUT", "to/k+en==", "path"),
        ("/a//../b/./c;d,e:@$", "GET", "token", "virtual"),
    ],
)
def test_a_link_equals_botocores(tidegate, boto3, monkeypatch, key, method, token, style):
    from botocore import auth, config

    endpoint = "https://store.localhost:9443"
    link = presign(
        tidegate,
        f"s3://bucket/{key}",
        *("--method", method, "--expires-in", "604800", "--region", "eu-north-1"),
        *("-o", f"virtual_hosted_style_request={style == 'virtual'}"),
        endpoint=endpoint,
        env={"AWS_SESSION_TOKEN": token},
    )
    time = datetime.strptime(query_of(link)["X-Amz-Date"], "%Y%m%dT%H%M%SZ")
    monkeypatch.setattr(auth, "get_current_datetime", lambda: time)
    client = boto3.Session(servers.ACCESS_KEY, servers.SECRET_KEY, token, "eu-north-1").client(
        "s3",
        endpoint_url=endpoint,
        config=config.Config(signature_version="s3v4", s3={"addressing_style": style}),
    )
    names = {"Bucket": "bucket", "Key": key}
    assert link == client.generate_presigned_url(f"{method.lower()}_object", names, 604800)


def test_a_link_has_the_buckets_real_region(tidegate, model_store):
    tidegate.env["AWS_ENDPOINT_URL"] = model_store.endpoint
    where = "<LocationConstraint>ap-south-1</LocationConstraint>"
    where = f"<CreateBucketConfiguration>{where}</CreateBucketConfiguration>"
    assert curl("-X", "PUT", "-d", where, f"{model_store.endpoint}/far").returncode == 0
    link = presign(tidegate, "s3://far/k", env={"AWS_REGION": None})
    assert query_of(link)["X-Amz-Credential"].split("/")[2] == "ap-south-1"


@pytest.mark.servers
def test_a_link_equals_googles(tidegate, tmp_path):
    signing = pytest.importorskip("google.cloud.storage._signing", reason=FROM_CONDA)
    from google.oauth2.service_account import Credentials

    endpoint = "https://localhost"
    pem = subprocess.check_output(["openssl", "genpkey", "-quiet", "-algorithm", "RSA"], text=True)
    account = {"client_email": "robot@example.test", "private_key": pem, "token_uri": endpoint}
    (tmp_path / "key.json").write_text(json.dumps(account))
    link = presign(
        tidegate, f"gs://bucket/{KEY}", "-o", "service_account=key.json", "--endpoint-url", endpoint
    )
    assert link == signing.generate_signed_url_v4(
        Credentials.from_service_account_info(account),
        "/bucket/" + quote(KEY, safe="/~"),
        3600,
        endpoint,
        _request_timestamp=query_of(link)["X-Goog-Date"],
    )


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("s3://bucket/k --expires-in 604801", 2, "7 days"),
        ("s3://bucket/k --expires-in 0", 2, "7 days"),
        ("s3://bucket/k --method DELETE", 2, "GET or PUT"),
        ("s3://bucket/d/", 2, "one object"),
        ("s3://bucket/k --no-sign-request", 1, "no keys"),
        ("s3://bucket/k --method PUT -o server_side_encryption=AES256", 1, "encryption"),
        ("az://c/k -o use_emulator=true -o sas_token=sv=1&sig=hush", 1, "account key"),
        ("gs://bucket/k -o bearer_token=hush -o endpoint=https://localhost", 1, "account's key"),
        ("file", 1, "no presigned URLs"),
    ],
)
def test_refusals(tidegate, line, status, said):
    done = tidegate.run("presign", *line.split(), status=status)
    assert said in only_line(done.stderr) and "hush" not in done.stderr and not done.stdout
