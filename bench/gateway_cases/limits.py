"""Processes that share one rate limit: writers of small files, and Lance's readers."""

import argparse
import hashlib
import json
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import frame
import limited_uploads as uploads
import servers
from copying import Bench
from gateway_cases.common import ROUTES, limited_bucket, runs
from limited_uploads import BUCKET, SCRATCH_BYTES, Job, Traffic
from suites.pacing import Limited, Outcome, scaled

# Jobs that have sent nothing for this long are hung. No client here backs off for as long.
LONGEST_SILENCE = 20
LANCEDB = frame.ROOT / ".cache/lancedb/node_modules"


def count_reads(requests: Sequence[servers.LoggedRequest], rate: int) -> Traffic:
    """Its `writes` are the reads."""
    if not requests:
        return Traffic(seconds=0, delivered=0, throttled=0, writes=0)
    seconds = uploads.span_of(requests)
    return Traffic(
        seconds=seconds,
        delivered=sum(r.status < 300 for r in requests) / (rate * seconds) if seconds else 0,
        throttled=sum(r.status == 503 for r in requests) / len(requests),
        writes=len(requests),
    )


def digests_of_pyarrow(files: Path) -> dict[str, str]:
    """Has pyarrow write each job's files to a folder, and gives their MD5s by key."""
    tables = files.with_name("tables")
    env = servers.client_environment(files, endpoint="")
    for job in files.iterdir():
        command = uploads.table_command("pyarrow", job, (tables / job.name).as_uri())
        subprocess.run(command, env=env, check=True)
    return {
        str(path.relative_to(tables)): hashlib.md5(path.read_bytes()).hexdigest()
        for path in tables.glob("*/*")
    }


def report(
    work: Limited,
    title: str,
    unit: str,
    outcomes: Sequence[tuple[bool, Outcome]],
    options: argparse.Namespace,
) -> list[str]:
    heading = [f"{title}, {work.limit.rate}/s, burst {work.limit.burst}", "Delivered", "Throttled"]
    rows, missed = [], []
    for through, outcome in outcomes:
        traffic = outcome.traffic
        row = [ROUTES[through], f"{traffic.delivered:.1%}", f"{traffic.throttled:.1%}"]
        row += [f"{traffic.writes:,}", f"{traffic.seconds:.1f}"]
        rows.append([*row, str(outcome.files_lost), str(outcome.jobs_failed)])
        if through:
            found = work.misses(outcome, judge_speed=options.scale == 1)
            missed += [miss.replace("files", unit) for miss in found]
    heading += ["Requests", "Seconds", f"{unit.title()} lost", "Jobs failed or hung"]
    frame.print_table(heading, rows)
    return missed


def seconds_allowed(work: Limited, each: int) -> float:
    return 30 + 4 * work.jobs * each / work.limit.rate


@dataclass(frozen=True)
class Writers:
    tool: str
    work: Limited

    def run(self, label: str, options: argparse.Namespace) -> list[str]:
        jobs, limit, each = self.work.jobs, self.work.limit, scaled(self.work.files, options)
        outcomes = []
        with frame.scratch_folder(SCRATCH_BYTES) as folder:
            files, seconds = folder / "files", seconds_allowed(self.work, each)
            digests = uploads.make_files(files, jobs, each)
            if self.tool == "pyarrow":
                digests = digests_of_pyarrow(files)
            for through, name in runs(label, options):
                (run,) = uploads.Uploads(
                    files, [self.tool] * jobs, limit, seconds, options, through, LONGEST_SILENCE
                ).run([name])
                traffic = uploads.count_traffic(run.requests, limit.rate)
                lost = uploads.count_lost(self.tool, run.stored, digests)
                failed = sum(status != 0 for status in run.statuses)
                outcomes.append((through, Outcome(traffic, lost, failed)))
        title = f"{jobs} {self.tool} jobs × {each:,} files"
        return report(self.work, title, "files", outcomes, options)


def lancedb_version() -> str:
    package = LANCEDB / "@lancedb/lancedb/package.json"
    if not package.exists():
        raise FileNotFoundError("LanceDB is missing; `scripts/setup bench` installs it")
    return str(json.loads(package.read_text())["version"])


def lance_command(verb: str, *arguments: str) -> list[str]:
    node = shutil.which("node", path=frame.ROOT / ".cache/node/bin") or servers.program("node")
    script = str(frame.ROOT / "bench/gateway_cases/lance_peer.cjs")
    return [node, script, str(LANCEDB), f"s3://{BUCKET}/lance", verb, *arguments]


@dataclass(frozen=True)
class LanceReaders:
    work: Limited  # Its `files` are rows.

    def measure(self, through: bool, rows: int, label: str, bench: Bench) -> Outcome:
        folder, http = bench.folder, {"AWS_ALLOW_HTTP": "true"}
        errors, ready = folder / "errors.log", folder / "ready"
        ready.mkdir()
        with limited_bucket(folder, self.work.limit) as (store, front):
            subprocess.check_call(lance_command("write"), env={**bench.environment(store), **http})
            command = lance_command("read", str(rows), str(ready), str(self.work.jobs))
            with bench.route(front, through) as env:
                jobs = [
                    Job(command, env | http, folder / f"job{number}.log", errors)
                    for number in range(self.work.jobs)
                ]
                statuses = uploads.run_jobs(jobs, seconds_allowed(self.work, rows))
                traffic = count_reads(front.requests(), self.work.limit.rate)
        uploads.keep_logs(label, statuses, front, errors, bench.options.keep)
        right = sum(int(count) for job in jobs for count in job.output.read_text().split())
        return Outcome(traffic, len(jobs) * rows - right, sum(status != 0 for status in statuses))

    def run(self, label: str, options: argparse.Namespace) -> list[str]:
        rows, outcomes = scaled(self.work.files, options), []
        title = f"{self.work.jobs} readers of LanceDB {lancedb_version()} × {rows:,} rows"
        for through, name in runs(label, options):
            with frame.scratch_folder(SCRATCH_BYTES) as folder:
                outcome = self.measure(through, rows, name, Bench(folder, options))
            outcomes.append((through, outcome))
        return report(self.work, title, "rows", outcomes, options)
