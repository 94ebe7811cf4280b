"""What the cases share."""

import argparse
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import servers
from limited_uploads import BUCKET

ROUTES = {False: "Direct", True: "Through the gateway"}


class Case(Protocol):
    def run(self, label: str, options: argparse.Namespace) -> list[str]: ...


def runs(
    label: str, options: argparse.Namespace, can_go_direct: bool = True
) -> Iterator[tuple[bool, str]]:
    """Whether each run goes through the gateway, and the label of its logs."""
    for number in range(1, (options.repeat or 1) + 1):
        if can_go_direct and options.direct:
            yield False, f"{label}-direct-{number}"
        yield True, f"{label}-{number}"


@contextlib.contextmanager
def limited_bucket(
    folder: Path, reads: servers.Limit | None = None
) -> Iterator[tuple[servers.Server, servers.Nginx]]:
    """A fresh MinIO with an empty bucket, and nginx in front of it."""
    with (
        servers.minio(Path(tempfile.mkdtemp(dir=folder))) as store,
        servers.nginx(Path(tempfile.mkdtemp(dir=folder)), store, reads=reads) as front,
    ):
        servers.s3_client(store.endpoint).create_bucket(Bucket=BUCKET)
        yield store, front
