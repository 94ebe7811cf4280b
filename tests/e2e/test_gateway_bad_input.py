"""Bad requests to the gateway. Each gets S3's own error, and changes nothing."""

import base64
import email.utils
import socket
from dataclasses import replace
from urllib.parse import quote
from xml.sax.saxutils import escape

import pytest

import servers
from canned_store import canned_store
from s3_wire import (
    ALGORITHMS,
    MIB,
    SIGNED_CHUNKS,
    SIGNED_TRAILER,
    UNSIGNED,
    UNSIGNED_TRAILER,
    Wire,
    checksum,
    sha256,
    with_chunks,
    with_length,
)

DATA = b"0123456789" * 200
TRAILER = f"x-amz-checksum-crc32:{checksum('crc32', DATA)}"
KEPT = "/s3/kept"
SECRET = b"outside the bucket"


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    """Has the served folder, `root`, with links that lead out of it."""
    disk = tmp_path_factory.mktemp("disk")
    for name in ("root", "root-beside"):
        (disk / name).mkdir()
    (disk / "root/kept").write_bytes(b"kept")
    (disk / "root-beside/secret").write_bytes(SECRET)
    (disk / "root/folder").symlink_to("../root-beside")
    (disk / "root/file").symlink_to(disk / "root-beside/secret")
    (disk / "root/dangling").symlink_to("../root-beside/new")
    return disk


@pytest.fixture(scope="module")
def store(build_dir, tmp_path_factory):
    with servers.model_store(tmp_path_factory.mktemp("store"), build_dir / "tidegate") as server:
        Wire(server.port).put("/bucket/inner/kept", b"kept").ok()
        Wire(server.port).put("/bucket/root-beside/secret", SECRET).ok()
        yield server


@pytest.fixture(scope="module")
def gateway(build_dir, store, disk, tmp_path_factory):
    arguments = ["--bucket", "s3=s3://bucket/inner", "--bucket", f"disk=file://{disk}/root"]
    arguments += ["-o", "part_size=5MiB", "-o", "max_buffer_bytes=5MiB"]
    folder = tmp_path_factory.mktemp("gateway")
    with servers.gateway(folder, build_dir / "tidegate", store, *arguments) as server:
        yield server


@pytest.fixture
def wire(gateway, store, disk):
    """Checks afterwards that both stores are as they were, and that the gateway still serves."""

    def state():
        listed = Wire(store.port).get("/bucket?list-type=2")
        files = {path: path.is_file() and path.read_bytes() for path in disk.rglob("*")}
        return listed.all("Contents/Key"), listed.all("Contents/ETag"), files

    before = state()
    yield Wire(gateway.port)
    assert Wire(gateway.port).read(KEPT) == b"kept"
    assert state() == before


def test_an_unsigned_request(wire):
    for method, target in [("GET", "/"), ("GET", KEPT), ("PUT", KEPT), ("DELETE", KEPT)]:
        for headers in ({}, {"authorization": ""}):
            assert wire.send_unsigned(method, target, b"", headers).refusal == "403 AccessDenied"
    waiting = {"expect": "100-continue", "content-length": "100"}
    assert wire.send_unsigned("PUT", KEPT, b"", waiting).status == 403


def test_a_wrong_signature(wire):
    for change, expected in [
        ({"secret": "wrong"}, "403 SignatureDoesNotMatch"),
        ({"key_id": "wrong"}, "403 InvalidAccessKeyId"),
        ({"skew": -1000}, "403 RequestTimeTooSkewed"),
        ({"skew": 1000}, "403 RequestTimeTooSkewed"),
        ({"service": "sts"}, "400 AuthorizationHeaderMalformed"),
    ]:
        assert replace(wire, **change).put(KEPT, DATA).refusal == expected
    message = wire.message("PUT", f"{KEPT}?x-id=PutObject", DATA, {"x-amz-meta-a": "b"})
    for old, new, expected in [
        (b"/kept", b"/else", "403 SignatureDoesNotMatch"),
        (b"PUT ", b"DELETE ", "403 SignatureDoesNotMatch"),
        (b"=PutObject", b"=Other", "403 SignatureDoesNotMatch"),
        (b"-a: b", b"-a: c", "403 SignatureDoesNotMatch"),
        (b"\r\nhost", b"\r\nx-amz-copy-source: /s3/a\r\nhost", "403 AccessDenied"),
        (b"x-amz-date: ", b"x-amz-date: 1", "403 AccessDenied"),
        (b"Credential=", b"Nothing=", "400 AuthorizationHeaderMalformed"),
        (b"AWS4-HMAC-SHA256", b"Bearer", "400 InvalidRequest"),
    ]:
        assert wire.exchange(message.replace(old, new, 1)).refusal == expected, new
    now = email.utils.formatdate(usegmt=True)
    for authorization, date, expected in [
        (f"{wire.key_id}:AAAA", now, "403 SignatureDoesNotMatch"),
        (f"{wire.key_id}:AAAA", "Tue, 07 Jul 2010 21:53:04 GMT", "403 RequestTimeTooSkewed"),
        (f"{wire.key_id}:AAAA", "some day", "403 AccessDenied"),
        ("wrong:AAAA", now, "403 InvalidAccessKeyId"),
        (wire.key_id, now, "400 InvalidArgument"),
    ]:
        headers = {"authorization": f"AWS {authorization}", "date": date}
        assert wire.send_unsigned("PUT", KEPT, DATA, headers).refusal == expected


def test_a_presigned_url_serves_only_its_request_and_its_time(wire):
    assert wire.send_unsigned("GET", wire.presigned("GET", KEPT)).body == b"kept"
    for target, expected in [
        (wire.presigned("GET", KEPT), "403 SignatureDoesNotMatch"),
        (wire.presigned("PUT", KEPT).replace("=60&", "=61&"), "403 SignatureDoesNotMatch"),
        (wire.presigned("PUT", KEPT) + "&x-amz-copy-source=s3/a", "403 SignatureDoesNotMatch"),
        (replace(wire, skew=-100).presigned("PUT", KEPT), "403 AccessDenied"),
        (replace(wire, skew=1000).presigned("PUT", KEPT), "403 AccessDenied"),
        (wire.presigned("PUT", KEPT, 604801), "400 AuthorizationQueryParametersError"),
    ]:
        assert wire.send_unsigned("PUT", target, DATA).refusal == expected, target


def test_a_bad_checksum(wire):
    cases = [
        ({"x-amz-content-sha256": sha256(b"other")}, "400 XAmzContentSHA256Mismatch"),
        ({"x-amz-content-sha256": "abc"}, "400 InvalidArgument"),
        ({"content-md5": checksum("md5", b"other")}, "400 BadDigest"),
        ({"content-md5": "YWJj"}, "400 InvalidDigest"),
        ({"content-md5": ""}, "400 InvalidDigest"),
        ({"x-amz-checksum-crc32": "bad"}, "400 InvalidRequest"),
        ({f"x-amz-checksum-{n}": checksum(n, DATA) for n in ALGORITHMS}, "400 InvalidRequest"),
    ]
    cases += [({f"x-amz-checksum-{n}": checksum(n, b"other")}, "400 BadDigest") for n in ALGORITHMS]
    upload = wire.begin(KEPT)
    for headers, expected in cases:
        for target in (KEPT, "/disk/kept", f"{upload}&partNumber=1"):
            assert wire.put(target, DATA, headers).refusal == expected, headers
    assert wire.get(upload).all("Part") == []
    deletion = b"<Delete><Object><Key>kept</Key></Object></Delete>"
    for name in ("content-md5", "x-amz-checksum-crc32"):
        headers = {name: checksum(name.rpartition("-")[2], b"other")}
        assert wire.send("POST", "/s3?delete", deletion, headers).refusal == "400 BadDigest"


@pytest.mark.parametrize("frame", [with_length, with_chunks])
def test_bad_aws_chunks(wire, frame):
    for mode, old, new, expected in [
        (UNSIGNED_TRAILER, b"0123", b"3210", "400 BadDigest"),
        (UNSIGNED_TRAILER, b"2bc\r\n", b"2bb\r\n", "400 IncompleteBody"),
        (UNSIGNED_TRAILER, b"2bc\r\n", b"-1\r\n", "400 IncompleteBody"),
        (UNSIGNED_TRAILER, b"2bc\r\n", b"f" * 17 + b"\r\n", "400 IncompleteBody"),
        (UNSIGNED_TRAILER, b"2bc\r\n", b"1\r\nx\r\n2bc\r\n", "400 IncompleteBody"),
        (UNSIGNED_TRAILER, TRAILER.encode(), b"", "400 MalformedTrailerError"),
        (UNSIGNED_TRAILER, b"-crc32:", b"-crc32c:", "400 MalformedTrailerError"),
        (SIGNED_CHUNKS, b"0123", b"3210", "403 SignatureDoesNotMatch"),
        (
            SIGNED_CHUNKS,
            b"\n0;chunk-signature=",
            b"\n0;chunk-signature=0",
            "403 SignatureDoesNotMatch",
        ),
        (SIGNED_CHUNKS, b";chunk-signature=", b"\r\n", "400 IncompleteBody"),
        (SIGNED_TRAILER, b"-crc32:", b"-crc32:A", "403 SignatureDoesNotMatch"),
        (
            SIGNED_TRAILER,
            b"trailer-signature:",
            b"trailer-signature:0",
            "403 SignatureDoesNotMatch",
        ),
    ]:
        head, body = wire.framed_put(KEPT, DATA, mode, "" if mode == SIGNED_CHUNKS else TRAILER)
        assert wire.exchange(frame(head, body.replace(old, new, 1))).refusal == expected, new
    head, body = wire.framed_put(KEPT, DATA, UNSIGNED_TRAILER, TRAILER)
    assert wire.exchange(frame(head, body[:707])).refusal == "400 IncompleteBody"
    assert wire.exchange(frame(*wire.framed_put(KEPT, DATA, UNSIGNED))).status == 400


def test_a_cut_body(wire):
    upload = wire.begin(KEPT)
    for target in (KEPT, "/disk/kept", "/disk/new", f"{upload}&partNumber=1"):
        head = wire.head("PUT", target, {"x-amz-content-sha256": UNSIGNED})[:-2]
        for message in (with_length(head, DATA)[:-1], with_chunks(head, DATA)[:-5]):
            with wire.connect() as link:
                link.sendall(message)
                link.shutdown(socket.SHUT_WR)
                with link.makefile("rb") as rest:
                    reply = rest.read()
            assert reply.startswith(b"HTTP/1.1 400") and b"IncompleteBody" in reply, target
        assert wire.exchange(head + b"\r\n").refusal == "411 MissingContentLength"
    assert wire.get(upload).all("Part") == []


def test_a_put_that_is_on_its_way_to_the_store_when_it_proves_bad(wire):
    data = bytes(6 * MIB)
    assert wire.put(KEPT, data, {"content-md5": checksum("md5", b"")}).refusal == "400 BadDigest"
    message = wire.message("PUT", KEPT, data, {"x-amz-content-sha256": UNSIGNED})
    assert wire.exchange(message[:-1], then_close=True).refusal == "400 IncompleteBody"


def test_what_is_too_large(wire):
    for headers, expected in [
        ({"x-amz-meta-a": "a" * 17000}, "400 RequestHeaderSectionTooLarge"),
        ({f"a{n}": "a" for n in range(300)}, "400 RequestHeaderSectionTooLarge"),
        ({"content-length": str(5 * 1024 * MIB + 1)}, "400 EntityTooLarge"),
    ]:
        assert wire.put(KEPT, b"", headers).refusal == expected
    assert wire.put("/s3/" + "a" * 1025, b"").refusal == "400 KeyTooLongError"
    assert wire.delete_many("s3", ["kept"] * 1001).refusal == "400 MalformedXML"
    document = b"<Delete><Object><Key>kept</Key></Object></Delete>" + b" " * 4 * MIB
    head = wire.head("POST", "/s3?delete", {"x-amz-content-sha256": UNSIGNED})[:-2]
    for frame in (with_length, with_chunks):
        assert wire.exchange(frame(head, document)).refusal == "400 MaxMessageLengthExceeded"


def test_what_is_not_http(wire):
    for message in (
        b"\x16\x03\x01\x02\x00\x01\x00",
        b"PUT /s3/kept\r\n\r\n",
        wire.message("PUT", KEPT, b"", {"content-length": "-1"}),
        wire.message("PUT", KEPT, b"0\r\n\r\n", {"transfer-encoding": "chunked"}),
    ):
        assert wire.exchange(message).refusal == "400 BadRequest", message


def test_a_bad_document(wire):
    upload = wire.begin(KEPT)
    etag = wire.part(upload, 1, DATA)
    for document in (b"", b"text", b"<Delete>", b"<Other/>", b"<a>" * 5000 + b"</a>" * 5000):
        for target in ("/s3?delete", upload):
            assert wire.send("POST", target, document).refusal == "400 MalformedXML"
    for keys in (
        [],
        [""],
        ["kept", "<a/>"],
        ["kept&#0;x"],
        ["kept&#x00;x"],
        ["kept&#4294967296;x"],
        ["kept\0x"],
    ):
        assert wire.delete_many("s3", keys).refusal == "400 MalformedXML", keys
    assert wire.complete(upload, {}).refusal == "400 MalformedXML"
    for etags in ({2: etag}, {1: "f" * 32}, {2**32 + 1: etag}):
        assert wire.complete(upload, etags).refusal == "400 InvalidPart"
    assert wire.complete(upload.replace("kept", "else"), {1: etag}).refusal == "404 NoSuchUpload"
    region = b"<LocationConstraint>a.test/</LocationConstraint>"
    document = b"<CreateBucketConfiguration>%s</CreateBucketConfiguration>" % region
    assert wire.put("/s3", document).refusal == "400 InvalidLocationConstraint"


def test_a_bad_argument(wire):
    upload = wire.begin(KEPT)
    queries = ["max-keys=x", "max-keys=-1", "encoding-type=x", "list-type=3", "delimiter=%FF"]
    queries += ["marker=%FF", "prefix=%00", "list-type=2&continuation-token=x"]
    replies = [wire.get(f"/s3?{query}") for query in queries]
    replies += [wire.put(f"{upload}&partNumber={n}", DATA) for n in ("0", "10001", "x", "")]
    replies += [wire.put(KEPT, b"", {"x-amz-copy-source": source}) for source in ("", "s3", "/s3/")]
    for span in ("0-2", "bytes=0", "bytes=0-", "bytes=-2", "bytes=0-1,2-3"):
        headers = {"x-amz-copy-source": KEPT, "x-amz-copy-source-range": span}
        replies.append(wire.put(f"{upload}&partNumber=1", b"", headers))
    assert [reply.refusal for reply in replies] == ["400 InvalidArgument"] * len(replies)
    beyond = {"x-amz-copy-source": KEPT, "x-amz-copy-source-range": "bytes=0-4"}
    assert wire.put(f"{upload}&partNumber=1", b"", beyond).refusal == "400 InvalidRange"
    assert wire.put("/s3/%FF", DATA).refusal == "400 InvalidURI"
    whole = {"x-amz-checksum-algorithm": "SHA256", "x-amz-checksum-type": "FULL_OBJECT"}
    assert wire.send("POST", f"{KEPT}?uploads", b"", whole).refusal == "400 InvalidRequest"


def refusals_of(wire, bucket, key):
    """Of each operation that takes a key."""
    path = f"/{bucket}/{quote(key)}"
    source = {"x-amz-copy-source": path}
    replies = [
        wire.get(path),
        wire.get(f"/{bucket}/{''.join(f'%{ord(c):02X}' for c in key)}"),
        wire.get(f"{path}?tagging"),
        wire.put(path, DATA),
        wire.put(path, b"", {"x-amz-copy-source": f"/{bucket}/kept"}),
        wire.send("DELETE", path),
        wire.send("POST", f"{path}?uploads"),
        wire.put("/s3/stolen", b"", source),
        wire.put("/disk/stolen", b"", source),
        wire.put(f"{wire.begin('/s3/stolen')}&partNumber=1", b"", source),
    ]
    in_batch = wire.delete_many(bucket, [key]).one("Error/Code")
    return {reply.refusal for reply in replies} | {f"{wire.send('HEAD', path).status} {in_batch}"}


@pytest.mark.parametrize("bucket", ["s3", "disk"])
def test_a_key_that_would_leave_the_bucket(wire, bucket):
    for start in ("../", "a/../../", "./../", "..\\"):
        assert refusals_of(wire, bucket, f"{start}root-beside/secret") == {"400 InvalidArgument"}
        listed = wire.get(f"/{bucket}?prefix={quote(start)}root-beside/")
        assert listed.refusal == "400 InvalidArgument"
    for query in ("prefix=..", "prefix=..&delimiter=/", "list-type=2&start-after=../a"):
        assert b"secret" not in wire.get(f"/{bucket}?{query}").body
    assert wire.get(f"/{bucket}/../root-beside/secret").refusal == "400 InvalidArgument"
    for other in ("/bucket", "/..", "/%2E%2E"):
        assert wire.get(f"{other}/root-beside/secret").refusal == "404 NoSuchBucket"


def test_a_link_or_a_whole_path_that_would_leave_the_folder(wire, disk):
    for key in ("file", "folder/secret", "folder/new/deeper", "dangling"):
        assert refusals_of(wire, "disk", key) == {"403 AccessDenied"}, key
    assert wire.get("/disk?prefix=folder/").refusal == "403 AccessDenied"
    assert wire.put("/disk/dangling/a", DATA).refusal == "403 AccessDenied"
    for key in (f"{disk}/root-beside/secret", "kept%00x"):
        assert wire.get(f"/disk/{key}").status == wire.put(f"/disk/{key}", DATA).status == 400
    assert b"<Key>" not in wire.get(f"/disk?prefix={disk}/root-beside/").body
    for query in ("", "?delimiter=/", "?list-type=2&max-keys=1"):
        listed = wire.get(f"/disk{query}")
        assert listed.all("Contents/Key") + listed.all("CommonPrefixes/Prefix") == ["kept"]


def test_what_is_not_offered(wire):
    replies = [wire.send(method, KEPT, DATA) for method in ("POST", "PATCH")]
    for query in ("acl", "tagging", "retention", "legal-hold", "renameObject", "partNumber=1"):
        replies.append(wire.put(f"{KEPT}?{query}", DATA))
    for query in ("tagging", "versionId=1"):
        replies.append(wire.send("DELETE", f"{KEPT}?{query}"))
    for query in ("acl", "attributes", "versionId=1"):
        replies.append(wire.get(f"{KEPT}?{query}"))
    for query in ("versioning", "policy", "lifecycle", "cors"):
        replies += [wire.send(method, f"/s3?{query}") for method in ("GET", "PUT", "DELETE")]
    for name, value in {
        "x-amz-acl": "public-read",
        "x-amz-grant-read": "id=a",
        "x-amz-server-side-encryption": "AES256",
        "x-amz-server-side-encryption-customer-algorithm": "AES256",
        "x-amz-object-lock-mode": "COMPLIANCE",
        "x-amz-expected-bucket-owner": "1",
        "x-amz-write-offset-bytes": "4",
        "x-amz-checksum-xxhash64": "AAAAAAAAAAA=",
        "x-amz-copy-source": "/disk/kept?versionId=1",
        "content-range": "bytes 0-1/9",
        "if-none-match": '"etag"',
        "if-unmodified-since": "Sat, 29 Oct 1994 19:43:31 GMT",
    }.items():
        replies.append(wire.put(KEPT, b"", {name: value}))
    replies.append(wire.put("/disk/kept", DATA, {"x-amz-tagging": "a=b"}))
    for field in ("<VersionId>1</VersionId>", "<ETag>a</ETag>"):
        document = f"<Delete><Object><Key>kept</Key>{field}</Object></Delete>"
        replies.append(wire.send("POST", "/s3?delete", document.encode()))
    assert [reply.refusal for reply in replies] == ["501 NotImplemented"] * len(replies)


def test_text_stays_text_in_documents_and_headers(wire):
    text = "</Key><Key>&amp;\"']]>\r\nx-injected: 1"
    path, quoted = f"/s3/{quote(text)}", quote(text, safe="")
    upload = wire.begin(path)
    assert wire.get(upload).one("Key") == text
    assert wire.get(f"/s3?uploads&prefix={quoted}").one("Upload/Key") == text
    assert wire.complete(upload, {1: wire.part(upload, 1, b"x")}).one("Key") == text
    assert wire.put(f"{path}?x-amz-meta-a={quoted}", b"x").refusal == "400 InvalidArgument"
    word = f"=?UTF-8?B?{base64.b64encode(text.encode()).decode()}?="
    wire.put(f"{path}?x-amz-tagging=a%3D{quote(quoted)}", b"x", {"x-amz-meta-a": word}).ok()
    assert wire.get(f"{path}?tagging").one("TagSet/Tag/Value") == text
    for kind in ("", "list-type=2"):
        listed = wire.get(f"/s3?{kind}&prefix={quoted}&delimiter={quoted}")
        assert {listed.one(name) for name in ("Prefix", "Delimiter", "Contents/Key")} == {text}
    got = wire.get(f"{path}?response-content-disposition={quoted}")
    assert got.body == b"x" and "x-injected" not in got.headers
    assert got.headers["x-amz-meta-a"] == word
    assert wire.delete_many("s3", [escape(text, {"\r": "&#13;"})]).one("Deleted/Key") == text
    for reply in (wire.get(path), wire.get(f"/s3?{quoted}%01%FF")):
        assert "</Key><Key>&amp;" in reply.one("Message")
        assert reply.all("Key") == [] and "x-injected" not in reply.headers


@pytest.mark.parametrize(
    "code", ["SignatureDoesNotMatch", "InvalidAccessKeyId", "AccessDenied", "InvalidRequest"]
)
def test_the_stores_credentials_reach_no_caller_and_no_log(start_server, start_gateway, code):
    keys = {
        "AWS_ACCESS_KEY_ID": "upstream-key-id",
        "AWS_SECRET_ACCESS_KEY": "upstream-secret",
        "AWS_SESSION_TOKEN": "upstream-token",
    }

    def echo(asked):
        """As S3 does, it repeats the request in its refusal."""
        if asked.path.endswith("/found"):
            return 200, {"ETag": f'"{"0" * 32}"', "x-amz-request-id": "1", **repeated(asked)}, b"x"
        shown = escape(str(asked.headers))
        document = f"<Error><Code>{code}</Code><CanonicalRequest>{shown}</CanonicalRequest></Error>"
        return 400 if code == "InvalidRequest" else 403, repeated(asked), document.encode()

    def repeated(asked):
        return {name: asked.headers[name] for name in ("authorization", "x-amz-security-token")}

    store = start_server(canned_store, echo)
    gateway = start_gateway(store, env=keys)
    wire = Wire(gateway.port)
    replies = [
        wire.get("/bucket/a"),
        wire.put("/bucket/a", DATA),
        wire.get("/bucket"),
        wire.get("/"),
    ]
    expected = "400 InvalidRequest" if code == "InvalidRequest" else "403 AccessDenied"
    assert {reply.refusal for reply in replies} == {expected}
    replies += [wire.get("/bucket/found").ok(), wire.send_unsigned("GET", "/metrics").ok()]
    assert "upstream-token" in str(store.requests) and servers.ACCESS_KEY not in str(store.requests)
    assert "upstream-" not in f"{replies} {gateway.env} {gateway.log.read_text()}"
    theirs = replace(wire, key_id=keys["AWS_ACCESS_KEY_ID"], secret=keys["AWS_SECRET_ACCESS_KEY"])
    assert theirs.get("/bucket/found").refusal == "403 InvalidAccessKeyId"


def test_a_key_that_clashes_with_a_file_or_a_folder_is_refused_for_good(wire, disk):
    (disk / "root/empty").mkdir()
    for key in ("kept/more", "empty"):
        assert wire.put(f"/disk/{key}", DATA).refusal == "400 InvalidArgument"
    (disk / "root/empty").rmdir()
