"""Ctrl-C in fsspec and tidegate.delta, and a commit whose outcome is unknown."""

import contextlib
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pyarrow as pa
import pytest

import tidegate
from tidegate import delta
from watching import limits_of, wait_until

URL = "s3://bucket/table"
ROWS = pa.table({"id": [1]})
SECOND_COMMIT = f"op=put,key={1:020}"
# Nothing but the interrupt ends a request that hangs.
PATIENT = {"stall_timeout": 3600, "client_retry_timeout": 3600, "commit_timeout": 3600}


def in_flight(server, request_class):
    return sum(one.in_flight for one in limits_of(server) if one.request_class == request_class)


@contextlib.contextmanager
def ends_on_ctrl_c(when):
    """Sends this process SIGINT once `when()` holds."""

    def interrupt():
        try:
            wait_until(when)
        finally:
            os.kill(os.getpid(), signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
            interrupted = pool.submit(interrupt)
            yield
        interrupted.result()
    finally:
        signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize(
    ("request_class", "requests", "call"),
    [
        ("read", 1, lambda fs: fs.cat_file("s3/bucket/hang")),
        ("read", 1, lambda fs: fs.open("s3/bucket/hang")),
        ("read", 2, lambda fs: fs.cat_ranges(["s3/bucket/hang"] * 2, [0, 5], [1, 6])),
        ("list", 1, lambda fs: fs.ls("s3/bucket/hang")),
        ("write", 2, lambda fs: fs.pipe({"s3/bucket/hang1": b"", "s3/bucket/hang2": b""})),
        ("write", 1, lambda fs: fs.write_text("s3/bucket/hang", "text")),
    ],
    ids=["cat_file", "open", "cat_ranges", "ls", "pipe", "close"],
)
def test_ctrl_c_ends_an_fsspec_call_and_its_requests(
    start_model_store, request_class, requests, call
):
    server = start_model_store("--fault", "key=hang,effect=hang")
    tidegate.register()
    fs = fsspec.filesystem("tidegate", endpoint=server.endpoint, **PATIENT)
    with ends_on_ctrl_c(lambda: in_flight(server, request_class) == requests):
        call(fs)
    wait_until(lambda: in_flight(server, request_class) == 0)
    fs.pipe("s3/bucket/after", b"1")
    assert fs.cat("s3/bucket/after") == b"1"


class Table:
    """URL with no rows, on a model store with one fault."""

    def __init__(self, start_model_store, fault, **settings):
        self.server = start_model_store("--fault", fault)
        self.options = {"endpoint": self.server.endpoint, "conditional_put": "trust", **settings}
        self.log = tidegate.CommitLog(URL, self.options)
        delta.append(URL, ROWS.schema.empty_table(), storage_options=self.options)

    def append(self):
        return delta.append(URL, ROWS, txn=("job", 1), storage_options=self.options)

    def writes(self):
        return sum(one.attempts for one in limits_of(self.server) if one.request_class == "write")

    def stored(self):
        return [info.key for info in tidegate.open(URL, self.options).list("part-")]

    def committed(self):
        lines = b"".join(map(self.log.read, range(self.log.latest() + 1))).splitlines()
        return [action["add"]["path"] for action in map(json.loads, lines) if "add" in action]


def test_ctrl_c_ends_an_append_that_is_writing_its_files(start_model_store):
    table = Table(start_model_store, "op=put,key=part-,times=1,effect=hang", **PATIENT)
    with ends_on_ctrl_c(lambda: table.writes() == 2):
        table.append()
    wait_until(lambda: in_flight(table.server, "write") == 0)
    assert table.log.latest() == 0


def test_ctrl_c_during_a_commit_keeps_the_files_that_it_names(start_model_store):
    table = Table(start_model_store, f"{SECOND_COMMIT},effect=delay_reply,delay=60m", **PATIENT)
    with ends_on_ctrl_c(lambda: table.log.latest() == 1):
        table.append()
    assert len(table.stored()) == 1
    assert table.append() == 1
    assert table.committed() == table.stored()


@pytest.mark.parametrize("effect", ["lose_request", "apply_late,delay=500ms"])
def test_a_doubtful_commit_keeps_its_files_and_can_be_repeated(start_model_store, effect):
    fault = f"{SECOND_COMMIT},times=1,effect={effect}"
    table = Table(start_model_store, fault, client_max_retries=0)
    files = [delta.write(URL, ROWS, storage_options=table.options) for _ in range(2)]

    def commit():
        return delta.commit(URL, files, txn=("job", 1), storage_options=table.options)

    with pytest.raises(tidegate.OutcomeUnknownError, match="files are kept"):
        commit()
    assert len(table.stored()) == 2
    if effect != "lose_request":
        wait_until(lambda: table.log.latest() == 1)
    assert commit() == 1
    assert sorted(table.committed()) == table.stored()
