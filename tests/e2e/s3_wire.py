"""S3 requests on a raw socket, for what no client would send. Needs only the standard library."""

import base64
import hashlib
import hmac
import http.client
import socket
import time
import xml.etree.ElementTree as ET
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote

import servers

MIB = 1 << 20
ALGORITHMS = ("crc32", "crc32c", "crc64nvme", "sha1", "sha256")
UNSIGNED = "UNSIGNED-PAYLOAD"
UNSIGNED_TRAILER = "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
SIGNED_CHUNKS = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
SIGNED_TRAILER = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER"


def _crc(data: bytes, polynomial: int, size: int) -> bytes:
    crc = ones = (1 << 8 * size) - 1
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (polynomial if crc & 1 else 0)
    return (crc ^ ones).to_bytes(size)


def digest(algorithm: str, data: bytes) -> bytes:
    """CRC32C and CRC64NVME take a second for each MiB."""
    if algorithm == "crc32":
        return zlib.crc32(data).to_bytes(4)
    if algorithm == "crc32c":
        return _crc(data, 0x82F63B78, 4)
    if algorithm == "crc64nvme":
        return _crc(data, 0x9A6C9329AC4BC9B5, 8)
    return hashlib.new(algorithm, data).digest()


def checksum(algorithm: str, data: bytes) -> str:
    return base64.b64encode(digest(algorithm, data)).decode()


def sha256(data: bytes | str) -> str:
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


class Signer:
    """Signature Version 4 for one request, and then for its chunks."""

    def __init__(self, key_id: str, secret: str, now: float, service: str = "s3") -> None:
        self.time = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(now))
        self.scope = f"{self.time[:8]}/{servers.REGION}/{service}/aws4_request"
        self.credential = f"{key_id}/{self.scope}"
        self.key = f"AWS4{secret}".encode()
        for step in self.scope.split("/"):
            self.key = hmac.digest(self.key, step.encode(), "sha256")
        self.last = ""

    def _sign(self, kind: str, *lines: str) -> str:
        text = "\n".join([f"AWS4-HMAC-SHA256{kind}", self.time, self.scope, *lines])
        self.last = hmac.digest(self.key, text.encode(), "sha256").hex()
        return self.last

    def request(self, method: str, target: str, headers: Mapping[str, str]) -> str:
        path, _, query = target.partition("?")
        pairs = sorted(
            [quote(text, safe="", encoding="latin-1") for text in pair]
            for pair in parse_qsl(query, keep_blank_values=True, encoding="latin-1")
        )
        names = sorted(headers)
        lines = [method, path, "&".join(f"{name}={value}" for name, value in pairs)]
        lines += [f"{name}:{' '.join(headers[name].split())}" for name in names]
        lines += ["", ";".join(names), headers.get("x-amz-content-sha256", UNSIGNED)]
        return self._sign("", sha256("\n".join(lines)))

    def chunk(self, data: bytes) -> str:
        return self._sign("-PAYLOAD", self.last, sha256(b""), sha256(data))

    def trailer(self, field: str) -> str:
        return self._sign("-TRAILER", self.last, sha256(field + "\n"))


def pieces(data: bytes, size: int) -> list[bytes]:
    return [data[at : at + size] for at in range(0, len(data), size)]


def in_http_chunks(data: bytes, size: int) -> bytes:
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces(data, size), b""])


def aws_chunked(chunks: Sequence[bytes], signer: Signer | None, trailer: str = "") -> bytes:
    body = b""
    for chunk in [*chunks, b""]:
        signature = f";chunk-signature={signer.chunk(chunk)}" if signer else ""
        body += f"{len(chunk):x}{signature}\r\n".encode() + (chunk and chunk + b"\r\n")
    if trailer:
        body += f"{trailer}\r\n".encode()
    if trailer and signer:
        body += f"x-amz-trailer-signature:{signer.trailer(trailer)}\r\n".encode()
    return body + b"\r\n"


@dataclass
class Reply:
    status: int
    headers: dict[str, str]  # With names in lower case.
    body: bytes

    def all(self, path: str) -> list[str]:
        """The texts of the elements at a path such as "Contents/Key"."""
        steps = "/".join(f"{{*}}{step}" for step in path.split("/"))
        return [found.text or "" for found in ET.fromstring(self.body).findall(steps)]

    def one(self, path: str) -> str:
        (text,) = self.all(path)
        return text

    @property
    def refusal(self) -> str:
        """Such as "404 NoSuchKey", or the status alone for a success."""
        failed = self.status >= 400 and self.body
        return f"{self.status} {self.one('Code')}" if failed else str(self.status)

    def ok(self) -> "Reply":
        assert self.status < 300, (self.status, self.body)
        return self


@dataclass(frozen=True)
class Wire:
    """Sends each request on a connection of its own. A target is sent as it is given."""

    port: int
    key_id: str = servers.ACCESS_KEY
    secret: str = servers.SECRET_KEY
    skew: float = 0
    service: str = "s3"

    def connect(self) -> socket.socket:
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def signer(self) -> Signer:
        return Signer(self.key_id, self.secret, time.time() + self.skew, self.service)

    def head(
        self, method: str, target: str, headers: Mapping[str, str], signer: Signer | None = None
    ) -> bytes:
        """Signs all but the headers of HTTP's framing."""
        signer = signer or self.signer()
        fields = {"host": f"127.0.0.1:{self.port}", "x-amz-date": signer.time, **headers}
        framing = ("content-length", "transfer-encoding")
        signed = {name: value for name, value in fields.items() if name not in framing}
        fields["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={signer.credential}, "
            f"SignedHeaders={';'.join(sorted(signed))}, "
            f"Signature={signer.request(method, target, signed)}"
        )
        return plain_head(method, target, fields)

    def message(
        self, method: str, target: str, body: bytes = b"", headers: Mapping[str, str] | None = None
    ) -> bytes:
        stated = {"x-amz-content-sha256": sha256(body), "content-length": str(len(body))}
        return self.head(method, target, {**stated, **(headers or {})}) + body

    def framed_put(
        self, target: str, data: bytes, mode: str, trailer: str = "", chunk_size: int = 700
    ) -> tuple[bytes, bytes]:
        """The head and the aws-chunked body. The head ends before HTTP's framing header."""
        signer = self.signer()
        headers = {
            "x-amz-content-sha256": mode,
            "content-encoding": "aws-chunked",
            "x-amz-decoded-content-length": str(len(data)),
        } | ({"x-amz-trailer": trailer.partition(":")[0]} if trailer else {})
        head = self.head("PUT", target, headers, signer).removesuffix(b"\r\n")
        chunks = pieces(data, chunk_size)
        return head, aws_chunked(chunks, None if mode == UNSIGNED_TRAILER else signer, trailer)

    def presigned(self, method: str, path: str, seconds: int = 60) -> str:
        signer = self.signer()
        target = (
            f"{path}?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Date={signer.time}"
            f"&X-Amz-Credential={quote(signer.credential, safe='')}"
            f"&X-Amz-Expires={seconds}&X-Amz-SignedHeaders=host"
        )
        signature = signer.request(method, target, {"host": f"127.0.0.1:{self.port}"})
        return f"{target}&X-Amz-Signature={signature}"

    def exchange(self, message: bytes, then_close: bool = False) -> Reply:
        with self.connect() as link:
            link.sendall(message)
            if then_close:
                link.shutdown(socket.SHUT_WR)
            return read_reply(link, message[:5].partition(b" ")[0].decode("latin-1"))

    def send(
        self, method: str, target: str, body: bytes = b"", headers: Mapping[str, str] | None = None
    ) -> Reply:
        return self.exchange(self.message(method, target, body, headers))

    def send_unsigned(
        self, method: str, target: str, body: bytes = b"", headers: Mapping[str, str] | None = None
    ) -> Reply:
        fields = {"host": f"127.0.0.1:{self.port}", "content-length": str(len(body))}
        return self.exchange(plain_head(method, target, {**fields, **(headers or {})}) + body)

    def get(self, target: str, headers: Mapping[str, str] | None = None) -> Reply:
        return self.send("GET", target, b"", headers)

    def read(self, path: str) -> bytes:
        return self.get(path).ok().body

    def put(self, target: str, body: bytes, headers: Mapping[str, str] | None = None) -> Reply:
        return self.send("PUT", target, body, headers)

    def begin(self, path: str, headers: Mapping[str, str] | None = None) -> str:
        """Gives the target of the new upload."""
        reply = self.send("POST", f"{path}?uploads", b"", headers).ok()
        return f"{path}?uploadId={reply.one('UploadId')}"

    def part(self, upload: str, number: int, body: bytes) -> str:
        """Gives the ETag."""
        return self.put(f"{upload}&partNumber={number}", body).ok().headers["etag"]

    def complete(
        self, upload: str, etags: Mapping[int, str], headers: Mapping[str, str] | None = None
    ) -> Reply:
        parts = "".join(
            f"<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>"
            for number, etag in etags.items()
        )
        document = f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>"
        return self.send("POST", upload, document.encode(), headers)

    def delete_many(self, bucket: str, keys: Iterable[str], more: str = "") -> Reply:
        """The keys are XML already."""
        objects = "".join(f"<Object><Key>{key}</Key></Object>" for key in keys)
        return self.send("POST", f"/{bucket}?delete", f"<Delete>{more}{objects}</Delete>".encode())


def plain_head(method: str, target: str, headers: Mapping[str, str]) -> bytes:
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {target} HTTP/1.1\r\n{fields}\r\n".encode()


def with_length(head: bytes, body: bytes) -> bytes:
    return head + b"content-length: %d\r\n\r\n" % len(body) + body


def with_chunks(head: bytes, body: bytes) -> bytes:
    return head + b"transfer-encoding: chunked\r\n\r\n" + in_http_chunks(body, 333)


def read_reply(link: socket.socket, method: str) -> Reply:
    with http.client.HTTPResponse(link, method=method) as reply:
        reply.begin()
        headers = {name.lower(): value for name, value in reply.getheaders()}
        return Reply(reply.status, headers, reply.read())
