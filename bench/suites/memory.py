"""Tidegate's memory and time on a long stream and a long listing, each at two sizes."""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import frame
import servers
import static_store
from timing import Command, seconds_and_peak_mib

STREAM_BYTES = 10 * frame.GIB
KEYS = 2_000_000
KEYS_IN_A_FOLDER = 1000
MOST_MIB = 256
# Ten times the work may take this many times as long.
MOST_GROWTH = 12.0

Figures = dict[str, tuple[float, float]]  # Seconds and peak MiB, by the name of the work.


def stream_up(tidegate: Path, size: int) -> Figures:
    """To MinIO, whose data is on disk here, since the object need not fit into memory."""
    with (
        tempfile.TemporaryDirectory(prefix="tidegate-bench-") as folder,
        servers.minio(Path(folder)) as store,
    ):
        client = servers.s3_client(store.endpoint)
        client.create_bucket(Bucket="bench")
        env = servers.client_environment(Path(folder), store.endpoint)
        command: Command = [tidegate, "cp", "-", "s3://bench/stream"]
        zeros = ["head", "-c", str(size), "/dev/zero"]
        with subprocess.Popen(zeros, stdout=subprocess.PIPE) as source:
            assert source.stdout is not None
            figures = seconds_and_peak_mib(command, env, source.stdout.fileno())
        if client.head_object(Bucket="bench", Key="stream")["ContentLength"] != size:
            raise OSError("the stream was stored with another length")
    return {"`cp -` of 10 GiB": figures}


def stream_down(tidegate: Path, size: int) -> Figures:
    """From a sparse file, so that no disk holds up the larger size alone."""
    with frame.scratch_folder(frame.GIB) as folder:
        (folder / "buckets/bench").mkdir(parents=True)
        with (folder / "buckets/bench/stream").open("wb") as file:
            file.truncate(size)
        with (
            static_store.serve(folder / "nginx", folder / "buckets") as store,
            subprocess.Popen(["wc", "-c"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sink,
        ):
            assert sink.stdin is not None
            env = servers.client_environment(folder, store.endpoint)
            command: Command = [tidegate, "cat", "s3://bench/stream"]
            figures = seconds_and_peak_mib(command, env, stdout=sink.stdin.fileno())
            if int(sink.communicate()[0]) != size:
                raise OSError("the stream came with another length")
    return {"`cat` of 10 GiB": figures}


def empty_files(local: Path, count: int) -> Iterator[static_store.Entry]:
    """Makes all but the last, each newer than its object."""
    long_ago = int(time.time()) - 3600
    for number in range(count):
        key = f"part={number // KEYS_IN_A_FOLDER:05}/file-{number:08}.parquet"
        if number % KEYS_IN_A_FOLDER == 0:
            (local / key).parent.mkdir(parents=True)
        if number < count - 1:
            os.mknod(local / key)
        else:
            (local.parent / "buckets/keys" / key).parent.mkdir(parents=True)
            os.mknod(local.parent / "buckets/keys" / key)
        yield static_store.Entry(key, 0, long_ago)


def sync(tidegate: Path, count: int) -> Figures:
    """From a static listing to a folder that lacks only the last key."""
    with frame.scratch_folder(4 * frame.GIB) as folder:
        local, root = folder / "local", folder / "buckets"
        static_store.write_listing(root, "keys", empty_files(local, count))
        with static_store.serve(folder / "nginx", root) as store:
            env = servers.client_environment(folder, store.endpoint)
            figures = seconds_and_peak_mib([tidegate, "sync", "--delete", "s3://keys/", local], env)
        if sum(len(names) for _, _, names in os.walk(local)) != count:
            raise OSError("the folder does not hold every key after the sync")
        shutil.rmtree(local)
    return {"`sync` of 2 million keys": figures}


def run(options: argparse.Namespace) -> list[str]:
    tidegate = frame.built(options.build_dir, "tidegate")
    tenth, whole = (
        stream_up(tidegate, round(STREAM_BYTES * share))
        | stream_down(tidegate, round(STREAM_BYTES * share))
        | sync(tidegate, max(1, round(KEYS * share)))
        for share in (options.scale / 10, options.scale)
    )
    rows, missed = [], []
    for name, (seconds, peak) in whole.items():
        growth = seconds / tenth[name][0]
        rows.append(
            [name, f"{peak:.0f}", f"{seconds:.1f}", f"{tenth[name][0]:.2f}", f"{growth:.1f}×"]
        )
        if peak >= MOST_MIB:
            missed.append(f"{name}: {peak:.0f} MiB resident, not under {MOST_MIB}")
        if growth > MOST_GROWTH:
            missed.append(f"{name}: {growth:.1f} times as long as a tenth, over {MOST_GROWTH:.0f}")
    frame.print_table(["Work", "Peak MiB", "Seconds", "Seconds for a tenth", "Growth"], rows)
    return missed if options.scale == 1 else []
