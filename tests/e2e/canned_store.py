"""An HTTP server whose every reply a test writes, for what the model store would never say."""

import contextlib
import http.client
import threading
import urllib.parse
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

Reply = tuple[int, Mapping[str, str | None], bytes]


@dataclass(frozen=True)
class Asked:
    method: str
    target: str
    headers: Mapping[str, str]  # With names in lower case.
    body: bytes = field(default=b"", repr=False)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> dict[str, str]:
        return dict(urllib.parse.parse_qsl(self.target.partition("?")[2], keep_blank_values=True))


@dataclass
class CannedStore:
    endpoint: str = ""
    requests: list[Asked] = field(default_factory=list)

    def gets(self) -> list[Asked]:
        return [asked for asked in self.requests if asked.method == "GET"]


def listing(keys: Iterable[str], token: str | None = None) -> Reply:
    """A page of S3's, whose objects have one byte each and are from 2020."""
    entries = "".join(
        f"<Contents><Key>{key}</Key><Size>1</Size><ETag>e</ETag>"
        "<LastModified>2020-01-01T00:00:00Z</LastModified></Contents>"
        for key in keys
    )
    more = f"<NextContinuationToken>{token}</NextContinuationToken>" if token else ""
    truncated = f"<IsTruncated>{'true' if token else 'false'}</IsTruncated>"
    return 200, {}, f"<ListBucketResult>{truncated}{more}{entries}</ListBucketResult>".encode()


def relay(asked: Asked, endpoint: str) -> Reply:
    """What the store at `endpoint` answers, for a test that meddles with only some requests."""
    link = http.client.HTTPConnection(endpoint.removeprefix("http://"), timeout=30)
    with contextlib.closing(link):
        link.request(asked.method, asked.target, asked.body, dict(asked.headers))
        reply = link.getresponse()
        headers = {name.title(): text for name, text in reply.getheaders()}
        return reply.status, headers | {"Connection": "close"}, reply.read()


@contextlib.contextmanager
def canned_store(folder: Path, answer: Callable[[Asked], Reply | None]) -> Iterator[CannedStore]:
    """A reply with less body than its Content-Length is cut short. A header of None is left out.

    With None for a reply, the connection is closed.
    """
    store = CannedStore()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            fields = {name.lower(): text for name, text in self.headers.items()}
            sent = self.rfile.read(int(fields.get("content-length", 0)))
            asked = Asked(self.command, self.path, fields, sent)
            store.requests.append(asked)
            if (reply := answer(asked)) is None:
                return
            status, headers, body = reply
            self.send_response(status)
            for name, text in {"Content-Length": str(len(body)), **headers}.items():
                if text is not None:
                    self.send_header(name, text)
            with contextlib.suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(b"" if asked.method == "HEAD" else body)

        do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        store.endpoint = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield store
        finally:
            server.shutdown()


def ranged(asked: Asked, data: bytes, etag: str) -> Reply:
    """The answer to a read of `data`, or of the range that was asked for."""
    if "range" not in asked.headers:
        return 200, {"ETag": etag, "Content-Length": str(len(data))}, data
    first, last = asked.headers["range"].removeprefix("bytes=").split("-")
    body = data[int(first) : int(last or len(data)) + 1]
    stated = f"bytes {first}-{int(first) + len(body) - 1}/{len(data)}"
    return 206, {"ETag": etag, "Content-Range": stated, "Content-Length": str(len(body))}, body
