"""Tidegate beside s3fs: the time to read small objects, and the requests that a query takes."""

import argparse
import hashlib
import itertools
import json
import random
import subprocess
import sys
import time
from importlib.metadata import version
from typing import Any

import frame
import servers
import static_store
import timing

TOOLS = ("tidegate", "s3fs", "s3fs-tuned")
OBJECTS = {"cat": 10_000, "open": 1_000}
OBJECT_BYTES = 1024
TARGET = 0.5  # Of s3fs's time, for `cat`.

DATAFRAME_PYTHON = frame.ROOT / ".cache/dataframes/bin/python"
CLIENTS = ("duckdb", "pandas", "pyarrow", "dask")
QUERY_TOOLS = ("tidegate", "tidegate-trusting", "s3fs")
FILES = 120
ROWS = {"small": 100, "large": 65_536}  # In each file.
REQUEST_TARGET = 250  # For DuckDB over the small files.
# DuckDB does not trust its own cache for a file that was written in the last few seconds.
TABLE_AGE_SECONDS = 12


def measure(tool: str, case: str, contents: list[bytes], env: dict[str, str]) -> timing.Cost:
    reader = str(frame.ROOT / "bench/fsspec_reader.py")
    command = [sys.executable, reader, tool, case, "bucket", str(len(contents))]
    result = json.loads(subprocess.check_output(command, env=env))
    if result["package"] != tool.removesuffix("-tuned"):
        raise ChildProcessError(f"{result['package']} ran in place of {tool}")
    if result["sha256"] != hashlib.sha256(b"".join(contents)).hexdigest():
        raise ChildProcessError(f"{tool} read the wrong bytes")
    frame.progress(f"fsspec: {case}, {tool}: {result['seconds']:.2f} s")
    return timing.Cost(result["seconds"], result["cpu_seconds"])


def time_reads(options: argparse.Namespace) -> list[str]:
    print("Peers:", ", ".join(f"{n} {version(n)}" for n in ("s3fs", "aiobotocore", "fsspec")))
    counts = {case: max(1, round(count * options.scale)) for case, count in OBJECTS.items()}
    source = random.Random(0)
    contents = [source.randbytes(OBJECT_BYTES) for _ in range(max(counts.values()))]
    rows, missed = [], []
    with frame.scratch_folder(frame.GIB // 8) as folder:
        bucket = folder / "root/bucket"
        bucket.mkdir(parents=True)
        for number, content in enumerate(contents):
            (bucket / str(number)).write_bytes(content)
        with static_store.serve(folder / "nginx", bucket.parent) as store:
            env = servers.client_environment(folder, store.endpoint)
            env["PYTHONPATH"] = str(options.build_dir.resolve() / "python")
            for case, count in counts.items():
                turns = [
                    [measure(tool, case, contents[:count], env) for tool in TOOLS]
                    for _ in range(options.repeat or 3)
                ]
                costs = [timing.median_cost(runs) for runs in zip(*turns, strict=True)]
                ours, theirs, _ = costs
                for tool, cost in zip(TOOLS, costs, strict=True):
                    times = [f"{cost.seconds:.2f}", f"{cost.cpu_seconds:.2f}"]
                    share = frame.ratio(ours.seconds, cost.seconds)
                    rows.append([case, f"{count:,}", tool, *times, share])
                if case == "cat" and ours.seconds > TARGET * theirs.seconds:
                    share = frame.ratio(ours.seconds, theirs.seconds)
                    missed.append(f"cat took {share} of s3fs's time, and the target is {TARGET}×")
    frame.print_table(
        ["Case", "Objects", "Tool", "Seconds", "CPU seconds", "Tidegate's time"], rows
    )
    return missed


def run_query(env: dict[str, str], *arguments: str) -> Any:
    command = [str(DATAFRAME_PYTHON), str(frame.ROOT / "bench/fsspec_query.py"), *arguments]
    return json.loads(subprocess.check_output(command, env=env))


def count_requests(options: argparse.Namespace) -> list[str]:
    script = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    names = (*CLIENTS, "s3fs")
    versions = subprocess.check_output([DATAFRAME_PYTHON, "-c", script, *names], text=True).split()
    print("\nClients:", ", ".join(map(" ".join, zip(names, versions, strict=True))))
    files = max(1, round(FILES * options.scale))
    rows, missed = [], []
    with frame.scratch_folder(frame.GIB // 2) as folder, servers.minio(folder / "minio") as store:
        servers.s3_client(store.endpoint).create_bucket(Bucket="bucket")
        env = servers.client_environment(folder, store.endpoint)
        env["PYTHONPATH"] = str(options.build_dir.resolve() / "python")
        tables = {
            size: run_query(env, "write", f"bucket/{size}", str(files), str(count))
            for size, count in ROWS.items()
        }
        time.sleep(TABLE_AGE_SECONDS)
        for (size, table), client, tool in itertools.product(tables.items(), CLIENTS, QUERY_TOOLS):
            with servers.nginx(folder / f"{size}-{client}-{tool}", store) as front:
                through_nginx = env | {"AWS_ENDPOINT_URL": front.endpoint}
                result = run_query(through_nginx, client, tool, f"bucket/{size}")
            if result != {"sum": table["sum"], "package": tool.removesuffix("-trusting")}:
                raise ChildProcessError(f"{client} through {tool} gave {result}")
            kinds = ["LIST" if "list-type" in r.target else r.method for r in front.requests()]
            frame.progress(f"fsspec: {size} files, {client}, {tool}: {len(kinds)} requests")
            counts = [len(kinds), *map(kinds.count, ("LIST", "HEAD", "GET"))]
            rows.append([f"{files} × {table['file_bytes']:,} B", client, tool, *map(str, counts)])
            is_judged = (size, client, tool) == ("small", "duckdb", "tidegate")
            if is_judged and len(kinds) > REQUEST_TARGET:
                missed.append(f"DuckDB made {len(kinds)} requests; the target is {REQUEST_TARGET}")
    frame.print_table(["Files", "Client", "Tool", "Requests", "LIST", "HEAD", "GET"], rows)
    return missed


PARTS = {"times": time_reads, "requests": count_requests}


def add_options(group: argparse._ArgumentGroup) -> None:
    frame.add_subset_option(group, "--fsspec-parts", PARTS)


def run(options: argparse.Namespace) -> list[str]:
    missed = [miss for part in options.fsspec_parts for miss in PARTS[part](options)]
    return missed if options.scale == 1 else []
