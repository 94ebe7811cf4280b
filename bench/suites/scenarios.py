"""The shipped scenarios in virtual time, as bench/scenarios.py runs and judges them."""

import argparse
import subprocess
import sys

import frame

SEEDS = 5
STORES = 200


def add_options(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--scenarios",
        type=lambda text: text.split(","),
        default=[],
        metavar="A,B",
        help="some of the shipped scenarios, or random (default: all)",
    )


def run(options: argparse.Namespace) -> list[str]:
    seeds = options.repeat or max(1, round(SEEDS * options.scale))
    tidegate = frame.built(options.build_dir, "tidegate")
    command = [sys.executable, str(frame.ROOT / "bench/scenarios.py"), *options.scenarios]
    command += [f"--tidegate={tidegate}", f"--seeds={seeds}"]
    command.append(f"--stores={max(1, round(STORES * options.scale))}")
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="", flush=True)
    rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines())
    missed = [
        f"{row[0]}: {cell.removesuffix(' MISS')}"
        for row in rows
        for cell in row
        if cell.endswith(" MISS")
    ]
    if not missed:
        done.check_returncode()
    return missed
