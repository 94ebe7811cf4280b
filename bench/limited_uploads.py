"""Runs jobs of small uploads to MinIO through nginx's rate limiter, and counts what arrived."""

import argparse
import contextlib
import hashlib
import json
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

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
    stored: Mapping[str, str]  # The MD5 that MinIO lists, by key.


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


def count_traffic(requests: Sequence[servers.LoggedRequest], rate: int) -> Traffic:
    """Any request takes time, but only writes are limited.

    A file sent twice is delivered once. A multipart upload's start, part and end count as three.
    """
    writes = writes_among(requests)
    if not writes:
        return Traffic(seconds=0, delivered=0, throttled=0, writes=0)
    start = min(request.time - request.seconds for request in requests)
    seconds = max(request.time for request in requests) - start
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
    if tool != "lance":
        return sys.executable
    python = frame.ROOT / ".cache/lance/bin/python"
    if not python.exists():
        raise FileNotFoundError("Lance is missing; `scripts/setup bench` installs it")
    return python


def upload_command(tool: str, source: Path, bench: Bench) -> Command:
    prefix = f"{source.name}/"
    if tool in TABLE_WRITERS:
        script = frame.ROOT / "bench/table_peer.py"
        return [python_of(tool), script, tool, source, f"s3://{BUCKET}/{prefix}"]
    if tool in ("boto3", "crt"):
        return [python_of(tool), frame.ROOT / "bench/upload_peer.py", tool, source, BUCKET, prefix]
    command = bench.copy(tool, f"{BUCKET}/{source.name}", source, upload=True)
    return [*command, "--json"] if tool == "tidegate" else command


def run_jobs(jobs: Sequence[Job], seconds: float) -> list[int | None]:
    """Runs them all at once, and gives their exit statuses. After `seconds`, it kills the rest."""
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
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(max(0, deadline - time.monotonic()))
        return [process.poll() for process in processes]


@dataclass(frozen=True)
class _Stage:
    label: str
    store: servers.Server
    front: servers.Nginx
    jobs: Sequence[Job]

    def result(self, statuses: Sequence[int | None], keep: Path | None) -> Run:
        errors = self.jobs[0].errors
        if any(statuses):
            lines = errors.read_text(errors="replace").splitlines() or ["no message"]
            frame.progress(f"{self.label}: {lines[-1][:300]}")
        if keep:
            shutil.copy(self.front.access_log, keep / f"{self.label}.nginx.log")
            shutil.copy(errors, keep / f"{self.label}.errors.log")
        requests = self.front.requests()  # Before the listing, so that this has all they stored.
        pages = servers.s3_client(self.store.endpoint).get_paginator("list_objects_v2")
        stored = {
            entry["Key"]: entry["ETag"].strip('"')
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

    @contextlib.contextmanager
    def _stage(self, label: str) -> Iterator[_Stage]:
        with (
            frame.scratch_folder(SCRATCH_BYTES) as folder,
            servers.minio(folder / "minio") as store,
            servers.nginx(folder / "nginx", store, writes=self.limit) as front,
        ):
            servers.s3_client(store.endpoint).create_bucket(Bucket=BUCKET)
            bench = Bench(folder, self.options)
            jobs = [
                Job(
                    upload_command(tool, self.files / f"job{number}", bench),
                    bench.environment(front),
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
            statuses = iter(run_jobs([job for s in stages for job in s.jobs], self.seconds))
            return [s.result([next(statuses) for _ in s.jobs], self.options.keep) for s in stages]
