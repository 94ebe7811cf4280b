"""Writers that race to append to one Delta table, for tests and benchmarks.

An append is one file, and in a file of Parquet one row, whose `id` names the append.
"""

import contextlib
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
import urllib.parse
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import servers

DELTA_PEER = Path(__file__).with_name("delta_peer.py")
SECONDS_ALLOWED = 900  # For one process.
COMMIT_NAME = re.compile(r"_delta_log/(\d{20})\.json")

Log = Mapping[int, Sequence[Mapping[str, Any]]]  # The actions of each version.


@dataclass(frozen=True)
class Append:
    id: str
    seconds: float
    error: str = ""  # Empty if it was acknowledged.
    version: int | None = None  # deltalake does not tell.


@dataclass(frozen=True)
class Contents:
    log: Log
    rows: Sequence[str]
    data_files: Sequence[str]  # All that are stored, whether the log has them or not.


# Waits at the barrier once it is ready, and then makes the appends of these ids in turn.
Writer = Callable[[Sequence[str], threading.Barrier], list[Append]]


def lines(*actions: Mapping[str, Any]) -> str:
    return "".join(json.dumps(action, ensure_ascii=False) + "\n" for action in actions)


def new_table() -> str:
    column = {"name": "id", "type": "string", "nullable": True, "metadata": {}}
    metadata = {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": [column]}),
        "partitionColumns": [],
        "configuration": {},
    }
    protocol = {"minReaderVersion": 1, "minWriterVersion": 2}
    return lines({"protocol": protocol}, {"metaData": metadata})


def add(path: str, size: int = 1) -> dict[str, Any]:
    fields = {"partitionValues": {}, "size": size, "modificationTime": 1, "dataChange": True}
    return {"add": {"path": path, **fields}}


def parquet_row(append_id: str) -> bytes:
    import pyarrow
    import pyarrow.parquet

    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.table({"id": [append_id]}), sink)
    return bytes(sink.getvalue())


@dataclass(frozen=True)
class Table:
    """`env` is all of a client's environment, and leads it to the store."""

    tidegate: Path
    url: str
    env: Mapping[str, str]

    def _run(self, *arguments: str, data: bytes = b"") -> bytes:
        command = [str(self.tidegate), *arguments]
        done = subprocess.run(
            command, env=self.env, input=data, capture_output=True, timeout=SECONDS_ALLOWED
        )
        if done.returncode != 0:
            raise ChildProcessError(f"exit {done.returncode}: {done.stderr.decode().strip()}")
        return done.stdout

    def create(self) -> None:
        self._run("commit", self.url, "-", "-o", "conditional_put=trust", data=new_table().encode())

    def log(self) -> Log:
        with tempfile.TemporaryDirectory() as folder:
            self._run("cp", "-r", f"{self.url}/_delta_log", f"{folder}/_delta_log")
            return read_log(Path(folder))

    def tidegate_writer(self, content: Callable[[str], bytes], *flags: str) -> Writer:
        """Runs `tidegate cp` and then `tidegate commit` for each append."""

        def append(append_id: str, data: bytes) -> Append:
            name, start = f"{append_id}.parquet", time.monotonic()
            try:
                self._run("cp", "-", f"{self.url}/{name}", *flags, data=data)
                action = lines(add(name, len(data))).encode()
                version = int(self._run("commit", self.url, "-", *flags, data=action))
            except ChildProcessError as error:
                return Append(append_id, time.monotonic() - start, str(error))
            return Append(append_id, time.monotonic() - start, version=version)

        def write(ids: Sequence[str], barrier: threading.Barrier) -> list[Append]:
            files = {append_id: content(append_id) for append_id in ids}
            barrier.wait()
            return [append(append_id, data) for append_id, data in files.items()]

        return write

    @contextlib.contextmanager
    def _peer(self, *arguments: str) -> Iterator[subprocess.Popen[str]]:
        command = [sys.executable, str(DELTA_PEER), self.url, *arguments]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=self.env, stdin=pipe, stdout=pipe, text=True) as peer:
            try:
                yield peer
            finally:
                peer.kill()
        if peer.returncode != 0:
            raise ChildProcessError(f"{DELTA_PEER.name} exited with {peer.returncode}")

    def deltalake_writer(self, patient: bool) -> Writer:
        """One process for all of its appends. A patient one has its retry limits raised."""

        def write(ids: Sequence[str], barrier: threading.Barrier) -> list[Append]:
            with self._peer("append-patiently" if patient else "append", *ids) as peer:
                assert peer.stdout is not None
                peer.stdout.readline()
                barrier.wait()
                results = peer.communicate(timeout=SECONDS_ALLOWED)[0]
            return [Append(**json.loads(line)) for line in results.splitlines()]

        return write

    def rows_by_deltalake(self) -> list[str]:
        with self._peer("read") as peer:
            return peer.communicate(timeout=SECONDS_ALLOWED)[0].split()

    def maintain_by_deltalake(self) -> Any:
        """The rows after each of an append, an overwrite, a merge, an optimize and a vacuum."""
        with self._peer("maintain") as peer:
            output = peer.communicate(timeout=SECONDS_ALLOWED)[0]
        return json.loads(output)

    def contents(self) -> Contents:
        """From a copy on disk, since deltalake cannot reach every store."""
        with tempfile.TemporaryDirectory() as folder:
            self._run("cp", "-r", f"{self.url}/", f"{folder}/")
            return Contents(
                log=read_log(Path(folder)),
                rows=replace(self, url=folder).rows_by_deltalake(),
                data_files=sorted(path.name for path in Path(folder).glob("*.parquet")),
            )


def read_log(table: Path) -> Log:
    names = ((COMMIT_NAME.search(str(path)), path) for path in table.glob("_delta_log/*.json"))
    return {
        int(name[1]): [json.loads(line) for line in path.read_bytes().splitlines()]
        for name, path in names
        if name
    }


def race(writers: Sequence[Writer], appends_each: int) -> list[Append]:
    """All start together."""
    barrier = threading.Barrier(len(writers), timeout=SECONDS_ALLOWED)

    def run(number: int) -> list[Append]:
        try:
            return writers[number]([f"w{number}-{n}" for n in range(appends_each)], barrier)
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(len(writers)) as pool:
        return [append for appends in pool.map(run, range(len(writers))) for append in appends]


def added_files(log: Log) -> list[tuple[str, int]]:
    """The path and the version of every `add`."""
    return [(a["add"]["path"], version) for version in log for a in log[version] if "add" in a]


def audit(log: Log, appends: Sequence[Append]) -> list[str]:
    """What is wrong with the log, given what the writers were told."""
    added = added_files(log)
    times = Counter(path for path, _ in added)
    flaws = [f"version {n} is missing" for n in range(max(log, default=0) + 1) if n not in log]
    flaws += [f"{path} is added {count} times" for path, count in times.items() if count > 1]
    for append in appends:
        if append.version is not None and (f"{append.id}.parquet", append.version) not in added:
            flaws.append(f"{append.id} is not in version {append.version}")
    acknowledged = sum(not append.error for append in appends)
    if len(times) != acknowledged:
        flaws.append(f"{len(times)} files are added, but {acknowledged} were acknowledged")
    return flaws


def audit_rows(rows: Sequence[str], appends: Sequence[Append]) -> list[str]:
    """The rows that are not there once for each acknowledged append."""
    times, wanted = Counter(rows), Counter(append.id for append in appends if not append.error)
    return [
        f"row {row} is there {times[row]} times"
        for row in sorted(times | wanted)
        if times[row] != wanted[row]
    ]


def log_writes(requests: Sequence[servers.LoggedRequest]) -> list[servers.LoggedRequest]:
    """The tries at creating a version, on any provider."""
    writes = (request for request in requests if request.method in ("PUT", "POST"))
    return [write for write in writes if COMMIT_NAME.search(urllib.parse.unquote(write.target))]
