"""Unmodified clients on their defaults, directly and through the gateway."""

import argparse
import time

import frame
from gateway_cases.common import Case
from gateway_cases.delta import InDoubt, Race
from gateway_cases.downloads import Download
from gateway_cases.limits import LanceReaders, Writers
from gateway_cases.memory import Memory, connections, long_object
from servers import Limit
from suites import commits
from suites.pacing import Limited

CASES: dict[str, Case] = {
    "race": Race("minio", "MinIO"),
    "race-gcs": Race("gcs", "the GCS model"),
    "race-azurite": Race("azurite", "Azurite"),
    "in-doubt": InDoubt(),
    "s5cmd": Writers("s5cmd", Limited(8, 750, Limit(300, 30), 0.95, 0.02)),
    "lance": LanceReaders(Limited(8, 750, Limit(300, 30), 0.95, 0.02)),
    "pyarrow": Writers("pyarrow", Limited(4, 150, Limit(40, 10), 0, 0.06)),
    "get-small": Download("small"),
    "get-large": Download("large"),
    "static-small": Download("small", static=True),
    "static-large": Download("large", static=True),
    "connections": Memory(connections),
    "long-object": Memory(long_object),
}


def add_options(group: argparse._ArgumentGroup) -> None:
    frame.add_subset_option(group, "--gateway-cases", CASES)
    group.add_argument(
        "--no-direct",
        dest="direct",
        action="store_false",
        help="leave out the runs without the gateway, but for those that a target is set against",
    )


def run(options: argparse.Namespace) -> list[str]:
    commits.print_versions(["deltalake"])
    print(f"Peer: s5cmd {frame.peer_version('s5cmd', 'version')}", flush=True)
    missed = []
    for name in options.gateway_cases:
        start = time.monotonic()
        missed += [f"{name}: {miss}" for miss in CASES[name].run(f"gateway-{name}", options)]
        frame.progress(f"{name} took {time.monotonic() - start:.0f} s")
    return missed
