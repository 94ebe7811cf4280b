"""A reply of S3's must prove what it claims, over real HTTP."""

import gzip
import hashlib

import pytest

import servers
from canned_store import canned_store, listing, ranged, relay
from command_support import MIB, QUICK, json_lines, noise, read_tree, write_tree

IN_PARTS = ["-o", "part_size=5MiB"]
DATED = {"Last-Modified": "Tue, 03 Mar 2026 10:00:00 GMT"}
HTML = {"Content-Type": "text/html; charset=utf-8"}
PAGE = b"<!DOCTYPE html>\n<html><body>Please sign in</body></html>"
PAGES = {
    "labelled": (200, HTML, PAGE),
    "unlabelled": (200, {}, PAGE),
    "weak": (200, HTML | DATED | {"ETag": 'W/"38-abc"'}, PAGE),
    "static": (200, HTML | DATED | {"ETag": '"69a6b120-38"'}, PAGE),
    "hashed": (200, HTML | {"ETag": f'"{hashlib.md5(PAGE).hexdigest()}"'}, PAGE),
    "fragment": (200, {}, b"<h1>Please sign in</h1>"),
    "json": (200, {"Content-Type": "application/json"}, b'{"login":"/sso"}'),
    "empty": (200, {}, b""),
}


@pytest.mark.parametrize("reply", [*PAGES.values(), (204, {}, b""), (200, DATED, b"")])
@pytest.mark.parametrize("data", [b"", b"small", noise(6 * MIB)], ids=len)
def test_a_move_to_no_store_keeps_its_sources(tidegate, start_server, tmp_path, reply, data):
    write_tree(tmp_path, {"in/a": data})
    tidegate.env["AWS_ENDPOINT_URL"] = start_server(canned_store, lambda _: reply).endpoint
    tidegate.run("mv", "-r", "in", "s3://bucket/in", *IN_PARTS, status=1)
    assert read_tree(tmp_path) == {"in/a": data}


@pytest.mark.parametrize("etag", ['"69a6b120-0"', f'"{hashlib.md5().hexdigest()}"'])
def test_an_etag_does_not_make_an_empty_reply_a_store(tidegate, start_server, tmp_path, etag):
    write_tree(tmp_path, {"a": b"good"})
    endpoint = start_server(canned_store, lambda _: (200, {"ETag": etag}, b"")).endpoint
    for line in (["mv", "a", "s3://bucket/a"], ["cp", "s3://bucket/a", "a"]):
        assert "not S3's" in tidegate.run(*line, endpoint=endpoint, status=1).stderr
    assert read_tree(tmp_path) == {"a": b"good"}


def test_a_store_with_etags_of_its_own_is_doubted_only_at_first(tidegate, start_server, tmp_path):
    def answer(asked):
        return (200, {"ETag": '"1"'}, b"") if asked.method == "PUT" else (404, {}, b"")

    write_tree(tmp_path, {f"in/{number}": b"data" for number in range(20)})
    store = start_server(canned_store, answer)
    one_by_one = ["-o", "max_concurrency=1"]
    tidegate.run("cp", "-r", "in", "s3://bucket/in", *one_by_one, endpoint=store.endpoint)
    assert [asked.method for asked in store.requests].count("HEAD") < 5


@pytest.mark.parametrize("page", PAGES)
def test_a_sign_in_page_is_no_object(tidegate, start_server, tmp_path, page):
    write_tree(tmp_path, {"a": b"good"})
    tidegate.env["AWS_ENDPOINT_URL"] = start_server(canned_store, lambda _: PAGES[page]).endpoint
    for line in (["cp", "s3://bucket/a", "a"], ["cat", "s3://bucket/a"], ["rm", "s3://bucket/a"]):
        done = tidegate.run(*line, status=1)
        assert done.stdout == "" and "not S3's" in done.stderr
    assert read_tree(tmp_path) == {"a": b"good"}


@pytest.mark.parametrize("page", PAGES)
def test_nor_is_one_that_only_gets_meet(tidegate, start_server, bucket, tmp_path, page):
    def answer(asked):
        intercepted = asked.method == "GET" and "list-type" not in asked.query
        return PAGES[page] if intercepted else relay(asked, bucket.endpoint)

    bucket.write("d/a", b"newer")
    write_tree(tmp_path, {"a": b"good"})
    endpoint = start_server(canned_store, answer).endpoint
    tidegate.run("cp", bucket.url("d/a"), "a", endpoint=endpoint, status=1)
    tidegate.run("sync", bucket.url("d"), ".", endpoint=endpoint, status=1)
    assert read_tree(tmp_path) == {"a": b"good"}


def test_a_page_that_is_an_object_downloads(tidegate, bucket):
    bucket.s3.put_object(Bucket=bucket.name, Key="a", Body=PAGE, ContentType="text/html")
    assert tidegate.run("cat", bucket.url("a"), endpoint=bucket.endpoint).stdout == PAGE.decode()


@pytest.mark.parametrize("etag", ["on", "off"])
def test_a_web_server_is_a_store_unless_it_answers_every_path(
    tidegate, start_server, nginx, tmp_path, etag
):
    files = {"a.html": PAGE, "empty": b"", "text": b"text"}
    write_tree(tmp_path / "site/bucket", files)
    site = f'root "{tmp_path}/site"; etag {etag}; types {{ text/html html; }}'
    endpoint = start_server(servers.nginx_site, site).endpoint
    for name in files:
        tidegate.run("cp", f"s3://bucket/{name}", f"out/{name}", endpoint=endpoint)
    portal = start_server(servers.nginx_site, site + "try_files /bucket/a.html =404;").endpoint
    tidegate.run("cp", "s3://bucket/text", "out/text", endpoint=portal, status=1)
    assert read_tree(tmp_path / "out") == files


@pytest.mark.parametrize("size", [1, 100_000, 6 * MIB])
@pytest.mark.parametrize(
    "way", ["file", "stream", "copy", "copy if absent", "copy of that", "expiring"]
)
def test_a_bit_that_flips_on_the_way_down_is_caught(
    tidegate, start_server, bucket, tmp_path, size, way
):
    def flip(asked):
        status, headers, body = relay(asked, bucket.endpoint)
        if asked.method == "GET" and "Etag" in headers and body:
            body = bytes([body[0] ^ 1]) + body[1:]
        return status, headers, body

    data, url = noise(size), bucket.url("a")
    write_tree(tmp_path, {"a": data})
    tidegate.env["AWS_ENDPOINT_URL"] = bucket.endpoint
    if way == "stream":
        tidegate.run("cp", "-", url, *IN_PARTS, input=data, text=False)
    elif way == "file":
        tidegate.run("cp", "a", url, *IN_PARTS)
    elif way == "expiring":
        expires = {"Expires": "2036-01-01", "ChecksumAlgorithm": "CRC32"}
        bucket.s3.put_object(Bucket=bucket.name, Key="source", Body=data, **expires)
        tidegate.run("cp", bucket.url("source"), url)
    elif way == "copy of that":
        tidegate.run("cp", "a", bucket.url("source"), *IN_PARTS)
        tidegate.run("cp", bucket.url("source"), bucket.url("between"), "--no-clobber")
        tidegate.run("cp", bucket.url("between"), url)
    else:
        tidegate.run("cp", "a", bucket.url("source"), *IN_PARTS)
        tidegate.run("cp", bucket.url("source"), url, *([] if way == "copy" else ["--no-clobber"]))
    assert bucket.read("a") == data == tidegate.run("cat", url, text=False).stdout

    endpoint = start_server(canned_store, flip).endpoint
    for line in (["cp", url, "a"], ["cat", url]):
        done = tidegate.run(*line, *IN_PARTS, *QUICK, endpoint=endpoint, status=1, text=False)
        assert "damaged" in done.stderr
    assert read_tree(tmp_path) == {"a": data}


NO_LENGTH = {"Content-Length": None}
# What a reply has when its body has been unpacked.
SIGNS = {
    "r2": lambda etag: NO_LENGTH | {"ETag": f"W/{etag}"},
    "google": lambda etag: {"ETag": etag, "x-goog-stored-content-encoding": "gzip"},
    "weak": lambda etag: {"ETag": f"W/{etag}"},
    "no-length": lambda etag: NO_LENGTH | {"ETag": etag},
}


def transcoding_store(objects, signs):
    """A .gz object is stored as gzip. Others are packed for a client that accepts it."""

    def answer(asked):
        if "list-type" in asked.query:
            status, headers, page = listing(objects)
            for data in objects.values():
                page = page.replace(b"<Size>1<", b"<Size>%d<" % len(data), 1)
            return status, headers, page
        key = asked.path.removeprefix("/bucket/")
        if key not in objects:
            return 404, {}, b""
        data = objects[key]
        etag = f'"{hashlib.md5(data).hexdigest()}"'
        packed = {"Content-Encoding": "gzip"}
        accepts = "gzip" in asked.headers.get("accept-encoding", "")
        if key.endswith(".gz") and not accepts:
            return 200, DATED | signs(etag), gzip.decompress(data)
        if accepts and not key.endswith(".gz"):
            return 200, DATED | SIGNS["r2"](etag) | packed, gzip.compress(data)
        status, headers, body = ranged(asked, data, etag)
        return status, DATED | headers | (packed if accepts else {}), body

    return answer


@pytest.mark.parametrize("signs", SIGNS)
def test_an_object_that_the_store_unpacks_comes_as_stored(tidegate, start_server, tmp_path, signs):
    objects = {
        "large.gz": gzip.compress(noise(6 * MIB), 1),
        "plain": b"text" * 1250,
        "small.gz": gzip.compress(b"text" * 1250),
    }
    store = start_server(canned_store, transcoding_store(objects, SIGNS[signs]))
    tidegate.env["AWS_ENDPOINT_URL"] = store.endpoint
    tidegate.run("sync", "s3://bucket/", "synced", *IN_PARTS)
    for key, data in objects.items():
        url = f"s3://bucket/{key}"
        tidegate.run("cp", url, f"copied/{key}", *IN_PARTS)
        assert tidegate.run("cat", url, text=False).stdout == data
        assert json_lines(tidegate.run("stat", "--json", url).stdout)[0]["size"] == len(data)
    assert read_tree(tmp_path / "synced") == read_tree(tmp_path / "copied") == objects
    for asked in store.requests:
        assert "accept-encoding" not in asked.headers["authorization"]
        assert asked.path.endswith(".gz") or "accept-encoding" not in asked.headers


def test_unpacking_with_no_sign_shows_in_the_size(tidegate, start_server, tmp_path):
    packed = gzip.compress(b"text" * 1250)
    unpacking = transcoding_store({"a.gz": packed}, lambda etag: {"ETag": etag})

    def answer(asked):
        status, headers, body = unpacking(asked)
        etag = hashlib.md5(packed).hexdigest().encode()
        return status, headers, body.replace(b"<ETag>e<", b"<ETag>%s<" % etag)

    tidegate.run(
        "sync", "s3://bucket/", "out", endpoint=start_server(canned_store, answer).endpoint
    )
    assert read_tree(tmp_path / "out") == {"a.gz": packed}


@pytest.mark.parametrize("weakness", ["", "W/"])
def test_stored_bytes_that_come_with_no_length(tidegate, start_server, tmp_path, weakness):
    """A strong ETag shows that they are the stored ones. Unpacked ones are never taken."""
    packed = gzip.compress(b"text" * 1250)
    etag = f'"{hashlib.md5(packed).hexdigest()}"'
    unpacking = transcoding_store({"a.gz": packed}, SIGNS["r2"])

    def answer(asked):
        status, headers, body = unpacking(asked)
        if "Content-Encoding" in headers:
            return status, headers | NO_LENGTH | {"ETag": weakness + etag}, body
        return status, headers, body.replace(b"<ETag>e<", f"<ETag>{etag}<".encode())

    endpoint = start_server(canned_store, answer).endpoint
    tidegate.run("sync", "s3://bucket/", "out", endpoint=endpoint, status=1 if weakness else 0)
    assert read_tree(tmp_path) == ({} if weakness else {"out/a.gz": packed})


def test_what_a_proxy_packs_on_the_second_try_is_not_taken(tidegate, start_server):
    def answer(asked):
        headers = DATED | {"ETag": 'W/"1"'}
        if "accept-encoding" not in asked.headers:
            return 200, headers, b"plain"
        return 200, headers | {"Content-Encoding": "gzip"}, gzip.compress(b"plain")

    endpoint = start_server(canned_store, answer).endpoint
    assert tidegate.run("cat", "s3://bucket/a", endpoint=endpoint).stdout == "plain"
