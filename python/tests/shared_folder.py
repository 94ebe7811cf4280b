"""A folder of the model store that a filesystem shares with a writer in another process."""

import http.client
import time
import uuid
from typing import Any

import fsspec

import servers
import tidegate

TRUSTING = {"listings_expiry_time": 60}


def _send(server: servers.Server, method: str, path: str, body: bytes | None = None) -> int:
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request(method, path, body)
    status = connection.getresponse().status
    connection.close()
    return status


class Folder:
    """With `front`, filesystems reach the model through that nginx, which logs their requests."""

    def __init__(self, model: servers.Server, front: servers.Nginx | None = None) -> None:
        self._model, self._front, self._seen = model, front, 0
        self._prefix = f"/bucket/{uuid.uuid4().hex}"
        self.path = f"s3{self._prefix}"
        self.a = f"{self.path}/a"
        self.options = {"endpoint": (front or model).endpoint}

    def fs(self, **options: Any) -> Any:
        tidegate.register()
        return fsspec.filesystem("tidegate", skip_instance_cache=True, **self.options, **options)

    def store(self) -> tidegate.Store:
        return tidegate.open(f"s3:/{self._prefix}", self.options)

    def write_outside(self, name: str, content: bytes | None) -> None:
        """Without Tidegate, which so cannot know of it. None deletes."""
        method = "DELETE" if content is None else "PUT"
        assert _send(self._model, method, f"{self._prefix}/{name}", content) in (200, 204)

    def requests(self) -> list[str]:
        """Such as "HEAD a", for the objects that were asked for since the last call."""
        assert self._front is not None
        marker = f"/bucket/{uuid.uuid4().hex}"
        _send(self._front, "HEAD", marker)
        while marker not in [request.target for request in self._front.requests()]:
            time.sleep(0.01)
        log = self._front.requests()
        new, self._seen = log[self._seen :], len(log)
        inside = f"{self._prefix}/"
        return [f"{r.method} {r.target[len(inside) :]}" for r in new if r.target.startswith(inside)]
