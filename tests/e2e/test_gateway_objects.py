"""The gateway's reads, writes and copies of objects, with their conditions."""

import hashlib
from urllib.parse import quote

import pytest

import servers
from gateway_support import DATA, LONG_AGO, listing, names
from s3_wire import Wire

FAR_AHEAD = "Fri, 29 Oct 2100 19:43:31 GMT"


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
