"""deltalake's commits: in a race, and when one lands without its sender being told."""

import argparse
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import commit_race
import commit_stores
import frame
import servers
from copying import Bench
from gateway_cases.common import ROUTES, runs
from suites import commits

MOST_LOG_WRITES = 1.2
MOST_SECONDS = 60
FAULTS = {"A 500": 500, "No reply": None}


def race_misses(outcome: commits.Outcome, judge_cost: bool) -> list[str]:
    found = commits.misses(outcome, judge_cost=False)
    if judge_cost and outcome.log_writes > MOST_LOG_WRITES * outcome.made:
        found.append(f"{outcome.log_writes} log writes, over {MOST_LOG_WRITES} each")
    if judge_cost and outcome.slowest > MOST_SECONDS:
        found.append(f"{outcome.slowest:.1f} s for the slowest, over {MOST_SECONDS}")
    return found


@dataclass(frozen=True)
class Race:
    store: str  # As commits.arena_for names it.
    title: str

    def measure(
        self, through: bool, writers: int, label: str, options: argparse.Namespace
    ) -> tuple[commits.Outcome, int | None]:
        """Also gives the races that the gateway's clients lost."""
        with contextlib.ExitStack() as stack:
            bench = Bench(stack.enter_context(frame.scratch_folder(commits.SCRATCH_BYTES)), options)
            arena = stack.enter_context(commits.arena_for(self.store, bench.folder, bench.tidegate))
            table, gateway = arena.table, None
            if through:
                table, gateway = stack.enter_context(
                    commit_stores.through_gateway(bench.folder / "gateway", table, *bench.settings)
                )
            writer = table.deltalake_writer(patient=False)
            appends, outcome = commits.race_in(arena, [writer] * writers, label, options)
            flaws = commit_race.audit_rows(arena.table.contents().rows, appends)
            lost = commit_stores.lost_races(gateway) if gateway else None
        return replace(outcome, flaws=[*outcome.flaws, *flaws]), lost

    def run(self, label: str, options: argparse.Namespace) -> list[str]:
        writers = max(2, round(commits.WRITERS * options.scale))
        rows, missed = [], []
        for through, name in runs(label, options, can_go_direct=self.store == "minio"):
            outcome, lost = self.measure(through, writers, name, options)
            losses = "-" if lost is None else f"{lost / outcome.tried:.2f}"
            rows.append([ROUTES[through], *commits.cells(outcome), losses])
            if through:
                missed += race_misses(outcome, judge_cost=options.scale == 1)
        title = f"{writers} deltalake processes × {commits.APPENDS_EACH}, {self.title}"
        frame.print_table([title, *commits.COLUMNS, "Lost races each"], rows)
        return missed


@dataclass(frozen=True)
class Doubt:
    """What became of one append whose commit met a fault."""

    error: str
    commits: int
    rows: Sequence[str]

    def misses(self) -> list[str]:
        found = [f"the append failed: {self.error}"] if self.error else []
        if (self.commits, len(self.rows)) != (1, 1):
            found.append(f"{self.commits} commits and {len(self.rows)} rows, for one append")
        return found


class InDoubt:
    def measure(
        self, through: bool, status: int | None, minio: servers.Server, bench: Bench
    ) -> Doubt:
        with contextlib.ExitStack() as stack:
            arena = stack.enter_context(
                commit_stores.on_minio(bench.folder, bench.tidegate, minio, limited=False)
            )
            table, struck = stack.enter_context(
                commit_stores.with_commit_in_doubt(bench.folder, arena.table, status)
            )
            if through:
                table, _ = stack.enter_context(
                    commit_stores.through_gateway(bench.folder / "gateway", table, *bench.settings)
                )
            (append,) = commit_race.race([table.deltalake_writer(patient=False)], 1)
            if not struck:
                raise OSError(f"no commit reached the store: {append.error}")
            stored = arena.table.contents()
        return Doubt(append.error, len(commit_race.added_files(stored.log)), stored.rows)

    def run(self, label: str, options: argparse.Namespace) -> list[str]:
        rows, missed = [], []
        with (
            frame.scratch_folder(commits.SCRATCH_BYTES) as folder,
            servers.minio(folder / "minio") as minio,
        ):
            for fault, status in FAULTS.items():
                for through, name in runs(f"{label}-{status}", options):
                    doubt = self.measure(through, status, minio, Bench(folder / name, options))
                    told = "An error" if doubt.error else "Success"
                    rows.append([ROUTES[through], fault, str(doubt.commits), told])
                    if through:
                        missed += [f"{fault}: {miss}" for miss in doubt.misses()]
        frame.print_table(["One deltalake append", "Its commit gets", "Commits", "Told"], rows)
        return missed
