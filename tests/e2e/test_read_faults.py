"""Reads and listings that go wrong, over real HTTP."""

import gzip
import re

import pytest

from canned_store import canned_store, listing, ranged
from command_support import MIB, QUICK, json_lines, noise, only_line, read_tree, serve

IN_RANGES = ["-o", "part_size=5MiB"]


def test_a_body_that_is_cut_again_and_again_is_resumed(tidegate, start_server, tmp_path):
    data = noise(3000)

    def answer(asked):
        status, headers, body = ranged(asked, data, '"one"')
        return status, headers, body[:100]

    store = start_server(canned_store, answer)
    tidegate.run("cp", "s3://bucket/a", "a", *QUICK, endpoint=store.endpoint)
    assert read_tree(tmp_path) == {"a": data}
    resumed = [(r.headers["range"].split("-")[0], r.headers["if-match"]) for r in store.gets()[1:]]
    assert resumed == [(f"bytes={at}", '"one"') for at in range(100, 3000, 100)]


@pytest.mark.parametrize("heeds_conditions", [True, False])
@pytest.mark.parametrize("size", [3000, 11 * MIB])
def test_a_replaced_object_is_never_mixed(tidegate, start_server, tmp_path, size, heeds_conditions):
    old, new = b"o" * size, b"n" * size

    def answer(asked):
        if len(store.gets()) <= 1:
            status, headers, body = ranged(asked, old, '"old"')
            return status, headers, body if size > MIB else body[:100]
        if heeds_conditions and asked.headers.get("if-match") == '"old"':
            return 412, {}, b"<Error><Code>PreconditionFailed</Code></Error>"
        return ranged(asked, new, '"new"')

    store = start_server(canned_store, answer)
    line = ["cp", "s3://bucket/a", "a", *QUICK, *IN_RANGES]
    done = tidegate.run(*line, endpoint=store.endpoint, status=None)
    assert len(store.gets()) > 1
    assert (done.returncode, read_tree(tmp_path)) in [(0, {"a": new}), (1, {})]


def test_an_ignored_range_gives_the_exact_bytes(tidegate, start_server, tmp_path):
    data = noise(11 * MIB)
    store = start_server(canned_store, lambda _: (200, {"ETag": '"one"'}, data))
    tidegate.run("cp", "s3://bucket/a", "a", *IN_RANGES, endpoint=store.endpoint)
    assert any("range" in asked.headers for asked in store.requests)
    assert read_tree(tmp_path) == {"a": data}


@pytest.mark.parametrize(("times", "status"), [(2, 0), (1000, 1)])
def test_another_range_is_never_passed_off(tidegate, start_model_store, tmp_path, times, status):
    fault = f"--fault=effect=wrong_range,bytes=3,times={times}"
    objects = {"a": noise(11 * MIB)}
    serve(tidegate, start_model_store, fault).write(objects)
    line = ["cp", "s3://bucket/a", "a", "-o", "client_max_retries=3", *QUICK, *IN_RANGES]
    tidegate.run(*line, status=status)
    assert read_tree(tmp_path) == (objects if status == 0 else {})


def test_a_small_stream_is_checked_though_a_range_states_no_checksum(tidegate, start_server):
    def answer(asked):
        status, headers, body = ranged(asked, b"123456780", '"one"')
        stated = {} if status == 206 else {"x-amz-checksum-crc32": "y/Q5Jg=="}
        return status, headers | stated, body

    store = start_server(canned_store, answer)
    done = tidegate.run("cat", "s3://bucket/a", endpoint=store.endpoint, status=1)
    assert done.stdout == "" and "damaged" in only_line(done.stderr)


def test_a_gzipped_object_comes_as_it_is_stored(tidegate, start_model_store):
    packed = gzip.compress(b"text" * 1000)
    serve(tidegate, start_model_store).write({"a": packed}, {"Content-Encoding": "gzip"})
    assert tidegate.run("cat", "s3://bucket/a", text=False).stdout == packed


def test_empty_pages_are_passed_over(tidegate, start_model_store):
    serve(tidegate, start_model_store, "--fault=effect=empty_page,times=3").write({"a": b"1"})
    listed = json_lines(tidegate.run("ls", "--json", "s3://bucket/").stdout)
    assert [entry["url"] for entry in listed] == ["s3://bucket/a"]


def test_a_missing_token_is_an_error(tidegate, start_model_store):
    serve(tidegate, start_model_store, "--fault=effect=missing_token").write({"a": b"1"})
    assert "no token" in only_line(tidegate.run("ls", "s3://bucket/", status=1).stderr)


def test_a_repeated_token_is_an_error(tidegate, start_server):
    store = start_server(canned_store, lambda _: listing(["a"], "again"))
    done = tidegate.run("ls", "s3://bucket/", endpoint=store.endpoint, status=1)
    assert "repeated" in only_line(done.stderr)


def test_the_latest_version_is_found_in_pages_out_of_order(tidegate, start_server):
    names = [f"t/_delta_log/{version:020}.json" for version in range(7)]
    pages = {"": (names[2:4], "b"), "b": (names[4:], "c"), "c": (names[:2], None)}

    def answer(asked):
        if "list-type" in asked.query:
            return listing(*pages[asked.query.get("continuation-token", "")])
        if asked.path.removeprefix("/bucket/") not in names:
            return 404, {}, b"<Error><Code>NoSuchKey</Code></Error>"
        # Only the newest version holds the transaction, so only it spares the write.
        newest = asked.path.endswith(names[-1])
        return 200, {"ETag": '"e"'}, action.encode() if newest else b'{"commitInfo":{}}'

    action = '{"txn":{"appId":"job","version":1}}'
    store = start_server(canned_store, answer)
    line = ["commit", "s3://bucket/t", "-", "-o", "conditional_put=trust", *QUICK]
    assert tidegate.run(*line, input=action, endpoint=store.endpoint).stdout == "6\n"


def test_keys_with_control_characters_or_a_last_slash_are_literal(tidegate, start_model_store):
    store = serve(tidegate, start_model_store)
    objects = {key: key.encode() for key in ["a\tb", "a\nb", "a\rb", "a\x01\x1bb", " a ", "dir/"]}
    store.write(objects)
    listed = json_lines(tidegate.run("ls", "-r", "--json", "s3://bucket/").stdout)
    assert [entry["url"] for entry in listed] == [f"s3://bucket/{key}" for key in sorted(objects)]
    for key in objects.keys() - {"dir/"}:
        assert tidegate.run("cat", f"s3://bucket/{key}").stdout == key
    tidegate.run("rm", "-r", "s3://bucket/")
    assert store.keys() == []


def test_a_listing_of_32_mib_is_read(tidegate, start_server):
    status, headers, page = listing(["a", "b"])
    padded = page.replace(b"<Size>", b"<Owner>%s</Owner><Size>" % (b"x" * 16 * MIB))
    store = start_server(canned_store, lambda _: (status, headers, padded))
    assert tidegate.run("ls", "s3://bucket/", endpoint=store.endpoint).stdout.count("\n") == 2


def xml_around(root, inner):
    return 200, {"x-ms-request-id": "1"}, b"<%s>%s</%s>" % (root, inner, root)


DEEP_XML = b"<a>" * 100_000 + b"</a>" * 100_000
DEEP_JSON = b"[" * 100_000 + b"]" * 100_000
OVERSIZED = {
    "body": (
        "s3://bucket/",
        lambda: (200, {"Content-Length": str(64 * MIB + 1)}, b"<"),
        "67108864",
    ),
    "headers": (
        "s3://bucket/",
        lambda: (200, {f"h{n}": "x" * 999 for n in range(140)}, b""),
        "131072",
    ),
    "items": (
        "s3://bucket/",
        lambda: xml_around(b"ListBucketResult", b"<a/>" * 4_000_000),
        "4000000",
    ),
    "deep-s3": ("s3://bucket/", lambda: xml_around(b"ListBucketResult", DEEP_XML), "32"),
    "deep-azure": ("az://bucket/", lambda: xml_around(b"EnumerationResults", DEEP_XML), "32"),
    "deep-gcs": ("gs://bucket/", lambda: (200, {}, b'{"items":%s}' % DEEP_JSON), "32"),
    "deep-hub": ("hf://owner/repo/", lambda: (200, {}, DEEP_JSON), "32"),
}


@pytest.mark.parametrize("case", OVERSIZED)
def test_a_reply_over_a_limit_is_refused_at_once(tidegate, start_server, case):
    url, reply, limit = OVERSIZED[case]
    store = start_server(canned_store, lambda _: reply())
    done = tidegate.run(
        "ls", url, "--endpoint-url", store.endpoint, "--no-sign-request", *QUICK, status=1
    )
    assert re.search(rf"over the limit of .*\b{limit}\b", only_line(done.stderr))
    assert len(store.requests) == 1


@pytest.mark.parametrize(
    ("url", "limit"),
    [("s3://bucket", 1024), ("gs://bucket", 1024), ("az://bucket", 1024), ("hf://o/r", 4096)],
)
def test_a_key_over_the_limit_is_not_sent(tidegate, start_server, url, limit):
    store = start_server(canned_store, lambda _: (404, {}, b""))
    line = ["cat", f"{url}/{'k' * (limit + 1)}", "--endpoint-url", store.endpoint]
    done = tidegate.run(*line, "--no-sign-request", status=None)
    assert done.returncode != 0 and str(limit) in only_line(done.stderr)
    assert store.requests == []


def test_cat_of_a_small_object_needs_no_request_for_its_checksum(tidegate, start_server):
    store = start_server(canned_store, lambda _: (200, {"ETag": '"e"'}, b"data"))
    assert tidegate.run("cat", "s3://bucket/a", endpoint=store.endpoint).stdout == "data"
    assert [asked.method for asked in store.requests] == ["HEAD", "GET"]
