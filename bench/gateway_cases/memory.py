"""The gateway's peak resident memory, under many busy connections and through one long object."""

import argparse
import contextlib
import functools
import http.client
import os
import re
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import frame
import servers
from copying import Bench
from gateway_cases.common import limited_bucket, runs
from limited_uploads import BUCKET
from suites.pacing import scaled

MIB = 1 << 20
MOST_MIB = 300

FAST_READERS, SLOW_READERS, WRITERS = 350, 350, 300
DOWNLOAD_BYTES = 16 * MIB  # More than the kernel's buffers take off the gateway's hands.
UPLOAD_BYTES = 8 * MIB
PIECE_BYTES = 64 << 10
SLOW_PAUSE = 0.25  # Before each piece,
SLOW_PIECES = 40  # of so many.
SECONDS_TO_GATHER = 5
SECONDS_ALLOWED = 300  # For one call on a socket.

STREAM_MIB = 10 << 10


@dataclass(frozen=True)
class Figures:
    work: str
    peak_mib: float
    seconds: float
    flaws: Sequence[str]

    def misses(self) -> list[str]:
        found = [f"{len(self.flaws)} flaws, such as: {self.flaws[0]}"] if self.flaws else []
        if self.peak_mib >= MOST_MIB:
            found.append(f"{self.peak_mib:.0f} MiB resident, not under {MOST_MIB}")
        return found


def peak_mib(gateway: servers.Gateway) -> float:
    status = Path(f"/proc/{gateway.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def flaw_of(transfer: Callable[[], None], start: Event) -> str:
    start.wait()
    try:
        transfer()
    except (OSError, http.client.HTTPException) as error:
        return repr(error)
    return ""


def reply_to(link: http.client.HTTPConnection) -> http.client.HTTPResponse:
    reply = link.getresponse()
    if reply.status != 200:
        raise OSError(f"{reply.status}: {reply.read()!r}")
    return reply


def finish_download(link: http.client.HTTPConnection, data: bytes, slow_pieces: int) -> None:
    reply = reply_to(link)
    for number, offset in enumerate(range(0, len(data), PIECE_BYTES)):
        if number < slow_pieces:
            time.sleep(SLOW_PAUSE)
        if reply.read(PIECE_BYTES) != data[offset : offset + PIECE_BYTES]:
            raise OSError(f"a download differs from its object after {offset} bytes")


def finish_upload(link: http.client.HTTPConnection, body: memoryview) -> None:
    link.send(body)
    reply_to(link).read()


def connections(bench: Bench, store: servers.Server, gateway: servers.Gateway) -> list[Figures]:
    """Every connection has sent its request before any reads a reply or sends a body."""
    fast, slow, writers = (scaled(n, bench.options) for n in (FAST_READERS, SLOW_READERS, WRITERS))
    minio, signer = servers.s3_client(store.endpoint), servers.s3_client(gateway.endpoint)
    data = os.urandom(DOWNLOAD_BYTES)
    minio.put_object(Bucket=BUCKET, Key="large", Body=data)
    bodies = {f"up/{n}": memoryview(data)[n : n + UPLOAD_BYTES] for n in range(writers)}
    pauses = [0] * fast + [scaled(SLOW_PIECES, bench.options)] * slow

    def signed(operation: str, key: str) -> str:
        url: str = signer.generate_presigned_url(operation, {"Bucket": BUCKET, "Key": key})
        return url.removeprefix(gateway.endpoint)

    source, targets = signed("get_object", "large"), [signed("put_object", key) for key in bodies]
    start, transfers = Event(), []
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(fast + slow + writers))
        stack.callback(start.set)

        def connect(finish: Callable[..., None], *more: object) -> http.client.HTTPConnection:
            link = http.client.HTTPConnection("127.0.0.1", gateway.port, SECONDS_ALLOWED)
            stack.enter_context(contextlib.closing(link)).connect()
            # The kernel would otherwise grow its buffer, and read for a slow reader.
            link.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2 * PIECE_BYTES)
            transfers.append(pool.submit(flaw_of, functools.partial(finish, link, *more), start))
            return link

        readers = [connect(finish_download, data, pieces) for pieces in pauses]
        senders = [connect(finish_upload, body) for body in bodies.values()]
        under_way = functools.partial(gateway.metric, "tidegate_gateway_requests")
        began = time.monotonic()
        for link in readers:
            link.request("GET", source)
        while under_way() < len(readers) and time.monotonic() < began + SECONDS_TO_GATHER:
            time.sleep(0.02)
        # These come last, since a body that is late is refused while others wait for its memory.
        for link, target in zip(senders, targets, strict=True):
            link.request("PUT", target, headers={"Content-Length": str(UPLOAD_BYTES)})
        most = under_way()
        start.set()
        while wait(transfers, timeout=0.5).not_done:
            most = max(most, under_way())
        seconds = time.monotonic() - began
    flaws = [flaw for transfer in transfers if (flaw := transfer.result())]
    if not flaws:
        for key, body in bodies.items():
            if minio.get_object(Bucket=BUCKET, Key=key)["Body"].read() != bytes(body):
                flaws.append(f"{key} differs from what was sent")
    work = f"{len(transfers):,} connections, {most:,.0f} requests under way at once"
    return [Figures(work, peak_mib(gateway), seconds, flaws)]


def stream_of(mib: int, block: bytes) -> Iterator[bytes]:
    """No two of its blocks are alike."""
    return (number.to_bytes(8) + block[8:] for number in range(mib))


def long_object(bench: Bench, store: servers.Server, gateway: servers.Gateway) -> list[Figures]:
    mib, block = scaled(STREAM_MIB, bench.options), os.urandom(MIB)

    def upload(job: subprocess.Popen[bytes]) -> bool:
        assert job.stdin is not None
        with job.stdin:
            job.stdin.writelines(stream_of(mib, block))
        if job.wait() != 0:
            return False
        stored = servers.s3_client(store.endpoint).head_object(Bucket=BUCKET, Key="long")
        return bool(stored["ContentLength"] == mib * MIB)

    def download(job: subprocess.Popen[bytes]) -> bool:
        assert job.stdout is not None
        same = all(job.stdout.read(MIB) == wanted for wanted in stream_of(mib, block))
        return same and not job.stdout.read(1) and job.wait() == 0

    figures = []
    for verb, transfer in (("pipe", upload), ("cat", download)):
        command = [frame.peer("s5cmd"), verb, f"s3://{BUCKET}/long"]
        began, pipe = time.monotonic(), subprocess.PIPE
        with subprocess.Popen(command, env=gateway.env, stdin=pipe, stdout=pipe) as job:
            try:
                flaws = [] if transfer(job) else [f"`s5cmd {verb}` failed, or moved other bytes"]
            finally:
                job.kill()
        work = f"`s5cmd {verb}` of {mib / 1024:.3g} GiB"
        figures.append(Figures(work, peak_mib(gateway), time.monotonic() - began, flaws))
    return figures


@dataclass(frozen=True)
class Memory:
    load: Callable[[Bench, servers.Server, servers.Gateway], list[Figures]]

    def run(self, label: str, options: argparse.Namespace) -> list[str]:
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # nginx inherits it.
        figures = []
        for _ in runs(label, options, can_go_direct=False):
            # On disk, since the objects need not fit into memory.
            with tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder:
                bench = Bench(Path(folder), options)
                with limited_bucket(bench.folder) as (store, front), bench.gateway(front) as gate:
                    figures += self.load(bench, store, gate)
        frame.print_table(
            ["Through the gateway", "Peak MiB", "Seconds", "Flaws"],
            [[f.work, f"{f.peak_mib:.0f}", f"{f.seconds:.1f}", str(len(f.flaws))] for f in figures],
        )
        return [f"{figure.work}: {miss}" for figure in figures for miss in figure.misses()]
