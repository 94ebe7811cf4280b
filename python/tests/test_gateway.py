"""tidegate.gateway: its settings and errors, the clients that it serves, and when it ends."""

import hashlib
import http.server
import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import servers
import tidegate
from tests.e2e.conftest import ROOT

SECRET = "a-secret-of-the-store"


@pytest.fixture
def lake(tmp_path):
    return {"lake": tmp_path / "lake"}


def store_through(gateway, bucket="lake", **settings):
    names = ("aws_endpoint", "aws_access_key_id", "aws_secret_access_key")
    options = {name: gateway.storage_options[name] for name in names}
    return tidegate.open(f"s3://{bucket}", options, **settings)


def serves(endpoint):
    return servers.answers(f"{endpoint}/healthz")


def wait_for(condition):
    deadline = time.monotonic() + servers.START_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def children():
    return {child.pid for child in psutil.Process().children()}


def test_it_serves_a_mapped_bucket_until_the_block_ends(lake):
    before = dict(os.environ), children()
    with tidegate.gateway(buckets=lake) as gateway:
        store_through(gateway).put("key", b"data")
        with pytest.raises(tidegate.BucketNotFoundError):
            store_through(gateway, "other").put("key", b"data")
        assert repr(gateway) == f"<tidegate.Gateway {gateway.endpoint!r}>"
        with pytest.raises(TypeError, match="pass its storage_options"):
            pickle.dumps(gateway)
    assert (lake["lake"] / "key").read_bytes() == b"data"
    assert not serves(gateway.endpoint)
    assert (dict(os.environ), children()) == before
    gateway.close()


def test_settings_reach_the_store_and_stay_off_the_command_line(model_store, dead_endpoint):
    options = {"ENDPOINT": dead_endpoint, "aws_secret_access_key": SECRET, "profile": None}
    settings = {"endpoint": model_store.endpoint, "access_key_id": "id", "client_max_retries": 2}
    others = children()
    with tidegate.gateway(storage_options=options, **settings) as gateway:
        store_through(gateway, "bucket").put("key", b"data")
        [child] = children() - others
        for name in ("cmdline", "environ"):
            assert SECRET.encode() not in Path(f"/proc/{child}/{name}").read_bytes()
    assert tidegate.open("s3://bucket", endpoint=model_store.endpoint).get("key") == b"data"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"client_max_retrys": 1}, "client_max_retries"),
        ({"client_max_retries": "many"}, "client_max_retries"),
        ({"region": ["a"]}, "not a list"),
        ({"buckets": {"lake": "ftp://host/path"}}, "the bucket lake: .*ftp"),
        ({"buckets": {"a/b": "memory://a"}}, "a bucket's name has only"),
        ({"buckets": {"a=b": "memory://a"}}, "the name of a bucket"),
        ({"buckets": {"lake": ""}}, "NAME=URL"),
        ({"buckets": {}}, "buckets is empty"),
        ({"secret_access_key": f"{SECRET}\0--port\0001"}, "NUL"),
        ({"storage_options": {f"secret_access_key={SECRET}": ""}}, "the name of a setting"),
    ],
)
def test_a_bad_argument_raises_and_leaves_nothing(arguments, message, capfd):
    others = children()
    with pytest.raises(tidegate.InvalidArgumentError, match=message) as raised:
        tidegate.gateway(**arguments)
    assert SECRET not in str(raised.value)
    assert children() == others
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "cannot run .*No such file"),
        ("echo no libuv >&2", "no libuv"),
        ("exit 3", "status 3"),
    ],
)
def test_a_broken_installation_is_named(script, message, tmp_path, monkeypatch):
    command = tmp_path / "tidegate"
    if script:
        command.write_text(f"#!/bin/sh\n{script}\n")
        command.chmod(0o755)
    monkeypatch.setattr(tidegate._gateway, "_COMMAND", command)
    with pytest.raises(tidegate.Error, match=f"did not start: {message}"):
        tidegate.gateway()


@pytest.fixture
def contrary_variables(monkeypatch, tmp_path, dead_endpoint):
    """Each would lead a client past the gateway, or spoil its signature."""
    config = tmp_path / "config"
    keys = "aws_access_key_id=a\naws_secret_access_key=b\naws_session_token=c"
    config.write_text(f"[profile other]\nendpoint_url={dead_endpoint}\n{keys}\n")
    variables = {
        "AWS_CONFIG_FILE": str(config),
        "AWS_PROFILE": "other",
        "AWS_SESSION_TOKEN": "token",
        "AWS_ENDPOINT_URL": dead_endpoint,
        "AWS_ENDPOINT_URL_S3": dead_endpoint,
        "AWS_VIRTUAL_HOSTED_STYLE_REQUEST": "true",
        "AWS_S3_ADDRESSING_STYLE": "virtual",
        "AWS_ENDPOINT": dead_endpoint,
        "AWS_SKIP_SIGNATURE": "true",
        "HTTP_PROXY": dead_endpoint,
        "NO_PROXY": "elsewhere.invalid",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.mark.usefixtures("contrary_variables")
def test_storage_options_win_over_the_environment(run_python, tmp_path):
    printed = run_python("""
        import deltalake, os, polars, tidegate
        rows = polars.DataFrame({"id": [1, 2]})
        with tidegate.gateway({"lake": "lake"}) as gateway:
            options = {"storage_options": gateway.storage_options}
            rows.write_parquet("s3://lake/rows.parquet", **options)
            print(len(polars.read_parquet("s3://lake/rows.parquet", **options)))
            deltalake.write_deltalake("s3://lake/table", rows.to_arrow(), **options)
            rows.write_delta("s3://lake/table", mode="append", **options)
            print(deltalake.DeltaTable("s3://lake/table", **options).version())
            print(len(polars.read_delta("s3://lake/table", **options)))
        os.system("printenv AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY > keys")
    """)
    assert printed.split() == ["2", "1", "4"]
    assert {path.name for path in (tmp_path / "lake").iterdir()} == {"rows.parquet", "table"}
    assert (tmp_path / "keys").read_text().split() == [servers.ACCESS_KEY, servers.SECRET_KEY]


@pytest.mark.usefixtures("contrary_variables")
def test_lance_takes_the_storage_options_too(lake):
    node = shutil.which("node", path=ROOT / ".cache/node/bin") or shutil.which("node")
    modules = ROOT / ".cache/lancedb/node_modules"
    if not (node and modules.exists()):
        pytest.skip("needs LanceDB: run `scripts/setup test`")
    script = """
        require("@lancedb/lancedb")
          .connect("s3://lake/db", {storageOptions: JSON.parse(process.env.OPTIONS)})
          .then((db) => db.createTable("rows", [{id: 1}, {id: 2}]))
          .then((table) => table.query().toArray())
          .then((rows) => console.log(rows.length))
    """
    with tidegate.gateway(lake) as gateway:
        env = os.environ | {
            "NODE_PATH": str(modules),
            "OPTIONS": json.dumps(gateway.storage_options),
        }
        assert subprocess.check_output([node, "-e", script], env=env, timeout=120) == b"2\n"
    assert (lake["lake"] / "db/rows.lance").is_dir()


@pytest.mark.usefixtures("contrary_variables")
def test_the_environment_is_that_of_run(lake, build_dir):
    command = build_dir / "tidegate"
    listing = [command, "run", "--bucket", "a=memory://a", "--region", "eu-west-1", "env", "-0"]
    entries = subprocess.check_output(listing, env=os.environ, text=True).split("\0")[:-1]
    of_run = dict(entry.split("=", 1) for entry in entries)
    with tidegate.gateway(lake, region="eu-west-1") as gateway:
        ours = gateway.environment
        subprocess.run([command, "cp", "-", "s3://lake/key"], input=b"data", env=ours, check=True)
    assert (lake["lake"] / "key").read_bytes() == b"data"
    assert ours.keys() == of_run.keys()
    assert all("KEY" in name or "ENDPOINT" in name for name, _ in ours.items() - of_run.items())


def test_close_waits_for_a_request_under_way_however_often_it_is_called():
    arrived, release = threading.Event(), threading.Event()

    class Slow(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            etag = hashlib.md5(self.rfile.read(int(self.headers["Content-Length"]))).hexdigest()
            arrived.set()
            release.wait(servers.START_SECONDS)
            self.send_response(200)
            self.send_header("x-amz-request-id", "1")
            self.send_header("ETag", f'"{etag}"')
            self.send_header("Content-Length", "0")
            self.end_headers()

    with (
        http.server.HTTPServer(("127.0.0.1", 0), Slow) as upstream,
        tidegate.gateway(endpoint=servers.Server(upstream.server_port).endpoint) as gateway,
        ThreadPoolExecutor(4) as pool,
    ):
        upstream.timeout = servers.START_SECONDS
        pool.submit(upstream.handle_request)
        put = pool.submit(store_through(gateway, client_max_retries=0).put, "key", b"data")
        assert arrived.wait(servers.START_SECONDS)
        first = pool.submit(gateway.close)
        wait_for(lambda: not serves(gateway.endpoint))
        second = pool.submit(gateway.close)
        with pytest.raises(TimeoutError):
            second.result(0.5)
        assert not first.done()
        release.set()
        assert hashlib.md5(b"data").hexdigest() in put.result()
        assert (first.result(), second.result()) == (None, None)


def test_it_outlives_the_thread_that_started_it_and_its_object(lake):
    others = children()
    with ThreadPoolExecutor(1) as pool:
        store = pool.submit(lambda: store_through(tidegate.gateway(lake))).result()
    [child] = children() - others
    store.put("key", b"data")
    os.kill(child, signal.SIGTERM)
    wait_for(lambda: children() == others)


def test_its_death_is_logged(lake, caplog):
    others = children()
    with tidegate.gateway(lake):
        [child] = children() - others
        os.kill(child, signal.SIGKILL)
    assert caplog.messages == ["the gateway was ended by signal 9"]


def test_its_warnings_are_logged(caplog):
    tidegate.gateway(pacing="off", aimd_max_rate=5).close()
    assert [(record.kind, record.levelname) for record in caplog.records] == [
        ("warning", "WARNING")
    ]
    assert caplog.messages[0].endswith("max_rate has no effect with pacing=off")


@pytest.fixture
def start_python(tmp_path):
    """Runs a script that has a `gateway`, in a session of its own. Gives it and the endpoint."""
    started = []

    def start(script):
        opening = """
            import os, sys, tidegate
            gateway = tidegate.gateway({"lake": "lake"})
            def announce(): print(gateway.endpoint, flush=True)
        """
        code = textwrap.dedent(opening) + textwrap.dedent(script)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-W", "error::ResourceWarning", "-c", code]
        python = subprocess.Popen(command, cwd=tmp_path, text=True, start_new_session=True, **pipes)
        started.append(python)
        return python, python.stdout.readline().strip()

    yield start
    for python in started:
        with python:  # The end of stdin lets a forked child go.
            python.kill()


def test_ctrl_c_leaves_it_serving_until_the_block_ends(start_python):
    python, endpoint = start_python("""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with gateway:
            try:
                announce()
                sys.stdin.readline()
            except KeyboardInterrupt:
                print("interrupted", flush=True)
                sys.stdin.readline()
    """)
    os.killpg(python.pid, signal.SIGINT)  # As a terminal does.
    assert python.stdout.readline() == "interrupted\n"
    assert all(serves(endpoint) for _ in range(20))
    assert python.communicate("\n") == ("", "")
    assert not serves(endpoint)


FORK_A_CHILD_THAT_STAYS = """
    if os.fork() == 0:
        announce()
        sys.stdin.read()
        os._exit(0)
"""


def test_it_ends_with_a_killed_parent_whose_forked_child_lives_on(start_python):
    python, endpoint = start_python(FORK_A_CHILD_THAT_STAYS + "    os.wait()")
    assert serves(endpoint)
    python.kill()
    wait_for(lambda: not serves(endpoint))


def test_an_exit_stops_it_and_does_not_wait_for_a_forked_child(start_python):
    python, endpoint = start_python(FORK_A_CHILD_THAT_STAYS)
    assert python.wait(servers.STOP_SECONDS) == 0
    assert endpoint and not serves(endpoint)


def test_a_forked_child_can_use_it_and_does_not_stop_it(start_python, tmp_path):
    python, endpoint = start_python("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        with gateway:
            if os.fork() == 0:
                names = ("aws_endpoint", "aws_access_key_id", "aws_secret_access_key")
                options = {name: gateway.storage_options[name] for name in names}
                tidegate.open("s3://lake", options).put("key", b"data")
                tidegate.gateway({"own": "own"}).close()
                sys.exit()
            os.wait()
            announce()
            sys.stdin.readline()
    """)
    assert (tmp_path / "lake/key").read_bytes() == b"data"
    assert serves(endpoint)
    assert python.communicate("\n") == ("", "")
