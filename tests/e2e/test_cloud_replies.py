"""GCS, Azure and the Hub: the command believes a reply only as far as it proves itself."""

import gzip
import hashlib
import http.client
import uuid

import pytest

from azure_support import ACCOUNT, KEY, connection_string
from canned_store import canned_store, relay
from command_support import MIB, noise, only_line

URLS = {"gcs": "gs://bucket/", "azure": "az://bucket/", "hf": "hf://owner/repo/"}
IN_PARTS = ("-o", "part_size=1MiB")


def settings(dialect, endpoint):
    if dialect == "azure":
        own = {"endpoint": f"{endpoint}/{ACCOUNT}", "account_name": ACCOUNT, "account_key": KEY}
    else:
        own = {"endpoint": endpoint, "bearer_token": "token"}
    return [word for name, value in own.items() for word in ("-o", f"{name}={value}")]


@pytest.fixture
def container(azure_sdk, azurite):
    client = azure_sdk.ContainerClient.from_connection_string(
        connection_string(azurite), f"test-{uuid.uuid4().hex[:12]}", use_env_settings=False
    )
    client.create_container()
    return client


@pytest.fixture(params=[*URLS, pytest.param("azurite", marks=pytest.mark.servers)])
def cloud(request, start_model_store):
    """The dialect, the endpoint and the URL of an empty store."""
    if request.param != "azurite":
        endpoint = start_model_store("--dialect", request.param).endpoint
        return request.param, endpoint, URLS[request.param]
    name = request.getfixturevalue("container").container_name
    return "azure", request.getfixturevalue("azurite").endpoint, f"az://{name}/"


@pytest.mark.parametrize("dialect", URLS)
@pytest.mark.parametrize(
    "reply",
    [
        (200, {}, b""),
        (204, {}, b""),
        (200, {"Content-Type": "text/html", "ETag": '"5f-1a"'}, b"<html>Sign in</html>"),
    ],
    ids=["empty", "no-content", "sign-in"],
)
def test_a_server_that_agrees_to_everything_fails_every_verb(tidegate, tmp_path, dialect, reply):
    url = URLS[dialect]
    (tmp_path / "in").mkdir()
    files = {"in/small": b"good", "in/large": noise(MIB + 1)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with canned_store(tmp_path, lambda asked: reply) as store:
        for words in (
            ("mv", "-r", "in", url),
            ("cp", url + "a", "in/small"),
            ("sync", "--delete", url, "in"),
            ("cp", url + "a", url + "b"),
            ("cat", url + "a"),
            ("stat", url + "a"),
            ("ls", url),
            ("rm", url + "a"),
        ):
            done = tidegate.run(*words, *IN_PARTS, *settings(dialect, store.endpoint), status=1)
            assert "check the endpoint" in done.stderr, words
            assert "Sign in" not in done.stdout
    assert {name: (tmp_path / name).read_bytes() for name in files} == files


# On the Hub, the text is a plain file and the others are in LFS.
@pytest.mark.parametrize(
    "data",
    [b"MARK text", b"MARK\0binary", noise(2 * MIB) + b"MARK" + noise(100)],
    ids=["text", "binary", "in-parts"],
)
def test_a_bit_that_flips_on_the_way_down_is_noticed(tidegate, tmp_path, cloud, data):
    dialect, endpoint, url = cloud
    direct = (*IN_PARTS, *settings(dialect, endpoint))
    (tmp_path / "up").write_bytes(data)
    tidegate.run("cp", "up", url + "file", *direct)
    tidegate.run("cp", "-", url + "stream", *direct, input=data, text=False)
    tidegate.run("cp", url + "file", url + "copy", *direct)
    tidegate.run("cp", "--no-clobber", url + "file", url + "new-copy", *direct)

    def flip(asked):
        status, headers, body = relay(asked, endpoint)
        return status, headers, body.replace(b"MARK", b"LARK")

    (tmp_path / "down").write_bytes(b"good")
    with canned_store(tmp_path, flip) as proxy:
        damaging = (*IN_PARTS, *settings(dialect, proxy.endpoint))
        for key in ("file", "stream", "copy", "new-copy"):
            assert tidegate.run("cat", url + key, *direct, text=False).stdout == data
            done = tidegate.run("cp", url + key, "down", *damaging, status=1)
            assert "damaged" in only_line(done.stderr), key
        assert "damaged" in tidegate.run("cat", url + "file", *damaging, status=1).stderr
    assert (tmp_path / "down").read_bytes() == b"good"


@pytest.mark.parametrize("dialect", URLS)
def test_a_gzip_object_gives_its_stored_bytes(tidegate, tmp_path, start_model_store, dialect):
    endpoint = start_model_store("--dialect", dialect).endpoint
    url = URLS[dialect] + "a"
    packed = gzip.compress(b"x" * 5000)
    tidegate.run("cp", "-", url, *settings(dialect, endpoint), input=packed, text=False)

    def encoded(asked):
        status, headers, body = relay(asked, endpoint)
        if body != packed:
            return status, headers, body
        if dialect == "gcs":
            headers["X-Goog-Stored-Content-Encoding"] = "gzip"
            if "gzip" not in asked.headers.get("accept-encoding", ""):
                return 200, {"X-Goog-Generation": "1"}, gzip.decompress(body)
        return status, headers | {"Content-Encoding": "gzip"}, body

    with canned_store(tmp_path, encoded) as proxy:
        tidegate.run("cp", url, "down", *settings(dialect, proxy.endpoint))
    assert (tmp_path / "down").read_bytes() == packed


def test_a_public_object_on_gcs_does_not_come_from_the_cache(tidegate, tmp_path, start_model_store):
    endpoint = start_model_store("--dialect", "gcs").endpoint
    cache = {}

    def caching(asked):
        if asked.method != "GET" or asked.headers.get("cache-control") == "no-store":
            return relay(asked, endpoint)
        return cache.setdefault(asked.target, relay(asked, endpoint))

    with canned_store(tmp_path, caching) as proxy:
        for text in ("old", "new"):
            tidegate.run("cp", "-", "gs://bucket/a", *settings("gcs", endpoint), input=text)
            done = tidegate.run("cat", "gs://bucket/a", *settings("gcs", proxy.endpoint))
            assert done.stdout == text


@pytest.mark.servers
def test_azures_client_finds_the_md5_and_the_tags_of_a_copy(tidegate, azurite, container):
    url = f"az://{container.container_name}/"
    direct = (*IN_PARTS, *settings("azure", azurite.endpoint))
    data, tags = noise(2 * MIB + 1), {"a b": "1+1=2", "c": "d/e"}
    tidegate.run("cp", "-", url + "a", *direct, input=data, text=False)
    container.get_blob_client("a").set_blob_tags(tags)
    tidegate.run("cp", url + "a", url + "b", *direct)
    tidegate.run("cp", "--no-clobber", url + "a", url + "c", *direct)
    found = {
        blob.name: (bytes(blob.content_settings.content_md5), blob.tags)
        for blob in container.list_blobs(include=["tags"])
    }
    assert found == dict.fromkeys("abc", (hashlib.md5(data).digest(), tags))


def test_a_hierarchical_account_merges_names_and_is_kept_from_it(tidegate, start_model_store):
    server = start_model_store("--dialect", "adls")
    direct = settings("azure", server.endpoint)
    link = http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)
    link.request("PUT", "/bucket/a//b", b"good", {"x-ms-blob-type": "BlockBlob"})
    assert link.getresponse().status == 201
    link.close()

    odd = "az://bucket/a//b"
    for words in (("cp", "-", odd), ("cat", odd), ("rm", odd), ("mv", odd, "az://bucket/c")):
        done = tidegate.run(*words, *direct, input="bad", status=None)
        assert done.returncode != 0 and "empty segment" in done.stderr, words
    assert tidegate.run("cat", "az://bucket/a/b", *direct).stdout == "good"
    # A slash at the end still names the folder.
    assert "is a folder" in tidegate.run("stat", "az://bucket/a/", *direct, status=2).stderr
    tidegate.run("mv", "-r", "az://bucket/a/", "az://bucket/c/", *direct)
    assert tidegate.run("cat", "az://bucket/c/b", *direct).stdout == "good"
