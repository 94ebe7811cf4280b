"""Sets of files, and the commands with which Tidegate and its peers copy them."""

import argparse
import contextlib
import filecmp
import importlib.metadata
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import frame
import servers
import static_store
from timing import Command

# Files, and the bytes of each.
SETS = {
    "few": (200, 4096),
    "some": (1000, 4096),
    "small": (20_000, 4096),
    "medium": (8, 128 << 20),
    "large": (8, 256 << 20),
}
NAMES = {"tidegate": "Tidegate", "s5cmd": "s5cmd", "rclone": "rclone", "crt": "AWS CRT"}


@dataclass(frozen=True)
class Bench:
    folder: Path
    options: argparse.Namespace

    def files(self, name: str) -> Path:
        """The folder of a set, which is also a bucket of the static store."""
        root = self.folder / "buckets"
        if not (root / name).exists():
            (root / name).mkdir(parents=True)
            count, size = SETS[name]
            for number in range(max(1, round(count * self.options.scale))):
                (root / name / f"{number:05}.bin").write_bytes(os.urandom(size))
            static_store.write_listing(root, name, static_store.entries_of(root / name))
        return root / name

    def environment(self, server: servers.Server, ca: Path | None = None) -> dict[str, str]:
        remote = {"TYPE": "s3", "PROVIDER": "Minio", "ENV_AUTH": "true", "LIST_VERSION": "2"}
        remote |= {"ENDPOINT": server.endpoint}
        return (
            servers.client_environment(self.folder, server.endpoint)
            | {f"RCLONE_CONFIG_STORE_{name}": value for name, value in remote.items()}
            | {"S3_ENDPOINT_URL": server.endpoint}
            | ({"SSL_CERT_FILE": str(ca), "TIDEGATE_CA_BUNDLE": str(ca)} if ca else {})
        )

    def gateway(self, store: servers.Server) -> contextlib.AbstractContextManager[servers.Gateway]:
        return servers.gateway(self.folder / "gateway", self.tidegate, store, *self.settings)

    @contextlib.contextmanager
    def route(self, store: servers.Server, through_gateway: bool) -> Iterator[dict[str, str]]:
        """The variables that lead a tool to the store, directly or through a new gateway."""
        if through_gateway:
            with self.gateway(store) as gateway:
                yield gateway.env
        else:
            yield self.environment(store)

    def copy(self, tool: str, bucket: str, local: Path, upload: bool) -> Command:
        if tool == "crt" and not upload:
            script = frame.ROOT / "bench/download_peer.py"
            return [sys.executable, script, bucket, self.files(bucket), local]
        if tool == "crt":
            return [sys.executable, frame.ROOT / "bench/upload_peer.py", tool, local, bucket, ""]
        start: Command
        if tool == "tidegate":
            start, remote = [self.tidegate, "cp", "-r", *self.settings], f"s3://{bucket}/"
        elif tool == "s5cmd":
            start, remote = [frame.peer(tool), "cp"], f"s3://{bucket}/{'' if upload else '*'}"
        else:
            start, remote = [frame.peer(tool), "copy"], f"store:{bucket}"
        return [*start, f"{local}/", remote] if upload else [*start, remote, f"{local}/"]

    @property
    def tidegate(self) -> Path:
        return frame.built(self.options.build_dir, "tidegate")

    @property
    def settings(self) -> list[str]:
        return [word for setting in self.options.settings for word in ("-o", setting)]


def check_download(source: Path, copy: Path) -> None:
    names = sorted(os.listdir(source))
    filecmp.clear_cache()
    if (
        sorted(os.listdir(copy)) != names
        or filecmp.cmpfiles(source, copy, names, False)[0] != names
    ):
        raise OSError(f"the download in {copy} differs from its source")


def check_upload(source: Path, store: servers.Server, bucket: str) -> None:
    pages = (
        servers.s3_client(store.endpoint).get_paginator("list_objects_v2").paginate(Bucket=bucket)
    )
    stored = [(entry["Key"], entry["Size"]) for page in pages for entry in page.get("Contents", [])]
    if stored != [(entry.key, entry.size) for entry in static_store.entries_of(source)]:
        raise OSError(f"the upload of {source} is incomplete")


def describe_peers() -> str:
    versions = [f"{tool} {frame.peer_version(tool, 'version')}" for tool in ("s5cmd", "rclone")]
    return f"Peers: {'; '.join(versions)}; AWS CRT {importlib.metadata.version('awscrt')}"
