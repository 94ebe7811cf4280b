"""Runs jobs of small uploads to MinIO through nginx's rate limiter, and counts what arrived."""

import argparse
import contextlib
import hashlib
import json
import math
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import frame
import servers
from copying import Bench
from timing import Command

BUCKET = "bench"
FILE_BYTES = 1024
SCRATCH_BYTES = 2 * frame.GIB  # MinIO refuses writes to a drive that is nearly full.
# The tools that choose the names and bytes of their files, and how those names end.
TABLE_WRITERS = {"polars": ".parquet", "lance": ".lance"}
WRITES_PER_FILE = {"polars": 3}  # It sends even a small file as a multipart upload.


@dataclass(frozen=True)
class Job:
    command: Command
    env: Mapping[str, str]
    output: Path
    errors: Path


@dataclass(frozen=True)
class Run:
    """Job N uploads the Nth folder of files to the prefix `jobN/`."""

    label: str
    statuses: Sequence[int | None]  # None for a job that was still running at the end.
    outputs: Sequence[str]
    requests: Sequence[servers.LoggedRequest]
    stored: Mapping[str, str]  # The MD5 of what MinIO holds, by key.


@dataclass(frozen=True)
class Traffic:
    seconds: float
    delivered: float  # A share of the limit.
    throttled: float  # A share of the writes.
    writes: int


def key_of(request: servers.LoggedRequest) -> str:
    return request.target.partition("?")[0].removeprefix(f"/{BUCKET}/")


def writes_among(requests: Sequence[servers.LoggedRequest]) -> list[servers.LoggedRequest]:
    return [request for request in requests if request.method not in ("GET", "HEAD")]


def accepted_keys(requests: Sequence[servers.LoggedRequest]) -> set[str]:
    return {key_of(r) for r in requests if r.method == "PUT" and r.status == 200}


def span_of(requests: Sequence[servers.LoggedRequest]) -> float:
    """The seconds from the first one's start to the last one's end."""
    return max(r.time for r in requests) - min(r.time - r.seconds for r in requests)


def count_traffic(requests: Sequence[servers.LoggedRequest], rate: int) -> Traffic:
    """Any request takes time, but only writes are limited.

    A file sent twice is delivered once. A multipart upload's start, part and end count as three.
    """
    writes = writes_among(requests)
    if not writes:
        return Traffic(seconds=0, delivered=0, throttled=0, writes=0)
    seconds = span_of(requests)
    steps = {(key_of(w), w.method, "uploadId=" in w.target) for w in writes if w.status == 200}
    return Traffic(
        seconds=seconds,
        delivered=len(steps) / (rate * seconds) if seconds else 0,
        throttled=sum(write.status == 503 for write in writes) / len(writes),
        writes=len(writes),
    )


def count_share(
    requests: Sequence[servers.LoggedRequest], job: int, rate: int, seconds: float
) -> Traffic:
    """One job's traffic in the first `seconds` after any job's first write."""
    writes = writes_among(requests)
    end = min((write.time - write.seconds for write in writes), default=0) + seconds
    own = [
        write for write in writes if write.time <= end and key_of(write).startswith(f"job{job}/")
    ]
    return Traffic(
        seconds=seconds,
        delivered=len(accepted_keys(own)) / (rate * seconds),
        throttled=sum(write.status == 503 for write in own) / len(own) if own else 0,
        writes=len(own),
    )


def count_lost(tool: str, stored: Mapping[str, str], digests: Mapping[str, str]) -> int:
    if tool in TABLE_WRITERS:
        return max(0, len(digests) - sum(key.endswith(TABLE_WRITERS[tool]) for key in stored))
    return sum(stored.get(key) != digest for key, digest in digests.items())


def count_failed_calls(output: str) -> int:
    """In what `tidegate --json` printed before it was killed, perhaps within a line."""
    return sum("error" in json.loads(line) for line in output.split("\n")[:-1])


def make_files(folder: Path, jobs: int, files: int) -> dict[str, str]:
    """Fills a folder for each job. Gives each file's MD5, by the key that it is to get."""
    chance = random.Random(1)
    digests = {}
    for job in range(jobs):
        (folder / f"job{job}").mkdir(parents=True)
        for number in range(files):
            key, data = f"job{job}/{number:05}.bin", chance.randbytes(FILE_BYTES)
            (folder / key).write_bytes(data)
            digests[key] = hashlib.md5(data).hexdigest()
    return digests


def python_of(tool: str) -> str | Path:
    if tool == "pyarrow":
        return frame.ROOT / ".cache/tools/bin/python"
    if tool != "lance":
        return sys.executable
    python = frame.ROOT / ".cache/lance/bin/python"
    if not python.exists():
        raise FileNotFoundError("Lance is missing; `scripts/setup bench` installs it")
    return python


def table_command(tool: str, source: Path, url: str) -> Command:
    return [python_of(tool), frame.ROOT / "bench/table_peer.py", tool, source, url]


def upload_command(tool: str, source: Path, bench: Bench) -> Command:
    prefix = f"{source.name}/"
    if tool in (*TABLE_WRITERS, "pyarrow"):
        return table_command(tool, source, f"s3://{BUCKET}/{prefix}")
    if tool in ("boto3", "crt"):
        return [python_of(tool), frame.ROOT / "bench/upload_peer.py", tool, source, BUCKET, prefix]
    command = bench.copy(tool, f"{BUCKET}/{source.name}", source, upload=True)
    return [*command, "--json"] if tool == "tidegate" else command


def silence_at(front: servers.Nginx) -> float:
    """The seconds since a request last ended there."""
    return time.time() - front.access_log.stat().st_mtime


def run_jobs(
    jobs: Sequence[Job], seconds: float, hung: Callable[[], bool] = lambda: False
) -> list[int | None]:
    """Runs them all at once, and gives their exit statuses.

    After `seconds`, or once they are `hung`, it kills the rest.
    """
    with contextlib.ExitStack() as stack:
        processes = []
        for job in jobs:
            with job.output.open("wb") as output, job.errors.open("ab") as errors:
                process = subprocess.Popen(
                    job.command, env=job.env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
                )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        deadline = time.monotonic() + seconds
        for process in processes:
            while process.poll() is None and time.monotonic() < deadline and not hung():
                time.sleep(0.05)
        return [process.poll() for process in processes]


def keep_logs(
    label: str,
    statuses: Sequence[int | None],
    front: servers.Nginx,
    errors: Path,
    keep: Path | None,
) -> None:
    """Also shows the last error, if a job failed."""
    if any(statuses):
        lines = errors.read_text(errors="replace").splitlines() or ["no message"]
        frame.progress(f"{label}: {lines[-1][:300]}")
    if keep:
        shutil.copy(front.access_log, keep / f"{label}.nginx.log")
        shutil.copy(errors, keep / f"{label}.errors.log")


def _md5_of(client: Any, entry: Mapping[str, str]) -> str:
    """The ETag of an upload in parts is no MD5."""
    if "-" not in entry["ETag"]:
        return entry["ETag"].strip('"')
    return hashlib.md5(
        client.get_object(Bucket=BUCKET, Key=entry["Key"])["Body"].read()
    ).hexdigest()


@dataclass(frozen=True)
class _Stage:
    label: str
    store: servers.Server
    front: servers.Nginx
    jobs: Sequence[Job]

    def result(self, statuses: Sequence[int | None], keep: Path | None) -> Run:
        keep_logs(self.label, statuses, self.front, self.jobs[0].errors, keep)
        requests = self.front.requests()  # Before the listing, so that this has all they stored.
        client = servers.s3_client(self.store.endpoint)
        pages = client.get_paginator("list_objects_v2")
        stored = {
            entry["Key"]: _md5_of(client, entry)
            for page in pages.paginate(Bucket=BUCKET)
            for entry in page.get("Contents", [])
        }
        outputs = [job.output.read_text(errors="replace") for job in self.jobs]
        return Run(self.label, statuses, outputs, requests, stored)


@dataclass(frozen=True)
class Uploads:
    files: Path  # As `make_files` filled it.
    tools: Sequence[str]  # Of each job.
    limit: servers.Limit
    seconds: float  # After which the jobs are killed.
    options: argparse.Namespace
    through_gateway: bool = False
    longest_silence: float = math.inf  # In nginx's log, after which the jobs are killed too.

    @contextlib.contextmanager
    def _stage(self, label: str) -> Iterator[_Stage]:
        with (
            frame.scratch_folder(SCRATCH_BYTES) as folder,
            servers.minio(folder / "minio") as store,
            servers.nginx(folder / "nginx", store, writes=self.limit) as front,
            Bench(folder, self.options).route(front, self.through_gateway) as env,
        ):
            servers.s3_client(store.endpoint).create_bucket(Bucket=BUCKET)
            bench = Bench(folder, self.options)
            jobs = [
                Job(
                    upload_command(tool, self.files / f"job{number}", bench),
                    env,
                    output=folder / f"job{number}.log",
                    errors=folder / "errors.log",
                )
                for number, tool in enumerate(self.tools)
            ]
            yield _Stage(label, store, front, jobs)

    def run(self, labels: Sequence[str]) -> list[Run]:
        """A run for each label, side by side, each with fresh servers and a limit of its own."""
        with contextlib.ExitStack() as stack:
            stages = [stack.enter_context(self._stage(label)) for label in labels]

            def hung() -> bool:
                return all(silence_at(stage.front) > self.longest_silence for stage in stages)

            statuses = iter(run_jobs([job for s in stages for job in s.jobs], self.seconds, hung))
            return [s.result([next(statuses) for _ in s.jobs], self.options.keep) for s in stages]
