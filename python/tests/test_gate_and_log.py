"""The calls that call back: a gate's attempts, and a commit's conflict check."""

import asyncio
import json
import pickle
import threading
import time
import uuid

import pytest

import tidegate
from tidegate import Gate

NEW_TABLE = [
    {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}},
    {
        "metaData": {
            "id": "table",
            "format": {"provider": "parquet"},
            "schemaString": '{"type":"struct","fields":[]}',
            "partitionColumns": [],
            "configuration": {},
        }
    },
]


def add(path):
    file = {"path": path, "size": 1, "partitionValues": {}, "modificationTime": 1}
    return [{"add": file | {"dataChange": True}}]


@pytest.fixture
def gate():
    return Gate(uuid.uuid4().hex, client_retry_initial_backoff_ms=1, client_max_retries=2)


@pytest.fixture(params=["blocking", "async"])
def run(request, gate):
    def run_async(call, **options):
        async def attempt_once(attempt):
            return call(attempt)

        return asyncio.run(gate.run_async(attempt_once, **options))

    return gate.run if request.param == "blocking" else run_async


def test_a_gate_retries_on_the_callers_thread(gate, run):
    def call(attempt):
        assert threading.current_thread() is threading.main_thread()
        assert 0 < attempt.timeout <= 60
        if attempt.number < 3:
            raise [Gate.Throttled("busy"), Gate.Temporary("down")][attempt.number - 1]
        return "reply"

    assert run(call, timeout=60) == "reply"
    [limit] = [limit for limit in tidegate.metrics().limits if limit.gate == gate.name]
    assert (limit.attempts, limit.throttles, limit.errors, limit.in_flight) == (3, 1, 1, 0)
    assert limit.served == 1 and 0 < limit.latency_p50 <= limit.latency_p99


def failing(exception, attempts):
    def call(attempt):
        attempts.append(attempt.number)
        raise exception

    return call


def test_a_gate_gives_up(run):
    attempts = []
    with pytest.raises(ConnectionError, match="down") as raised:
        run(failing(Gate.Temporary("down"), attempts))
    assert attempts == [1, 2, 3] and raised.value.maybe_applied
    with pytest.raises(tidegate.ThrottledError) as raised:
        run(failing(Gate.Throttled("busy", retry_after=90.5), []), timeout=60)
    assert raised.value.retry_after == 90.5


@pytest.mark.parametrize("exception", [KeyError("mine"), TimeoutError("mine")])
def test_other_exceptions_pass_through_a_gate(run, exception):
    attempts = []
    with pytest.raises(type(exception)) as raised:
        run(failing(exception, attempts))
    assert raised.value is exception and attempts == [1]


def test_a_late_success_counts(gate):
    assert gate.run(lambda attempt: time.sleep(attempt.timeout + 0.05) or 7, timeout=0.5) == 7


def test_the_deadline_cancels_an_asynchronous_attempt(gate):
    with pytest.raises(tidegate.TimedOutError):
        asyncio.run(gate.run_async(lambda _: asyncio.sleep(600), timeout=0.1))


def test_run_refuses_a_coroutine(gate):
    with pytest.raises(TypeError, match="run_async"):
        gate.run(lambda _: asyncio.sleep(0))


def test_an_attempt_may_use_a_store_and_a_pickled_gate(gate, run, memory_url):
    store, copy = tidegate.open(memory_url), pickle.loads(pickle.dumps(gate))
    assert run(lambda _: copy.run(lambda _: store.put("a", b""))) == store.head("a").revision


@pytest.fixture
def log(tmp_path):
    log = tidegate.CommitLog(tmp_path)
    assert log.latest() == -1
    log.append(NEW_TABLE)
    return log


@pytest.fixture(params=["blocking", "async"])
def append(request, log):
    if request.param == "blocking":
        return log.append
    return lambda *arguments, **options: asyncio.run(log.append_async(*arguments, **options))


def test_appending_dicts_text_and_bytes(log, append):
    assert append(add("é")) == tidegate.AppendResult(1, already_committed=False)
    assert append(json.dumps(add("b")[0])).version == 2
    assert append(json.dumps(add("c")[0]).encode()).version == 3
    assert add("é")[0] in map(json.loads, log.read(1).splitlines())
    assert asyncio.run(log.latest_async()) == 3
    with pytest.raises(FileNotFoundError):
        log.read(4)
    with pytest.raises(ValueError, match="list of actions"):
        append(add("d")[0])


def test_commits_are_counted(log, tmp_path):
    log.append(add("a"))
    metrics = tidegate.metrics()
    [table] = [table for table in metrics.tables if table.table.endswith(f"{tmp_path}/")]
    assert (table.commits, table.appends, table.lost_races) == (2, 2, 0)
    assert f'tidegate_commit_versions_total{{table="{table.table}"}} 2' in metrics.prometheus_text


def test_an_id_commits_once(append):
    results = [append(add("a"), read_version=0, id="mine") for _ in range(2)]
    assert [(r.version, r.already_committed) for r in results] == [(1, False), (1, True)]


def test_the_check_sees_each_later_commit_and_may_use_the_log(log, append):
    append(add("a"))
    append(add("b"))
    seen = []

    def check(version, actions):
        assert actions.encode() == log.read(version)
        seen.append(version)

    assert append(add("c"), read_version=0, check=check).version == 3
    assert seen == [1, 2]
    with pytest.raises(tidegate.ConflictError, match="not after b") as raised:
        append(
            add("d"), read_version=0, check=lambda _, text: "not after b" if '"b"' in text else None
        )
    assert (raised.value.winning_version, log.latest()) == (2, 3)


@pytest.mark.parametrize(
    ("check", "kind"), [(lambda *_: 1 / 0, ZeroDivisionError), (lambda *_: False, TypeError)]
)
@pytest.mark.parametrize("timeout", [None, 60])
def test_a_broken_check_commits_nothing(log, append, check, kind, timeout):
    append(add("a"))
    with pytest.raises(kind):
        append(add("b"), read_version=0, check=check, timeout=timeout)
    assert append(add("c")).version == 2
    assert b'"b"' not in log.read(2)
