"""The model of GooseFS on loopback, and LanceDB, which holds Tencent's client for it."""

import contextlib
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import servers

CACHE = Path(__file__).resolve().parents[2] / ".cache"
MODULES = CACHE / "lancedb/node_modules"
JOB = Path(__file__).with_name("lancedb_goosefs_job.js")


@dataclass(frozen=True)
class Cluster:
    url: str  # Of the folder /bucket/, on the leader.
    leader: str  # As HOST:PORT.
    standby: str


@contextlib.contextmanager
def model_cluster(folder: Path, tidegate: Path, *arguments: str) -> Iterator[Cluster]:
    """`tidegate simulate --serve --dialect goosefs`, with any further arguments."""
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "model-store.log"
    command = [str(tidegate), "simulate", "--serve", "--dialect", "goosefs", *arguments]
    with servers.running(command, log, environment(folder)) as process:
        servers.wait_until(lambda: "FOLDER" in log.read_text(), process, log)
        started = re.match(r"(goosefs://\S+)\n.*leader first: (\S+),(\S+)", log.read_text(), re.S)
        if started is None:
            raise RuntimeError(f"the model store gave no addresses:\n{log.read_text()}")
        yield Cluster(*started.groups())
    if "Sanitizer" in log.read_text() or "runtime error" in log.read_text():
        raise RuntimeError(f"the model store failed:\n{log.read_text()}")


def environment(home: Path) -> dict[str, str]:
    """Leaves Tencent's client no address but that of the masters it is given."""
    settings = home / "goosefs-site.properties"
    settings.touch()  # Or it would look for the machine's own, which may name other masters.
    with servers.closed_port() as nowhere:
        return servers.client_environment(home, servers.Server(nowhere).endpoint) | {
            "GOOSEFS_CONFIG_FILE": str(settings),
            "GOOSEFS_METRICS_PUSHGATEWAY_ENABLED": "false",
            "GOOSEFS_USER_METRICS_COLLECTION_ENABLED": "false",
            "USER": "lance",
        }


def run_lancedb(home: Path, *steps: dict[str, Any]) -> list[Any]:
    """Runs the steps of lancedb_goosefs_job.js in one process, and gives the result of each."""
    node = shutil.which("node", path=CACHE / "node/bin") or servers.program("node")
    output = subprocess.check_output(
        [node, JOB],
        input=json.dumps(steps).encode(),
        env=environment(home) | {"NODE_PATH": str(MODULES)},
        cwd=home,
        timeout=120,
    )
    results: list[Any] = json.loads(output)
    return results
