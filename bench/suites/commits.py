"""Processes that race to append to one Delta table, with Tidegate and with deltalake."""

import argparse
import contextlib
import importlib.metadata
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import commit_race
import commit_stores
import frame
import servers

WRITERS = 32
APPENDS_EACH = 5
FILE_BYTES = 500  # About what deltalake writes for one row.
SCRATCH_BYTES = 2 * frame.GIB  # MinIO refuses writes to a drive that is nearly full.

MOST_LOG_WRITES = 2.5
MOST_REQUESTS = 40
MOST_SECONDS = 15

RACES = {
    "tidegate": "Tidegate",
    "tidegate-trust": "Tidegate, conditional_put=trust",
    "deltalake": "deltalake, defaults",
    "deltalake-patient": "deltalake, retry limits raised",
    "gcs": "Tidegate on the GCS model",
    "azurite": "Tidegate on Azurite",
    "file": "Tidegate on file://",
}
COLUMNS = ["Appends made", "Log writes each", "Requests each", "Slowest", "Whole race", "Flaws"]


@dataclass(frozen=True)
class Outcome:
    tried: int
    made: int
    log_writes: int
    requests: int  # Zero where there is no server.
    slowest: float  # One append, in seconds.
    seconds: float
    flaws: Sequence[str]  # Of the log.


@contextlib.contextmanager
def arena_for(name: str, folder: Path, tidegate: Path) -> Iterator[commit_stores.Arena]:
    """Each run has servers of its own."""
    with contextlib.ExitStack() as stack:
        if name == "file":
            arena = commit_stores.on_disk(folder, tidegate)
        elif name == "gcs":
            arena = commit_stores.on_gcs_model(folder, tidegate)
        elif name == "azurite":
            azurite = stack.enter_context(servers.azurite(folder / "azurite"))
            arena = commit_stores.on_azurite(folder, tidegate, azurite)
        else:
            minio = stack.enter_context(servers.minio(folder / "minio"))
            arena = commit_stores.on_minio(folder, tidegate, minio)
        yield stack.enter_context(arena)


def writer_for(name: str, table: commit_race.Table) -> commit_race.Writer:
    if name.startswith("deltalake"):
        return table.deltalake_writer(patient=name == "deltalake-patient")
    flags = ["-o", "conditional_put=trust"] if name == "tidegate-trust" else []
    return table.tidegate_writer(lambda _: bytes(FILE_BYTES), *flags)


def race_in(
    arena: commit_stores.Arena,
    writers: Sequence[commit_race.Writer],
    label: str,
    options: argparse.Namespace,
) -> tuple[list[commit_race.Append], Outcome]:
    start = time.time()
    appends = commit_race.race(writers, APPENDS_EACH)
    requests = [request for request in arena.requests() if request.time > start]
    if options.keep and arena.front:
        shutil.copy(arena.front.access_log, options.keep / f"{label}.nginx.log")
    log = arena.table.log()
    errors = [append.error for append in appends if append.error]
    if errors:
        frame.progress(f"{label}: {len(errors)} failed, such as {errors[0]}")
    if options.keep:
        (options.keep / f"{label}.errors.log").write_text("".join(f"{e}\n" for e in errors))
    turns = range(0, len(appends), APPENDS_EACH)
    return appends, Outcome(
        tried=len(appends),
        made=len({path for path, _ in commit_race.added_files(log)}),
        log_writes=len(commit_race.log_writes(requests)),
        requests=len(requests),
        slowest=max(append.seconds for append in appends),
        seconds=max(sum(a.seconds for a in appends[n : n + APPENDS_EACH]) for n in turns),
        flaws=commit_race.audit(log, appends),
    )


def measure(name: str, writers: int, label: str, options: argparse.Namespace) -> Outcome:
    tidegate = frame.built(options.build_dir, "tidegate")
    with frame.scratch_folder(SCRATCH_BYTES) as folder, arena_for(name, folder, tidegate) as arena:
        return race_in(arena, [writer_for(name, arena.table)] * writers, label, options)[1]


def misses(outcome: Outcome, judge_cost: bool) -> list[str]:
    found = list(outcome.flaws)
    if outcome.made < outcome.tried:
        return [*found, f"{outcome.made} of {outcome.tried} appends made"]
    costs = (
        (outcome.log_writes / outcome.made, MOST_LOG_WRITES, "log writes each"),
        (outcome.requests / outcome.made, MOST_REQUESTS, "requests each"),
        (outcome.slowest, MOST_SECONDS, "s for the slowest"),
    )
    if judge_cost:
        found += [f"{cost:.2f} {what}, over {most}" for cost, most, what in costs if cost > most]
    return found


def cells(outcome: Outcome) -> list[str]:
    counted = outcome.made and outcome.requests
    return [
        f"{outcome.made} of {outcome.tried}",
        f"{outcome.log_writes / outcome.made:.2f}" if counted else "-",
        f"{outcome.requests / outcome.made:.1f}" if counted else "-",
        f"{outcome.slowest:.1f} s",
        f"{outcome.seconds:.1f} s",
        str(len(outcome.flaws)),
    ]


def add_options(group: argparse._ArgumentGroup) -> None:
    frame.add_subset_option(group, "--races", RACES)


def print_versions(races: Sequence[str]) -> None:
    minio = frame.version_of(servers.program("minio"), "--version")
    print(f"Servers: MinIO {minio}; nginx {frame.version_of(servers.program('nginx'), '-v')}")
    if any(name.startswith("deltalake") for name in races):
        try:
            print(f"Peer: deltalake {importlib.metadata.version('deltalake')}")
        except importlib.metadata.PackageNotFoundError:
            raise FileNotFoundError("deltalake is missing; use .cache/peers/bin/python") from None


def run(options: argparse.Namespace) -> list[str]:
    print_versions(options.races)
    writers = max(2, round(WRITERS * options.scale))
    rows, missed = [], []
    for name in options.races:
        for number in range(1, (options.repeat or 1) + 1):
            label = f"commits-{name}-{number}"
            outcome = measure(name, writers, label, options)
            frame.progress(f"{label}: {', '.join(cells(outcome))}")
            rows.append([RACES[name], *cells(outcome)])
            if not name.startswith("deltalake"):
                judge_cost = name == "tidegate" and options.scale == 1
                missed += [f"{RACES[name]}: {miss}" for miss in misses(outcome, judge_cost)]
    frame.print_table([f"{writers} processes × {APPENDS_EACH}", *COLUMNS], rows)
    return missed
