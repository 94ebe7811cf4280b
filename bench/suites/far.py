"""Downloads and uploads over a real network's delays, by Tidegate and its peers."""

import argparse
import contextlib
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import far_store
import frame
import servers
import static_store
from copying import NAMES, Bench, check_download, check_upload, describe_peers
from far_store import Link
from timing import seconds_and_peak_mib

SCRATCH_BYTES = 6 * frame.GIB
FAR = Link(0.05)
THIN = Link(0.05, bytes_a_second=20_000_000)
TAIL = Link(0.03, slow_percent=1)
TOOLS = NAMES | {"cloud": "Tidegate, known cloud", "gateway": "s5cmd through the gateway"}
PEERS = ("s5cmd", "rclone", "crt")


@dataclass(frozen=True)
class Case:
    title: str
    files: str  # One of copying.SETS.
    link: Link
    # By tool: the most that it may take of s5cmd's time, or for an upload of the fastest peer's.
    most_time: Mapping[str, float]
    most_mib: int | None = None
    most_requests: float | None = None  # For each file.
    upload: bool = False
    # Peers that would take minutes, as they have few requests in flight.
    without: Sequence[str] = ()


CASES = {
    "few": Case("200 × 4 KiB, 50 ms away", "few", FAR, {"tidegate": 2, "cloud": 1.1}),
    "many": Case("20,000 × 4 KiB, 50 ms away", "small", FAR, {"tidegate": 0.5}, without=PEERS[1:]),
    "thin": Case("8 × 128 MiB, 50 ms away, 20 MB/s", "medium", THIN, {"tidegate": 0.6}, 200),
    "tail": Case(
        "1,000 × 4 KiB at 30 ms, 1% slow",
        "some",
        TAIL,
        {"tidegate": 0.4},
        most_requests=1.05,
        without=["rclone"],
    ),
    "put-few": Case("Upload 200 × 4 KiB, 50 ms away", "few", FAR, {}, upload=True),
    "put-many": Case(
        "Upload 20,000 × 4 KiB, 50 ms away", "small", FAR, {}, upload=True, without=PEERS[1:]
    ),
    "put-thin": Case(
        "Upload 8 × 128 MiB, 50 ms away, 20 MB/s", "medium", THIN, {"tidegate": 1}, 200, upload=True
    ),
}


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mib: float
    requests: int | None = None


def copy(
    bench: Bench, tool: str, store: servers.Server, case: Case, local: Path
) -> tuple[float, float]:
    program = {"cloud": "tidegate", "gateway": "s5cmd"}.get(tool, tool)
    command = list(bench.copy(program, case.files, local, case.upload))
    if tool == "cloud":
        # nginx is also the proxy, so the name is never looked up.
        command += ["-o", f"proxy_url={store.endpoint}"]
        command += ["--endpoint-url", f"http://s3.{servers.REGION}.amazonaws.com"]
    with bench.route(store, through_gateway=tool == "gateway") as env:
        return seconds_and_peak_mib(command, env)


@contextlib.contextmanager
def prepared(bench: Bench, case: Case) -> Iterator[Callable[[str], Run]]:
    """Gives a function that has a tool do the work once, and checks the result."""
    source, out = bench.files(case.files), bench.folder / "out"

    def upload(tool: str) -> Run:
        with (
            servers.minio(bench.folder / "minio") as store,
            far_store.in_front_of(bench.folder / "nginx", store, case.link) as front,
        ):
            servers.s3_client(store.endpoint).create_bucket(Bucket=case.files)
            run = Run(*copy(bench, tool, front, case, source))
            check_upload(source, store, case.files)
        shutil.rmtree(bench.folder / "minio")
        return run

    if case.upload:
        yield upload
        return

    def download(tool: str) -> Run:
        with static_store.serve(bench.folder / "nginx", source.parent, link=case.link) as store:
            cost = copy(bench, tool, store, case, out)
            requests = static_store.requests_so_far(store)
        check_download(source, out)
        shutil.rmtree(out)
        return Run(*cost, requests)

    yield download


def report(case: Case, files: int, runs: Mapping[str, Sequence[Run]]) -> list[str]:
    seconds = {tool: median(run.seconds for run in each) for tool, each in runs.items()}
    peers = [tool for tool in runs if tool in (PEERS if case.upload else ["s5cmd"])]
    peer = min(peers, key=seconds.__getitem__, default="tidegate")
    rows, missed = [], []
    for tool, each in runs.items():
        share = seconds[tool] / seconds[peer]
        peak = max(run.peak_mib for run in each)
        requests = max(run.requests or 0 for run in each)
        times = sorted(run.seconds for run in each)
        rows.append(
            [
                TOOLS[tool],
                f"{seconds[tool]:.3f}",
                f"{times[0]:.2f} to {times[-1]:.2f}",
                f"{share:.2f}×",
                f"{peak:.0f}",
                f"{requests or '-'}",
            ]
        )
        if peers and share > case.most_time.get(tool, share):
            missed.append(f"{TOOLS[tool]} took {share:.2f} of {TOOLS[peer]}'s time")
        if tool == "tidegate" and case.most_mib and peak >= case.most_mib:
            missed.append(f"{peak:.0f} MiB resident")
        if tool == "tidegate" and case.most_requests and requests > case.most_requests * files:
            missed.append(f"{requests} requests")
    heading = [case.title, "Seconds", "Range", f"Of {TOOLS[peer]}'s", "Peak MiB", "Most requests"]
    frame.print_table(heading, rows)
    return [f"{case.title}: {miss}" for miss in missed]


def add_options(group: argparse._ArgumentGroup) -> None:
    frame.add_subset_option(group, "--far-cases", CASES)
    frame.add_subset_option(group, "--far-tools", TOOLS)


def run(options: argparse.Namespace) -> list[str]:
    repeat = options.repeat or 5
    print(f"{describe_peers()}\nMedians of {repeat} runs", flush=True)
    missed = []
    with frame.scratch_folder(SCRATCH_BYTES) as folder:
        bench = Bench(folder, options)
        for name in options.far_cases:
            case = CASES[name]
            tools = ["tidegate", *case.most_time, *PEERS, "gateway"]
            chosen = {"tidegate", *options.far_tools}.difference(case.without)
            runs: dict[str, list[Run]] = {tool: [] for tool in tools if tool in chosen}
            with prepared(bench, case) as once:
                once("tidegate")  # In a virtual machine, memory costs more when first touched.
                for tool in list(runs) * repeat:
                    runs[tool].append(once(tool))
                    frame.progress(f"{name}, {tool}: {runs[tool][-1].seconds:.3f} s")
            missed += report(case, len(list(bench.files(case.files).iterdir())), runs)
    return missed if options.scale == 1 else []
