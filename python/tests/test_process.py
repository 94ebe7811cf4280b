"""Threads, asyncio, signals, logging, pickles and the exit."""

import asyncio
import contextlib
import logging
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import servers
import tidegate
from watching import in_flight, limits_of, open_uploads, wait_until

# The start of a script whose argument is an endpoint. Every request for the key "hang" hangs.
PRELUDE = """
import asyncio, sys, threading, time, tidegate
sizes = {"part_size": "5MiB", "max_buffer_bytes": "16MiB"}
store = tidegate.open("s3://bucket", sizes, endpoint=sys.argv[1])
log = tidegate.CommitLog("s3://bucket/hang", endpoint=sys.argv[1])
ADD = [{"add": dict(path="a", size=1, partitionValues={}, modificationTime=1, dataChange=True)}]
def busy(attempt): raise tidegate.Gate.Throttled(retry_after=100)
def write_for_ever():
    with store.open_writer("hang") as writer:
        while True: writer.write(bytes(1 << 20))
def in_background(call): threading.Thread(target=call, daemon=True).start()
def wait_for_a_request():
    while not any(limit.attempts for limit in tidegate.metrics().limits): time.sleep(0.01)
"""
ENDLESS_CALLS = [
    "store.get('hang')",
    "write_for_ever()",
    "log.append(ADD)",
    "tidegate.Gate('gate').run(busy)",
    "asyncio.run(store.get_async('hang'))",
]


@pytest.fixture
def server(start_model_store):
    return start_model_store("--fault", "key=hang,effect=hang")


@pytest.mark.parametrize("call", ENDLESS_CALLS)
def test_a_call_lets_other_threads_run_and_ends_on_ctrl_c(server, call):
    script = f"""{PRELUDE}
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
in_background(lambda: (wait_for_a_request(), print("another thread ran", flush=True)))
try:
    {call}
except KeyboardInterrupt:
    print("interrupted", flush=True)
while any(limit.in_flight and limit.request_class == "read" for limit in tidegate.metrics().limits):
    time.sleep(0.01)
store.put("after", b"")
"""
    command = [sys.executable, "-c", script, server.endpoint]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "another thread ran\n"
            process.send_signal(signal.SIGINT)
            # Left alone, each call would take 30 s or more.
            assert process.communicate(timeout=20)[0] == "interrupted\n"
            assert process.returncode == 0
        finally:
            process.kill()


def test_no_wait_holds_the_gil(server):
    """With no switch of threads by time, the other thread runs only if the GIL is released."""
    store = tidegate.open("s3://bucket", endpoint=server.endpoint)
    ticks, stop = [], threading.Event()

    def tick():
        while not stop.wait(0.001):
            ticks.append(None)

    def busy(attempt):
        raise tidegate.Gate.Throttled(retry_after=0.05)

    calls = [
        lambda: store.get("hang", timeout=0.3),
        lambda: tidegate.Gate("gil").run(busy, timeout=0.3),
    ]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        threading.Thread(target=tick).start()
        for call in calls:
            ticks.clear()
            with pytest.raises(tidegate.Error):
                call()
            assert ticks
    finally:
        stop.set()
        sys.setswitchinterval(interval)


EXITS = {
    "calls in daemon threads": "".join(f"in_background(lambda: {call})\n" for call in ENDLESS_CALLS)
    + "wait_for_a_request()",
    "busy daemon threads": """
        def churn():
            while True:
                store.put("a", bytes(2 << 20))
                tidegate.open("memory://a").put("a", store.get("a"))
        for _ in range(4): in_background(churn)
        while store.list_page().objects == []: time.sleep(0.01)
    """,
    "a loop that was left with a call": """
        loop = asyncio.new_event_loop()
        task = loop.create_task(store.get_async("hang"))
        task._log_destroy_pending = False
        loop.run_until_complete(asyncio.sleep(0.05))
    """,
    "a check that never answers": """
        log, asked = tidegate.CommitLog("memory://table"), threading.Event()
        for version in "01":
            tidegate.open(log.url).put(f"_delta_log/{version:0>20}.json", b'{"commitInfo":{}}')
        check = lambda *_: (asked.set(), time.sleep(600))
        in_background(lambda: log.append(ADD, read_version=0, check=check))
        assert asked.wait(30)
    """,
    "events on their way to a handler": """
        import logging
        logging.basicConfig(level="DEBUG", stream=sys.stdout)
        def fail(attempt): raise tidegate.Gate.Temporary("down")
        quickly = {"client_retry_initial_backoff_ms": 1, "client_retry_max_backoff_ms": 1}
        gate = tidegate.Gate("gate", quickly, client_max_retries=100_000, pacing="off")
        for _ in range(8): in_background(lambda: gate.run(fail))
        time.sleep(0.1)
    """,
}


@pytest.mark.parametrize("case", EXITS)
def test_exit_neither_hangs_nor_crashes(server, run_python, case):
    script = f"{PRELUDE}\n{textwrap.dedent(EXITS[case])}\nprint('the end')"
    assert "the end" in run_python(script, server.endpoint)


def test_exit_aborts_an_open_writer_and_allows_calls_to_the_last(server, run_python):
    script = f"""
import atexit, logging, sys
logging.basicConfig(stream=sys.stdout)
atexit.register(lambda: store.put("from atexit", b""))
{PRELUDE}
import urllib.request
class Last:
    def __del__(self, put=store.put): put("from a finaliser", b"")
last = Last()
writer = store.open_writer("unfinished")
writer.write(bytes(6 << 20))
while b"<Upload>" not in urllib.request.urlopen(sys.argv[1] + "/bucket?uploads").read():
    time.sleep(0.01)
"""
    run_python(script, server.endpoint)
    store = tidegate.open("s3://bucket", endpoint=server.endpoint)
    assert [info.key for info in store.list()] == ["from a finaliser", "from atexit"]
    assert open_uploads(server) == 0


def test_exit_during_tls_requests_after_python_has_started_openssl(
    model_store, nginx, certificates, run_python
):
    script = """
        import ssl, sys, threading, tidegate
        ssl.create_default_context()
        store = tidegate.open("s3://bucket", endpoint=sys.argv[1], ca_bundle=sys.argv[2])
        def churn():
            while True: store.put("a", bytes(1 << 20))
        for _ in range(8): threading.Thread(target=churn, daemon=True).start()
        print(len(store.put("b", b"")) > 0)
    """
    front = nginx(model_store, tls=certificates)
    assert run_python(script, front.endpoint, certificates.authority) == "True\n"


def test_cancelling_a_task_cancels_its_call(server):
    async def cancel():
        task = asyncio.create_task(
            tidegate.open("s3://bucket", endpoint=server.endpoint).get_async("hang")
        )
        await asyncio.to_thread(wait_until, lambda: in_flight(server) == 1)
        task.cancel()
        await asyncio.wait([task])
        return task

    assert asyncio.run(cancel()).cancelled()
    wait_until(lambda: in_flight(server) == 0)
    assert sum(limit.errors for limit in limits_of(server)) == 0


def test_many_calls_at_once_in_the_loops_of_many_threads(memory_url):
    store = tidegate.open(memory_url)

    async def round_trip(keys):
        await asyncio.gather(*(store.put_async(key, key.encode()) for key in keys))
        return [data.decode() for data in await asyncio.gather(*map(store.get_async, keys))]

    batches = [[f"{thread}/{number}" for number in range(500)] for thread in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda keys: asyncio.run(round_trip(keys)), batches)) == batches


def test_a_closed_loop_leaves_no_descriptor(memory_url):
    def wake_up_descriptors():
        links = []
        for number in os.listdir("/proc/self/fd"):
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(f"/proc/self/fd/{number}"))
        return links.count("anon_inode:[eventfd]")

    store = tidegate.open(memory_url)
    before = wake_up_descriptors()
    for _ in range(20):
        asyncio.run(store.put_async("a", b""))
    wait_until(lambda: wake_up_descriptors() <= before)


def test_stores_share_their_limits_and_events_go_to_logging(start_model_store, caplog):
    server = start_model_store("--fault", "op=put,times=1,status=503,code=SlowDown")
    caplog.set_level(logging.DEBUG, "tidegate")
    first = tidegate.open("s3://bucket/a", endpoint=server.endpoint)
    second = tidegate.open("s3://bucket/b", endpoint=server.endpoint, timeout=60)
    for store in (first, second, pickle.loads(pickle.dumps(first))):
        store.put("key", b"")
    [limit] = limits_of(server)
    assert (limit.request_class, limit.attempts, limit.retries, limit.throttles) == (
        "write",
        4,
        1,
        1,
    )
    assert limit.endpoint in tidegate.metrics().prometheus_text

    wait_until(lambda: any(record.kind == "retry" for record in caplog.records))
    [retry] = [record for record in caplog.records if record.kind == "retry"]
    assert (retry.levelname, retry.error.provider_code) == ("DEBUG", "SlowDown")
    tidegate.open("s3://bucket", aimd_window_ms=5)
    wait_until(lambda: any(record.levelname == "WARNING" for record in caplog.records))
    assert "aimd_window_ms" in caplog.text


def test_a_pickle_has_the_settings_but_no_resolved_credentials(model_store):
    store = tidegate.open("s3://bucket/prefix", endpoint=model_store.endpoint)
    store.put("a", b"1")
    pickled = pickle.dumps(store.get)
    assert servers.SECRET_KEY.encode() not in pickled and servers.ACCESS_KEY.encode() not in pickled
    assert pickle.loads(pickled)("a") == b"1"


def test_a_relative_path_stays_where_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store, log = tidegate.open("folder"), tidegate.CommitLog("folder")
    monkeypatch.chdir("/")
    store, log = pickle.loads(pickle.dumps((store, log)))
    store.put("a", b"1")
    assert (tmp_path / "folder/a").read_bytes() == b"1"
    assert store.url == log.url == f"{tmp_path}/folder"


def test_no_secret_in_a_repr_or_an_error(model_store):
    keys = {"access_key_id": "id", "secret_access_key": "hush", "endpoint": model_store.endpoint}
    store = tidegate.open("s3://bucket", keys)
    store.put("a", b"")
    things = [store, tidegate.CommitLog("s3://bucket", keys), tidegate.metrics()]
    things += [store.open_reader("a"), store.open_writer("a")]
    for wrong in (b"hush", ["hush"]):
        with pytest.raises(ValueError, match="secret_access_key") as raised:
            tidegate.open("s3://bucket", secret_access_key=wrong)
        things.append(raised.value)
    assert "hush" not in repr(things) and "s3://bucket" in repr(store)
