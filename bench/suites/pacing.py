"""Tidegate and its peers under a rate limit, beside a neighbour, and through stray errors."""

import argparse
import importlib.metadata
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import frame
import limited_uploads as uploads
import servers
import static_store
from copying import SETS, Bench, check_download
from limited_uploads import SCRATCH_BYTES, Run, Traffic, Uploads
from timing import cost_of

TOOLS = {
    "tidegate": "Tidegate",
    "s5cmd": "s5cmd",
    "crt": "AWS CRT",
    "boto3": "boto3, adaptive",
    "polars": "Polars",
    "lance": "Lance",
}
LOW_RATE = 100  # Up to this limit, a run leaves the CPU mostly idle, and several go side by side.


@dataclass(frozen=True)
class Outcome:
    traffic: Traffic
    files_lost: int
    jobs_failed: int


def combine_traffic(runs: Sequence[Traffic]) -> Traffic:
    return Traffic(
        seconds=median(run.seconds for run in runs),
        delivered=median(run.delivered for run in runs),
        throttled=median(run.throttled for run in runs),
        writes=round(median(run.writes for run in runs)),
    )


def combine(runs: Sequence[Outcome]) -> Outcome:
    """The medians of the traffic, and the sums of the failures."""
    traffic = combine_traffic([run.traffic for run in runs])
    return Outcome(traffic, sum(r.files_lost for r in runs), sum(r.jobs_failed for r in runs))


def spread(runs: Sequence[Traffic]) -> str:
    shares = [run.delivered for run in runs]
    return f"{min(shares):.1%} to {max(shares):.1%}" if len(runs) > 1 else "-"


def scaled(count: int, options: argparse.Namespace) -> int:
    return max(1, round(count * float(options.scale)))


def runs_of(tool: str, options: argparse.Namespace) -> int:
    return int((options.repeat or 5) if tool == "tidegate" else options.peer_repeat)


def repeated(work: Uploads, label: str) -> Iterator[Run]:
    """As many runs as the first job's tool gets."""
    count = runs_of(work.tools[0], work.options)
    labels = [f"{label}-{number + 1}" for number in range(count)]
    at_once = work.options.at_once if work.limit.rate <= LOW_RATE else 1
    for start in range(0, count, at_once):
        yield from work.run(labels[start : start + at_once])


@dataclass(frozen=True)
class Limited:
    """Jobs of one tool have the limit to themselves."""

    jobs: int
    files: int  # Of each job.
    limit: servers.Limit
    least_delivered: float
    most_throttled: float

    def misses(self, outcome: Outcome, judge_speed: bool) -> list[str]:
        found, traffic = [], outcome.traffic
        if outcome.files_lost or outcome.jobs_failed:
            found.append(f"{outcome.files_lost} files lost, {outcome.jobs_failed} jobs failed")
        if judge_speed and traffic.delivered < self.least_delivered:
            found.append(f"delivered {traffic.delivered:.1%}, under {self.least_delivered:.0%}")
        if judge_speed and traffic.throttled > self.most_throttled:
            found.append(f"throttled {traffic.throttled:.1%}, over {self.most_throttled:.1%}")
        return found

    def run(self, label: str, folder: Path, options: argparse.Namespace) -> list[str]:
        files, rate = scaled(self.files, options), self.limit.rate
        seconds_allowed = 60 + 10 * self.jobs * files / rate
        runs: dict[str, list[Outcome]] = {tool: [] for tool in options.tools}
        for tool in runs:
            its_files = max(1, files // uploads.WRITES_PER_FILE.get(tool, 1))
            digests = uploads.make_files(folder / tool, self.jobs, its_files)
            work = Uploads(folder / tool, [tool] * self.jobs, self.limit, seconds_allowed, options)
            for run in repeated(work, f"{label}-{tool}"):
                traffic = uploads.count_traffic(run.requests, rate)
                lost = uploads.count_lost(tool, run.stored, digests)
                runs[tool].append(Outcome(traffic, lost, sum(s != 0 for s in run.statuses)))
                frame.progress(f"{run.label}: {traffic.delivered:.1%} / {traffic.throttled:.1%}")
        print_limited(f"{self.jobs} × {files:,} writes, {rate}/s, burst {self.limit.burst}", runs)
        if "tidegate" not in runs:
            return []
        return self.misses(combine(runs["tidegate"]), judge_speed=options.scale == 1)


def print_limited(title: str, runs: Mapping[str, Sequence[Outcome]]) -> None:
    heading = [title, "Delivered", "Range", "Throttled", "Seconds", "Files lost", "Jobs failed"]
    ours = combine(runs["tidegate"]) if "tidegate" in runs and len(runs) > 1 else None
    if ours:
        heading += ["Tidegate's speed", "Tidegate's requests"]
    rows = []
    for tool in runs:
        outcome = combine(runs[tool])
        traffic = outcome.traffic
        row = [TOOLS[tool], f"{traffic.delivered:.1%}", spread([r.traffic for r in runs[tool]])]
        row += [f"{traffic.throttled:.1%}", f"{traffic.seconds:.1f}"]
        row += [str(outcome.files_lost), str(outcome.jobs_failed)]
        if ours:
            row.append(frame.ratio(ours.traffic.delivered, traffic.delivered))
            row.append(frame.ratio(ours.traffic.writes, traffic.writes))
        rows.append(row)
    frame.print_table(heading, rows)


@dataclass(frozen=True)
class Beside:
    """Tidegate shares the limit with a neighbour, and both have more work than time."""

    neighbour: str
    limit: servers.Limit
    least_delivered: Mapping[int, float]  # By the seconds since the start.

    def flaws(self, run: Run, digests: Mapping[str, str]) -> list[str]:
        ours = {k: digests[k] for k in uploads.accepted_keys(run.requests) if k.startswith("job0/")}
        found = [
            f"{tool} ended early, with status {status}"
            for tool, status in zip(("Tidegate", self.neighbour), run.statuses, strict=True)
            if status is not None
        ]
        if lost := uploads.count_lost("tidegate", run.stored, ours):
            found.append(f"{lost} files lost")
        if failed := uploads.count_failed_calls(run.outputs[0]):
            found.append(f"{failed} calls failed")
        return found

    def misses(self, delivered: Mapping[int, float]) -> list[str]:
        return [
            f"delivered {delivered[seconds]:.1%} in {seconds} s, under {least:.0%}"
            for seconds, least in self.least_delivered.items()
            if delivered[seconds] < least
        ]

    def run(self, label: str, folder: Path, options: argparse.Namespace) -> list[str]:
        if "tidegate" not in options.tools:
            return []
        rate = self.limit.rate
        seconds = max(self.least_delivered) * options.scale + 2  # The jobs take a moment to start.
        # Half as many again as the limit allows, since a neighbour may give some up.
        digests = uploads.make_files(folder, jobs=2, files=round(1.5 * rate * seconds))
        work = Uploads(folder, ["tidegate", self.neighbour], self.limit, seconds, options)
        runs = list(repeated(work, label))
        rows, delivered = [], {}
        for mark in self.least_delivered:
            span = mark * options.scale
            for job, name in enumerate(("Tidegate", self.neighbour)):
                shares = [uploads.count_share(run.requests, job, rate, span) for run in runs]
                traffic = combine_traffic(shares)
                row = [f"{name}, first {span:g} s", f"{traffic.delivered:.1%}", spread(shares)]
                rows.append([*row, f"{traffic.throttled:.1%}"])
                if job == 0:
                    delivered[mark] = traffic.delivered
        title = f"Beside {self.neighbour}, {rate}/s"
        frame.print_table([title, "Delivered", "Range", "Throttled"], rows)
        flaws = [flaw for run in runs for flaw in self.flaws(run, digests)]
        return flaws + (self.misses(delivered) if options.scale == 1 else [])


@dataclass(frozen=True)
class Strays:
    """Downloads with no limit, where a share of the requests gets 503 by chance."""

    percent: int
    most_time: float  # Of the time with no strays.

    def misses(self, with_none: float, with_strays: float) -> list[str]:
        if with_strays <= self.most_time * with_none:
            return []
        return [f"{frame.ratio(with_strays, with_none)} the time with none, over {self.most_time}×"]

    def download(self, tool: str, percent: int, bench: Bench) -> tuple[float, int]:
        """The seconds that it took, and the 503s that it got. Raises if a file failed."""
        source, copy = bench.files("small"), bench.folder / "out"
        with static_store.serve(bench.folder / "nginx", source.parent, strays=percent) as store:
            cost = cost_of(bench.copy(tool, source.name, copy, False), bench.environment(store))
        check_download(source, copy)
        refused = len(store.requests())
        shutil.rmtree(copy)
        shutil.rmtree(bench.folder / "nginx")
        return cost.seconds, refused

    def run(self, label: str, folder: Path, options: argparse.Namespace) -> list[str]:
        bench = Bench(folder, options)
        rows, missed = [], []
        for tool in (tool for tool in ("tidegate", "s5cmd") if tool in options.tools):
            self.download(tool, 0, bench)  # Memory costs more when it is first touched.
            runs = []
            for number in range(runs_of(tool, options)):
                calm, _ = self.download(tool, 0, bench)
                noisy, refused = self.download(tool, self.percent, bench)
                runs.append((calm, noisy, refused))
                frame.progress(f"{label}-{tool}-{number + 1}: {calm:.2f} s / {noisy:.2f} s")
            calm, noisy, strays = map(median, zip(*runs, strict=True))
            row = [TOOLS[tool], f"{calm:.2f}", f"{noisy:.2f}", frame.ratio(noisy, calm)]
            rows.append([*row, f"{strays:.0f}"])
            if tool == "tidegate" and options.scale == 1:
                missed = self.misses(calm, noisy)
        title = f"{scaled(SETS['small'][0], options):,} downloads, {self.percent}% strays"
        frame.print_table([title, "Seconds with none", "With strays", "Ratio", "503s"], rows)
        return missed


CASES: dict[str, Limited | Beside | Strays] = {
    "single": Limited(1, 6000, servers.Limit(300, burst=30), 0.97, most_throttled=0.015),
    "shared": Limited(8, 750, servers.Limit(300, burst=30), 0.90, most_throttled=0.06),
    "slow": Limited(1, 500, servers.Limit(20, burst=10), 0.95, most_throttled=0.06),
    "tight": Limited(2, 1500, servers.Limit(200, burst=2), 0.75, most_throttled=0.10),
    "beside-s5cmd": Beside("s5cmd", servers.Limit(100, burst=10), {40: 0.20, 120: 0.35}),
    "beside-rclone": Beside("rclone", servers.Limit(100, burst=10), {40: 0.20, 120: 0.35}),
    "strays": Strays(percent=1, most_time=1.25),
}


def version(tool: str, options: argparse.Namespace) -> str:
    if tool == "tidegate":
        return frame.version_of(frame.built(options.build_dir, "tidegate"), "--version")
    if tool in ("s5cmd", "rclone"):
        return frame.peer_version(tool, "version")
    if tool == "lance":
        script = "from importlib.metadata import version; print(version('pylance'), end='')"
        return subprocess.check_output([uploads.python_of(tool), "-c", script], text=True)
    package = "awscrt" if tool == "crt" else tool
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        raise FileNotFoundError(f"{package} is missing; use .cache/peers/bin/python") from None


def add_options(group: argparse._ArgumentGroup) -> None:
    frame.add_subset_option(group, "--tools", TOOLS)
    frame.add_subset_option(group, "--cases", CASES)
    group.add_argument(
        "--peer-repeat",
        type=frame.count,
        default=1,
        metavar="N",
        help="runs of each peer (default: 1); --repeat sets Tidegate's",
    )
    group.add_argument(
        "--at-once",
        type=frame.count,
        default=3,
        metavar="N",
        help=f"runs side by side, where the limit is {LOW_RATE}/s or less (default: 3)",
    )
    group.add_argument(
        "-o",
        dest="settings",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting for Tidegate",
    )


def run(options: argparse.Namespace) -> list[str]:
    cases = {name: CASES[name] for name in options.cases}
    neighbours = [case.neighbour for case in cases.values() if isinstance(case, Beside)]
    tools = dict.fromkeys([*options.tools, *neighbours])
    print("Tools:", "; ".join(f"{TOOLS.get(t, t)} {version(t, options)}" for t in tools))
    if options.settings:
        print("Tidegate's settings:", *options.settings)
    minio = frame.version_of(servers.program("minio"), "--version")
    nginx = frame.version_of(servers.program("nginx"), "-v")
    with frame.scratch_folder(SCRATCH_BYTES) as folder:
        print(f"Servers: MinIO {minio}; nginx {nginx}; files and data in {folder.parent}")
    ours = runs_of("tidegate", options)
    print(f"Runs: {ours} of Tidegate, {options.peer_repeat} of each peer", flush=True)

    missed = []
    for name, case in cases.items():
        start = time.monotonic()
        with frame.scratch_folder(SCRATCH_BYTES) as folder:
            missed += [f"{name}: {miss}" for miss in case.run(f"pacing-{name}", folder, options)]
        print(f"\n`{name}` took {time.monotonic() - start:.0f} s.", flush=True)
    return missed
