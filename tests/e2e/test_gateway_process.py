"""`tidegate run` and `tidegate serve` as processes, and what callers in a queue can count on."""

import json
import os
import pty
import signal
import socket
import ssl
import subprocess
import sys
import urllib.request

import pytest

import servers
from conftest import Command

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
KEYS = {"TIDEGATE_GATEWAY_KEY_ID": "caller", "TIDEGATE_GATEWAY_SECRET": "a-secret-of-callers"}


def python(script):
    return [sys.executable, "-c", script]


def metric(gateway, name):
    """The sum of the series that start so."""
    lines = DIRECT.open(f"{gateway.endpoint}/metrics").read().decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"tidegate_{name}"))


def wait_for(gateway, holds):
    servers.wait_until(holds, gateway.process, gateway.log)


def caller_of(tidegate, gateway):
    return Command(tidegate.path, tidegate.home, tidegate.cwd, gateway.env)


def test_run_gives_the_command_a_store_and_its_own_streams(tidegate, model_store):
    script = '"$0" cp --quiet - s3://bucket/k && "$0" cat s3://bucket/k; exit 7'
    options = {"endpoint": model_store.endpoint, "input": "data", "status": 7}
    done = tidegate.run(
        "run", "--stats", "--json", "--", "sh", "-c", script, tidegate.path, **options
    )
    assert done.stdout == "data"
    sent = {limit["class"]: limit["attempts"] for limit in json.loads(done.stderr)["limits"]}
    assert sent["write"] == 1
    assert tidegate.run("cat", "s3://bucket/k", endpoint=model_store.endpoint).stdout == "data"


def test_run_replaces_the_stores_keys_and_leaves_other_services_their_endpoints(
    tidegate, dead_endpoint
):
    def seen(env):
        lines = tidegate.run("run", "--endpoint-url", dead_endpoint, "env", env=env).stdout
        return dict(line.split("=", 1) for line in lines.splitlines())

    first = seen({"AWS_SESSION_TOKEN": "token", "AWS_ENDPOINT_URL": None, "MINE": "kept"})
    assert not {"AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL"} & set(first)
    assert servers.SECRET_KEY not in first.values() and first["MINE"] == "kept"
    second = seen({})
    assert second["AWS_ENDPOINT_URL"] == second["AWS_ENDPOINT_URL_S3"] != dead_endpoint
    assert second["AWS_SECRET_ACCESS_KEY"] != first["AWS_SECRET_ACCESS_KEY"]


def test_run_hides_the_secrets_of_a_provider_that_it_serves_and_no_others(tidegate):
    env = {"AZURE_STORAGE_ACCOUNT": "acct", "AZURE_STORAGE_KEY": "aHVzaA==", "HF_TOKEN": "kept"}
    env["TIDEGATE_AWS_SESSION_TOKEN"] = "hush"
    seen = tidegate.run("run", "--bucket", "lake=az://lake", "env", env=env).stdout
    assert "aHVzaA" not in seen and "hush" not in seen and "HF_TOKEN=kept" in seen


def test_the_words_after_the_command_are_its_own(tidegate):
    words = ["--json", "--", "-o", "++", "--x=", "run"]
    done = tidegate.run("--region", "run", "run", "-o", "timeout=5s", "printf", "%s ", *words)
    assert done.stdout.split() == words


@pytest.mark.parametrize(
    ("words", "status", "phrase"),
    [
        (["run"], 2, "too few"),
        (["run", "no-such-program"], 127, "cannot run no-such-program"),
        (["run", "/dev/null"], 126, "Permission denied"),
        (["run", "--bucket", "gs://b", "true"], 2, "NAME=URL"),
        (["run", "--bucket", "a/b=memory://m", "true"], 2, "a bucket's name"),
        (["run", "--bucket", "a=x", "--bucket", "a=y", "true"], 2, "twice"),
        (["run", "--bucket", "a=ftp://b", "true"], 2, "the bucket a"),
        (["run", "--bucket", "a=/etc/passwd", "true"], 2, "not a folder"),
        (["run", "-o", "part_size=big", "true"], 2, "part_size"),
        (["serve", "--address", "192.0.2.1"], 2, "--tls-cert"),
        (["serve", "--tls-cert", "c.pem"], 2, "go together"),
        (["serve", "--tls-cert", "c.pem", "--tls-key", "k.pem"], 2, "c.pem"),
        (["serve", "--port", "99999"], 2, "--port"),
    ],
)
def test_a_mistake_is_named_and_nothing_runs(tidegate, words, status, phrase):
    done = tidegate.run(*words, status=status)
    assert phrase in done.stderr and done.stdout == ""


def test_run_passes_on_signals_and_ends_as_its_command_does(tidegate):
    script = """
import os, signal, time
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"got it\\n"))
print("ready", flush=True)
time.sleep(60)"""
    with tidegate.start("run", *python(script)) as run:
        assert run.stdout.readline() == b"ready\n"
        run.send_signal(signal.SIGUSR1)
        assert run.stdout.readline() == b"got it\n"
        run.terminate()
        assert run.wait(30) == -signal.SIGTERM
    with tidegate.start("run", *python(script)) as run:
        run.stdout.readline()
        run.kill()
        assert run.communicate(timeout=30)[0] == b""


def test_the_command_starts_with_the_signals_and_limits_of_run(tidegate):
    # The last eight digits are the standard signals. glibc takes the next one for its threads.
    show = "grep -E 'SigIgn|SigBlk' /proc/self/status | cut -c 17-; ulimit -Sn; ls /proc/self/fd"
    start = ["sh", "-c", 'trap "" INT; ulimit -Sn 512; exec "$@"', "sh"]
    alone, run = (
        subprocess.check_output([*start, *words, "sh", "-c", show], env=tidegate.env)
        for words in ([], [tidegate.path, "run"])
    )
    assert run == alone


def test_ctrl_c_reaches_the_command_once_and_it_can_still_write(tidegate, tmp_path):
    script = f"""
import os, signal, subprocess
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
print("ready", os.tcgetpgrp(0) == os.getpgrp(), flush=True)
signal.sigwait([signal.SIGINT])
subprocess.run(["{tidegate.path}", "cp", "-", "s3://lake/k"], input=b"saved", check=True)
raise SystemExit(len(signal.sigpending()))"""
    ours, theirs = pty.openpty()
    command = [
        "setsid",
        "--ctty",
        tidegate.path,
        "run",
        "--bucket",
        f"lake={tmp_path}",
        *python(script),
    ]
    with (
        open(ours, "r+b", 0) as terminal,
        subprocess.Popen(command, env=tidegate.env, stdin=theirs, stdout=theirs) as run,
    ):
        os.close(theirs)
        assert terminal.readline().strip() == b"ready True"
        terminal.write(b"\x03")
        assert run.wait(30) == 0
    assert (tmp_path / "k").read_text() == "saved"


@pytest.mark.parametrize("keys", [{}, KEYS])
def test_serve_prints_lines_that_point_a_shell_at_it(tidegate, tmp_path, keys):
    with tidegate.start("serve", "--bucket", "lake=lake", env=keys) as serve:
        advice = serve.stderr.readline().decode()
        lines = os.read(serve.stdout.fileno(), 4096).decode()
        assert "Serving" in advice and KEYS["TIDEGATE_GATEWAY_SECRET"] not in lines
        script = f"{lines}\necho data | '{tidegate.path}' cp - s3://lake/k"
        subprocess.run(["sh", "-c", script], env=tidegate.env | keys, check=True)
        serve.terminate()
        assert serve.wait(30) == 0
    assert (tmp_path / "lake/k").read_text() == "data\n"


def test_serve_refuses_a_port_in_use_and_a_store_that_is_itself(tidegate, model_store):
    assert "cannot listen" in tidegate.run("serve", "--port", model_store.port, status=1).stderr
    own = servers.Server(servers.free_port())
    done = tidegate.run("serve", "--port", own.port, endpoint=own.endpoint, status=2)
    assert "the gateway's own" in done.stderr


def test_serve_over_tls(tidegate, start_gateway, model_store, certificates, tmp_path):
    files = ["--tls-cert", certificates.certificate, "--tls-key", certificates.key]
    gateway = start_gateway(model_store, *files)
    caller = caller_of(tidegate, gateway)
    trust = ["-o", f"ca_bundle={certificates.authority}"]
    data = os.urandom(9 << 20)
    caller.run("cp", "-", "s3://bucket/k", *trust, input=data, text=False)
    assert caller.run("cat", "s3://bucket/k", *trust, text=False).stdout == data
    context = ssl.create_default_context(cafile=certificates.authority)
    secure = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    )
    assert secure.open(f"{gateway.endpoint}/healthz").status == 200


def test_sigterm_lets_a_request_under_way_end(tidegate, start_gateway, start_model_store, tmp_path):
    store = start_model_store("--fault", "op=put,effect=delay_reply,delay=1500ms")
    gateway = start_gateway(store)
    (tmp_path / "k").write_text("data")
    with caller_of(tidegate, gateway).start(
        "cp", "k", "s3://bucket/k", "-o", "client_max_retries=0"
    ) as put:
        wait_for(gateway, lambda: metric(gateway, "in_flight") == 1)
        with socket.create_connection(("127.0.0.1", gateway.port)):
            gateway.process.terminate()
            wait_for(gateway, lambda: not servers.listens(gateway.port))
            assert put.wait(30) == 0 and gateway.process.wait(30) == 0


def test_a_request_whose_caller_hangs_up_is_never_sent(
    tidegate, start_gateway, model_store, tmp_path
):
    gateway = start_gateway(model_store, "-o", "aimd_max_rate=0.02")
    caller = caller_of(tidegate, gateway)
    (tmp_path / "k").write_text("data")
    caller.run("cp", "k", "s3://bucket/first")
    with caller.start("cp", "k", "s3://bucket/second"):
        wait_for(gateway, lambda: metric(gateway, "queued") == 1)
    dropped = 'gateway_replies_total{operation="PutObject",status="499"}'
    wait_for(gateway, lambda: metric(gateway, dropped) == 1)
    assert metric(gateway, "queued") == 0
    assert "second" not in tidegate.run("ls", "s3://bucket", endpoint=model_store.endpoint).stdout


def test_a_process_with_one_request_does_not_wait_for_anothers_many(
    tidegate, start_gateway, model_store, tmp_path
):
    gateway = start_gateway(model_store, "-o", "aimd_max_rate=4")
    caller = caller_of(tidegate, gateway)
    (tmp_path / "many").mkdir()
    for number in range(200):
        (tmp_path / f"many/{number}").write_text("data")
    with caller.start("cp", "-r", "many", "s3://bucket/many", "-o", "aimd_initial_rate=10000"):
        wait_for(gateway, lambda: sum(metric(gateway, n) for n in ("queued", "attempts")) >= 200)
        sent = metric(gateway, "attempts")
        wait_for(gateway, lambda: metric(gateway, "attempts") >= sent + 3)
        caller.run("cp", "many/0", "s3://bucket/one", "-o", "timeout=20s")
        assert metric(gateway, "queued") > 100


def test_idle_connections_make_room_for_a_caller(tidegate, tmp_path):
    (tmp_path / "k").write_text("data")
    script = f"""
import os, socket, subprocess
port = int(os.environ["AWS_ENDPOINT"].rpartition(":")[2])
idle = [socket.create_connection(("127.0.0.1", port)) for _ in range(100)]
for connection in idle[::2]:
    connection.send(b"GET /lake/k HT")
subprocess.run(["{tidegate.path}", "cat", "s3://lake/k", "-o", "timeout=15s"], check=True)"""
    command = ["sh", "-c", 'ulimit -n 120; exec "$@"', "sh", tidegate.path, "run"]
    command += ["--bucket", f"lake={tmp_path}", *python(script)]
    assert subprocess.check_output(command, env=tidegate.env, timeout=60) == b"data"
