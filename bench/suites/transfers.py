"""Unthrottled downloads and uploads, and one small call, by Tidegate and its peers."""

import argparse
import contextlib
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import frame
import servers
import static_store
from copying import NAMES, Bench, check_download, check_upload, describe_peers
from timing import Cost, cost_of, median_cost

SCRATCH_BYTES = 10 * frame.GIB
RUNS_OF_STAT = 20


@dataclass(frozen=True)
class Work:
    title: str
    verb: str  # download, upload or stat.
    files: str  # One of copying.SETS.
    peers: Sequence[str]
    # The targets, as shares of the fastest peer's figures.
    most_time: float
    most_cpu: float | None = None
    tls: bool = False


WORKS = {
    "get-small": Work(
        "Download 20,000 × 4 KiB", "download", "small", ["s5cmd", "rclone"], 0.5, 0.33
    ),
    "get-large": Work("Download 8 × 256 MiB", "download", "large", ["s5cmd", "rclone"], 0.9, 0.9),
    "tls-small": Work(
        "Download 20,000 × 4 KiB, TLS", "download", "small", ["s5cmd", "rclone"], 1, tls=True
    ),
    "tls-large": Work(
        "Download 8 × 256 MiB, TLS", "download", "large", ["s5cmd", "rclone"], 0.9, tls=True
    ),
    "put-small": Work(
        "Upload 20,000 × 4 KiB", "upload", "small", ["s5cmd", "rclone", "crt"], 1, 0.8
    ),
    "put-large": Work("Upload 8 × 256 MiB", "upload", "large", ["s5cmd", "rclone", "crt"], 1, 0.8),
    "stat": Work("Stat one object", "stat", "small", ["s5cmd"], 0.5),
}


@contextlib.contextmanager
def prepared(bench: Bench, work: Work) -> Iterator[Callable[[str], Cost]]:
    """Gives a function that has a tool do the work once, and checks the result."""
    source = bench.files(work.files)

    def upload(tool: str) -> Cost:
        with servers.minio(bench.folder / "minio") as store:
            servers.s3_client(store.endpoint).create_bucket(Bucket=work.files)
            cost = cost_of(bench.copy(tool, work.files, source, True), bench.environment(store))
            check_upload(source, store, work.files)
        shutil.rmtree(bench.folder / "minio")
        return cost

    if work.verb == "upload":
        yield upload
        return
    tls = servers.make_certificates(bench.folder / "tls") if work.tls else None
    with static_store.serve(bench.folder / "nginx", source.parent, tls) as store:
        env = bench.environment(store, tls.authority if tls else None)

        def download(tool: str) -> Cost:
            cost = cost_of(bench.copy(tool, work.files, bench.folder / "out", False), env)
            check_download(source, bench.folder / "out")
            shutil.rmtree(bench.folder / "out")
            return cost

        def stat(tool: str) -> Cost:
            start = [bench.tidegate, "stat"] if tool == "tidegate" else [frame.peer(tool), "head"]
            command = [*map(str, start), f"s3://{work.files}/00000.bin"]
            return median_cost([cost_of(command, env) for _ in range(RUNS_OF_STAT)])

        yield stat if work.verb == "stat" else download


def report(work: Work, costs: Mapping[str, Cost]) -> list[str]:
    ours = costs["tidegate"]
    frame.print_table(
        [work.title, "Seconds", "CPU seconds", "Tidegate's time", "Tidegate's CPU"],
        [
            [
                NAMES[tool],
                f"{cost.seconds:.3f}",
                f"{cost.cpu_seconds:.3f}",
                frame.ratio(ours.seconds, cost.seconds),
                frame.ratio(ours.cpu_seconds, cost.cpu_seconds),
            ]
            for tool, cost in costs.items()
        ],
    )
    peers = [tool for tool in costs if tool != "tidegate"]
    if not peers:
        return []
    fastest = min(peers, key=lambda tool: costs[tool].seconds)
    shares = {
        "time": (ours.seconds / costs[fastest].seconds, work.most_time),
        "CPU": (ours.cpu_seconds / costs[fastest].cpu_seconds, work.most_cpu),
    }
    return [
        f"{work.title}: {share:.2f} of {NAMES[fastest]}'s {what}, over {most}"
        for what, (share, most) in shares.items()
        if most is not None and share > most
    ]


def add_options(group: argparse._ArgumentGroup) -> None:
    frame.add_subset_option(group, "--works", WORKS)
    frame.add_subset_option(group, "--peers", NAMES)


def run(options: argparse.Namespace) -> list[str]:
    repeat = options.repeat or 5
    print(describe_peers())
    missed = []
    with frame.scratch_folder(SCRATCH_BYTES) as folder:
        print(f"Files and data in {folder.parent}; medians of {repeat} runs", flush=True)
        for name in options.works:
            work = WORKS[name]
            tools = ["tidegate", *(peer for peer in work.peers if peer in options.peers)]
            runs: dict[str, list[Cost]] = {tool: [] for tool in tools}
            with prepared(Bench(folder, options), work) as once:
                # In a virtual machine, memory costs more when it is first touched.
                once(tools[-1])
                for tool in tools * repeat:
                    runs[tool].append(once(tool))
                    frame.progress(f"{name}, {tool}: {runs[tool][-1].seconds:.3f} s")
            missed += report(work, {tool: median_cost(runs[tool]) for tool in tools})
    return missed if options.scale == 1 else []
