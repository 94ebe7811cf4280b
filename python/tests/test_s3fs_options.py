"""s3fs's options for a whole filesystem, ACLs and presigned URLs."""

import fsspec
import pytest

import tidegate
from canned_store import canned_store, relay
from tidegate._fsspec.storage_options import split_storage_options


def filesystem(**options):
    tidegate.register()
    return fsspec.filesystem("tidegate", skip_instance_cache=True, **options)


@pytest.fixture
def front(model_store, start_server):
    return start_server(canned_store, lambda asked: relay(asked, model_store.endpoint))


def acls(front, header="x-amz-acl"):
    return {one.path: one.headers[header] for one in front.requests if header in one.headers}


def test_every_write_of_a_store_takes_an_acl(front, memory_url):
    store = tidegate.open("s3://bucket", endpoint=front.endpoint)
    store.put("put", b"1", acl="private")
    store.copy("put", "copy", acl="private")
    store.copy("put", "from", source_store=store, acl="private")
    store.open_writer("writer", acl="private").close()
    store.begin_upload("upload", acl="private")
    keys = "put", "copy", "from", "writer", "upload"
    assert acls(front) == {f"/bucket/{key}": "private" for key in keys}
    with pytest.raises(tidegate.UnsupportedError, match="ACL"):
        tidegate.open(memory_url).put("a", b"", acl="private")


def test_an_uploads_id_carries_its_acl(start_model_store, start_server):
    model = start_model_store("--dialect", "gcs")
    front = start_server(canned_store, lambda asked: relay(asked, model.endpoint))
    store = tidegate.open("gs://bucket", endpoint=front.endpoint, skip_signature=True)
    upload = store.resume_upload("k", store.begin_upload("k", acl="public-read").id)
    upload.complete([upload.put_part(1, b"1")])
    [(path, query)] = [(one.path, one.query) for one in front.requests if "Acl=" in one.target]
    assert path.endswith("/k/compose") and query["destinationPredefinedAcl"] == "publicRead"


def test_additional_kwargs_hold_for_every_write(front, tmp_path):
    fs = filesystem(
        endpoint_url=front.endpoint.removeprefix("http://"),
        use_ssl=False,
        config_kwargs={"s3": {"addressing_style": "path"}, "read_timeout": 30, "user_agent": "me"},
        s3_additional_kwargs={"ACL": "private", "ServerSideEncryption": "AES256"},
    )
    (tmp_path / "file").write_text("1")
    fs.pipe("s3/bucket/pipe", b"1")
    fs.touch("s3/bucket/open")
    fs.put(str(tmp_path / "file"), "s3/bucket/put")
    fs.copy("s3/bucket/pipe", "s3/bucket/copy")
    fs.pipe("s3/bucket/own", b"1", acl="public-read")
    expected = {f"/bucket/{key}": "private" for key in ("pipe", "open", "put", "copy")}
    assert acls(front) == expected | {"/bucket/own": "public-read"}
    assert acls(front, "x-amz-server-side-encryption").keys() == acls(front).keys()
    assert set(acls(front, "user-agent").values()) == {"me"}
    assert fs.cat("s3/bucket/copy") == b"1"


def test_config_kwargs_become_settings(boto3, dead_endpoint):
    from botocore import UNSIGNED

    config = {
        "retries": {"total_max_attempts": 3, "mode": "adaptive"},
        "signature_version": UNSIGNED,
        "max_pool_connections": 7,
        "proxies": {"http": dead_endpoint, "https": dead_endpoint},
    }
    settings, _ = split_storage_options({"config_kwargs": config, "use_ssl": True})
    assert settings == {
        "client_max_retries": 2,
        "skip_signature": True,
        "max_concurrency": 7,
        "proxy_url": dead_endpoint,
    }


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"config_kwargs": {"signature_version": "s3"}}, "signature_version"),
        ({"config_kwargs": {"s3": {"use_accelerate_endpoint": True}}}, "use_accelerate_endpoint"),
        ({"config_kwargs": {"client_cert": "hush"}}, "client_cert"),
        ({"s3_additional_kwargs": {"SSECustomerKey": "hush"}}, "SSECustomerKey"),
    ],
)
def test_any_other_key_is_refused_by_name(options, name):
    with pytest.raises(tidegate.InvalidArgumentError, match=name) as raised:
        filesystem(**options)
    assert "hush" not in str(raised.value)


def test_presign_and_sign(dead_endpoint):
    store = tidegate.open("s3://bucket/d")
    link = store.presign("a b", method="PUT", expires_in=60)
    assert link.startswith(f"{dead_endpoint}/bucket/d/a%20b?") and "X-Amz-Expires=60&" in link
    assert "X-Amz-Expires=5&" in filesystem().sign("s3/bucket/a", 5)
    for wrong in {"expires_in": 0}, {"expires_in": 1 << 63}, {"method": "POST"}:
        with pytest.raises(tidegate.InvalidArgumentError):
            store.presign("a", **wrong)
