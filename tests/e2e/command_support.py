"""What the tests of the command share."""

import contextlib
import fcntl
import json
import os
import pty
import random
import re
import struct
import termios
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from canned_store import Asked, CannedStore, Reply, canned_store, relay

MIB = 1 << 20
QUICK = ["-o", "client_retry_initial_backoff_ms=1", "-o", "client_retry_max_backoff_ms=2"]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


def write_tree(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def read_tree(folder: Path) -> dict[str, bytes]:
    """Hidden files too, so that a temporary file that was left behind shows."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.splitlines()]


def only_line(stderr: str) -> str:
    assert re.fullmatch(r"tidegate: [^\n]+\n", stderr), stderr
    return stderr


def wait_until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextlib.contextmanager
def on_terminal(tidegate: Any, columns: int, *arguments: str) -> Iterator[Iterator[bytes]]:
    """Gives what the command writes to a terminal of that width, as it comes."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))

    def pieces() -> Iterator[bytes]:
        with contextlib.suppress(OSError):
            while piece := screen.read(65536):
                yield piece

    with open(ours, "rb", 0) as screen, tidegate.start(*arguments, stdout=theirs, stderr=theirs):
        os.close(theirs)
        yield pieces()


@dataclass
class ModelBucket:
    """The model store's bucket, over plain HTTP and so without the command."""

    endpoint: str

    def send(self, method: str, key: str, query: str = "", **request: Any) -> Any:
        url = f"{self.endpoint}/bucket/{urllib.parse.quote(key)}{query}"
        with _DIRECT.open(
            urllib.request.Request(url, method=method, **request), timeout=30
        ) as reply:
            return reply.read(), reply.headers

    def write(self, objects: Mapping[str, bytes], headers: Mapping[str, str] | None = None) -> None:
        for key, data in objects.items():
            self.send("PUT", key, data=data, headers=headers or {})

    def keys(self) -> list[str]:
        page = self.send("GET", "", "?list-type=2&encoding-type=url")[0].decode()
        assert "<IsTruncated>true" not in page
        return [urllib.parse.unquote_plus(key) for key in re.findall("<Key>(.*?)</Key>", page)]

    def contents(self) -> dict[str, bytes]:
        return {key: self.send("GET", key)[0] for key in self.keys()}

    def open_uploads(self) -> int:
        return len(re.findall(b"<Upload>", self.send("GET", "", "?uploads")[0]))

    def relay(self, asked: Asked) -> Reply:
        return relay(asked, self.endpoint)


def intercept(tidegate: Any, start_server: Any, answer: Callable[[Asked], Reply]) -> CannedStore:
    """Points the command at a server whose replies `answer` gives, as by ModelBucket.relay."""
    front: CannedStore = start_server(canned_store, answer)
    tidegate.env["AWS_ENDPOINT_URL"] = front.endpoint
    return front


def serve(tidegate: Any, start_model_store: Any, *rules: str) -> ModelBucket:
    """Starts a model store, and points the command at it."""
    endpoint = start_model_store(*rules).endpoint
    tidegate.env["AWS_ENDPOINT_URL"] = endpoint
    return ModelBucket(endpoint)
