"""Settings as people type them, and what then reaches the server."""

import pytest

from canned_store import canned_store
from command_support import MIB, only_line


@pytest.fixture
def store(start_server):
    return start_server(canned_store, lambda _: (200, {"ETag": '"e"'}, b"data"))


@pytest.fixture
def credentials_file(tidegate):
    del tidegate.env["AWS_ACCESS_KEY_ID"], tidegate.env["AWS_SECRET_ACCESS_KEY"]
    (tidegate.home / ".aws").mkdir()
    return tidegate.home / ".aws/credentials"


@pytest.mark.parametrize(
    ("ending", "path"), [("/", ""), ("//", ""), ("/base", "/base"), ("/a/b/", "/a/b")]
)
def test_an_endpoint_with_a_slash_or_a_path(tidegate, store, ending, path):
    assert tidegate.run("cat", "s3://bucket/a", endpoint=store.endpoint + ending).stdout == "data"
    assert {asked.target for asked in store.requests} == {f"{path}/bucket/a"}


def test_an_endpoint_with_no_scheme_means_https_at_that_host(tidegate, dead_endpoint, store):
    host = dead_endpoint.removeprefix("http://")
    line = ["cat", "s3://bucket/a", "--endpoint-url", host, "-o", "client_max_retries=0"]
    done = tidegate.run(*line, endpoint=store.endpoint, status=1)
    assert f"https://{host}" in only_line(done.stderr)
    assert store.requests == []


@pytest.mark.parametrize("typed", ["http://", "http:/127.0.0.1", "htp://127.0.0.1", "127.0.0.1:x"])
def test_a_mistyped_endpoint_does_not_fall_back(tidegate, store, typed):
    line = ["cat", "s3://bucket/a", "--endpoint-url", typed]
    assert "endpoint" in only_line(tidegate.run(*line, endpoint=store.endpoint, status=2).stderr)
    assert store.requests == []


@pytest.mark.parametrize("yes", ["True", "1"])
def test_usual_spellings_are_understood(tidegate, start_server, yes):
    data = "data" * MIB  # Large enough to be read in ranges.
    store = start_server(canned_store, lambda _: (200, {"ETag": '"e"'}, data.encode()))
    typed = [f"SKIP_SIGNATURE={yes}", "timeout=30s", "part_size=64MiB"]
    options = [word for setting in typed for word in ("-o", setting)]
    assert tidegate.run("cat", "S3://bucket/a", *options, endpoint=store.endpoint).stdout == data
    (asked,) = store.gets()
    assert "authorization" not in asked.headers
    assert asked.headers["range"] == f"bytes=0-{64 * MIB - 1}"


def test_marks_inside_a_value_are_kept(tidegate, store, credentials_file):
    credentials_file.write_bytes(
        b"\xef\xbb\xbf; keys\r\n\r\n[default]\t# mine\r\nAWS_ACCESS_KEY_ID\t=\tid\r\n\r\n"
        b"aws_secret_access_key = s\r\naws_session_token = a#b=c;d=="
    )
    tidegate.run("cat", "s3://bucket/a", endpoint=store.endpoint)
    (asked,) = store.gets()
    assert "Credential=id/" in asked.headers["authorization"]
    assert asked.headers["x-amz-security-token"] == "a#b=c;d=="


def test_an_oversized_credentials_file_is_refused(tidegate, store, credentials_file):
    credentials_file.write_bytes(b"#" * (4 * MIB + 1))
    done = tidegate.run("cat", "s3://bucket/a", endpoint=store.endpoint, status=2)
    assert f"{credentials_file} is over the limit of 4 MiB" in only_line(done.stderr)
    assert store.requests == []


def test_a_deeply_nested_action_is_refused(tidegate, store):
    action = '{"commitInfo":{"a":' + "[" * 100_000 + "]" * 100_000 + "}}"
    done = tidegate.run(
        "commit", "s3://bucket/t", "-", input=action, endpoint=store.endpoint, status=2
    )
    assert "line 1" in done.stderr and "at most 32 deep" in only_line(done.stderr)
    assert store.requests == []
