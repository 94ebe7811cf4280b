"""What the gateway adds to the time of a download that nothing limits."""

import argparse
import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import frame
import servers
import static_store
from copying import SETS, Bench, check_download
from gateway_cases.common import limited_bucket
from limited_uploads import BUCKET
from timing import cost_of

SCRATCH_BYTES = 10 * frame.GIB
MOST_RATIO = 1.6


def cpu_seconds(gateway: servers.Gateway) -> float:
    fields = Path(f"/proc/{gateway.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def misses(ratios: Sequence[float]) -> list[str]:
    ratio = median(ratios)
    return [f"{ratio:.2f}× the direct time, over {MOST_RATIO}×"] if ratio > MOST_RATIO else []


@dataclass(frozen=True)
class Download:
    files: str  # One of copying.SETS.
    static: bool = False  # From nginx's static files, which cost next to nothing. It has no target.

    @contextlib.contextmanager
    def _store(self, bench: Bench, source: Path) -> Iterator[tuple[servers.Server, str]]:
        """Gives the server and the bucket that have the files."""
        if self.static:
            with static_store.serve(bench.folder / "nginx", source.parent) as static:
                yield static, self.files
            return
        with limited_bucket(bench.folder) as (store, front):
            cost_of(bench.copy("tidegate", BUCKET, source, upload=True), bench.environment(store))
            yield front, BUCKET

    def run(self, label: str, options: argparse.Namespace) -> list[str]:
        with frame.scratch_folder(SCRATCH_BYTES) as folder:
            bench, out = Bench(folder, options), folder / "out"
            source = bench.files(self.files)
            title = f"s5cmd, {len(os.listdir(source)):,} × {SETS[self.files][1] >> 10:,} KiB"
            with self._store(bench, source) as (store, bucket), bench.gateway(store) as gateway:

                def download(env: dict[str, str]) -> float:
                    seconds = cost_of(bench.copy("s5cmd", bucket, out, upload=False), env).seconds
                    check_download(source, out)
                    shutil.rmtree(out)
                    frame.progress(f"{label}: {seconds:.2f} s")
                    return seconds

                routes = [bench.environment(store), gateway.env]
                download(routes[0])  # In a virtual machine, memory costs more when first touched.
                pairs = [[download(env) for env in routes] for _ in range(options.repeat or 3)]
                cpu = cpu_seconds(gateway) / len(pairs)
        ratios = [through / direct for direct, through in pairs]
        row = ["nginx's static files" if self.static else "MinIO behind nginx"]
        row += [f"{median(times):.2f} s" for times in zip(*pairs, strict=True)]
        row += [f"{median(ratios):.2f}×", f"{min(ratios):.2f} to {max(ratios):.2f}", f"{cpu:.2f} s"]
        frame.print_table(
            [title, "Direct", "Through the gateway", "Ratio", "Range", "The gateway's CPU"], [row]
        )
        return misses(ratios) if options.scale == 1 and not self.static else []
