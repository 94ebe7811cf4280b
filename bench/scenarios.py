#!/usr/bin/env python3
"""Runs the shipped scenarios and random stores, and prints each figure beside its target.

Exits with 1 if a target is missed. The runs are in virtual time, so the figures do not depend on
the machine or on its load.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

PROCESSES = 2
FIRST_STORE = 5000  # Seeds below 1000 are for tuning.
Run = dict[str, Any]


@dataclass(frozen=True)
class Target:
    field: str  # In a line of `tidegate simulate --json`, with dots between the levels.
    text: str  # Has a place for the figure.
    spec: str  # How the figure is formatted.
    least: float = -math.inf
    most: float = math.inf
    summary: Callable[[list[float]], float] = statistics.fmean  # Over the seeds.

    def figure(self, runs: Sequence[Run]) -> float:
        return self.summary([read_field(run, self.field) for run in runs])

    def holds(self, runs: Sequence[Run]) -> bool:
        return self.least <= self.figure(runs) <= self.most

    def describe(self, runs: Sequence[Run]) -> str:
        sign, bound = (">=", self.least) if math.isfinite(self.least) else ("<=", self.most)
        goal = f"{bound * 100:g}%" if self.spec.endswith("%") else f"{bound:g}"
        figure = self.text.format(format(self.figure(runs), self.spec))
        return f"{figure} ({sign} {goal}){'' if self.holds(runs) else ' MISS'}"


def read_field(run: Run, field: str) -> float:
    value: Any = run
    for name in field.split("."):
        value = value[name]
    return math.inf if value is None else float(value)


def delivered(least: float) -> Target:
    return Target("delivered_share", "{}", ".1%", least=least)


def of_off(least: float) -> Target:
    return Target("share_of_off", "{} of off", ".1%", least=least)


def throttled(most: float) -> Target:
    return Target("throttled_share", "{}", ".2%", most=most)


def keeps(work: str, least: float) -> Target:
    return Target(f"work.{work}.share_of_alone", f"{work}: {{}} of its rate alone", ".1%", least)


def fair(least: float) -> Target:
    return Target("fairness", "fairness {}", ".3f", least)


def of_even(least: float) -> Target:
    return Target("paced_share_of_even", "the paced get {} of an even share", ".1%", least)


def fifth_percentile(values: list[float]) -> float:
    return sorted(values)[len(values) // 20]


JOINS = Target("work.late.seconds_to_half_share", "half its share in {} s", ".1f", most=15)
RESUMES = Target("work.put.share_after_pause", "keeps {} of its rate", ".1%", least=0.5)
PRESSES = Target("lateness_to_top", "at the top {} times as late as off", ".2f", most=2)
NO_FAILURE = Target("failed", "{}", "g", most=0, summary=sum)

# The targets that need a run under `off` too, and how each comes from the two runs.
AGAINST_OFF: dict[str, Callable[[Run, Run], float]] = {
    "share_of_off": lambda run, off: run["succeeded"] / off["succeeded"],
    "lateness_to_top": lambda run, off: (
        read_field(run, "seconds_to_top") / float(off["seconds_to_top"])
    ),
}

HEADING = ("Scenario", "Delivered", "Throttled", "Also", "Failed")
COLUMNS = {"delivered_share": 1, "share_of_off": 1, "throttled_share": 2, "failed": 4}
TARGETS: dict[str, list[Target]] = {
    "random": [
        replace(of_off(0.95), text="median {} of off", summary=statistics.median),
        replace(of_off(0.65), text="5th percentile {}", summary=fifth_percentile),
        replace(of_off(0.35), text="worst {}", summary=min),
        replace(throttled(0.07), text="median {}", summary=statistics.median),
    ],
    "stray-1pc": [of_off(0.95)],
    "stray-3pc": [of_off(0.95)],
    "stray-and-limit": [delivered(0.90)],
    "32-clients": [delivered(0.97), throttled(0.05), fair(0.93)],
    "1000-clients": [delivered(0.97), throttled(0.11), fair(0.85)],
    "wrong-clocks": [delivered(0.97), throttled(0.11), fair(0.85)],
    "pause-then-503": [RESUMES],
    "pause-at-limit": [RESUMES],
    "pressed-limit": [PRESSES],
    "rude-neighbour": [of_even(0.30)],
    "greedy-neighbour": [of_even(0.70)],
    "eight-jobs": [delivered(0.90)],
    "one-client": [delivered(0.90)],
    "changing-limit": [delivered(0.90)],
    "fixed-windows": [delivered(0.90)],
    "late-joiner": [delivered(0.90), JOINS],
    "stray-503s": [of_off(0.90)],
    "no-limit": [of_off(0.90)],
    "hot-key": [delivered(0.90), keeps("bulk", 0.90)],
    "hot-prefix": [delivered(0.90), keeps("bulk", 0.90)],
    "limited-writes": [delivered(0.90), keeps("reads", 0.99)],
}


def simulate(tidegate: Path, scenario: str, seed: int, pacing: str) -> Run:
    command = [str(tidegate), "simulate", scenario, "--json", f"--seed={seed}"]
    done = subprocess.run(
        [*command, "-o", f"pacing={pacing}"], stdout=subprocess.PIPE, check=True, text=True
    )
    run: Run = json.loads(done.stdout.splitlines()[0])  # A random store adds a line for `off`.
    return run


def measure(tidegate: Path, scenario: str, seed: int, pacing: str) -> Run:
    run = simulate(tidegate, scenario, seed, pacing)
    fields = {target.field for target in TARGETS[scenario]}
    for field in fields.intersection(AGAINST_OFF).difference(run):
        off = run if pacing == "off" else simulate(tidegate, scenario, seed, "off")
        run[field] = AGAINST_OFF[field](run, off)
    return run


def seeds_of(scenario: str, options: argparse.Namespace) -> range:
    if scenario == "random":
        return range(options.first_store, options.first_store + options.stores)
    return range(1, options.seeds + 1)


def rows_of(scenario: str, targets: Sequence[Target], runs: Sequence[Run]) -> list[list[str]]:
    """One row, and more where targets share a column."""
    rows: list[list[str]] = []
    for target in targets:
        column = COLUMNS.get(target.field, HEADING.index("Also"))
        if all(row[column] for row in rows):
            rows.append([scenario] + [""] * (len(HEADING) - 1))
        next(row for row in rows if not row[column])[column] = target.describe(runs)
    return rows


def describe_worst(runs: Sequence[Run]) -> str:
    worst = sorted(runs, key=lambda run: run["share_of_off"])[:5]
    stores = ", ".join(f"{run['seed']} ({run['share_of_off']:.0%})" for run in worst)
    return f"{len(runs)} random store(s), from seed {runs[0]['seed']}. The worst: {stores}"


def format_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="by default, all")
    built = Path(__file__).resolve().parents[1] / "build/release/tidegate"
    parser.add_argument("--tidegate", type=Path, default=built, help="the command to run")
    parser.add_argument("--seeds", type=int, default=5, help="how many, from 1 up (5)")
    parser.add_argument("--stores", type=int, default=200, help="how many random stores (200)")
    parser.add_argument(
        "--first-store", type=int, default=FIRST_STORE, help=f"their first seed ({FIRST_STORE})"
    )
    parser.add_argument("--pacing", choices=("aimd", "classic", "off"), default="aimd")
    options = parser.parse_intermixed_args(argv)
    for scenario in options.scenarios:
        if scenario not in TARGETS:
            parser.error(f"'{scenario}' is none of {', '.join(TARGETS)}")
    if min(options.seeds, options.stores) < 1 or options.first_store < 0:
        parser.error("--seeds and --stores must be at least 1, and --first-store at least 0")
    if not options.tidegate.is_file():
        parser.error(f"{options.tidegate} is missing; run make, or give --tidegate")
    return options


def main(argv: Sequence[str]) -> int:
    options = parse_arguments(argv)
    tidegate = options.tidegate.resolve()
    rows: list[Sequence[str]] = [HEADING]
    notes: list[str] = []
    misses = 0
    with ThreadPoolExecutor(PROCESSES) as pool:
        try:
            pending = {
                scenario: [
                    pool.submit(measure, tidegate, scenario, seed, options.pacing)
                    for seed in seeds_of(scenario, options)
                ]
                for scenario in dict.fromkeys(options.scenarios or TARGETS)
            }
            for number, (scenario, futures) in enumerate(pending.items(), 1):
                print(f"[{number}/{len(pending)}] {scenario}", file=sys.stderr)
                runs = [future.result() for future in futures]
                targets = (*TARGETS[scenario], NO_FAILURE)
                rows += rows_of(scenario, targets, runs)
                misses += sum(not target.holds(runs) for target in targets)
                if scenario == "random":
                    notes.append(describe_worst(runs))
        finally:
            pool.shutdown(cancel_futures=True)
    print(format_table(rows), *notes, sep="\n\n")
    print(f"\npacing={options.pacing}, mean of {options.seeds} seed(s). Targets missed: {misses}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
