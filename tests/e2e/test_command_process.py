"""The command as a process: streams, signals and the terminal."""

import functools
import os
import re
import resource
import select
import signal

import pytest

from command_support import (
    MIB,
    json_lines,
    noise,
    on_terminal,
    only_line,
    read_tree,
    serve,
    wait_until,
    write_tree,
)


@pytest.fixture
def store(tidegate, start_model_store):
    return serve(tidegate, start_model_store)


def interrupt(process, number=signal.SIGINT):
    process.send_signal(number)
    assert process.wait(30) == 130
    # A clean-up that is cut short says more than this.
    assert process.stderr.read() == b"tidegate: interrupted\n"


@pytest.mark.parametrize("size", [0, 5, 20 * MIB])
def test_stdin_to_stdout_through_a_bucket(tidegate, store, size):
    tidegate.run("cp", "-", "s3://bucket/k", input=noise(size), text=False)
    for line in ("cat --json s3://bucket/k", "cp s3://bucket/k -", "cp s3://bucket/k /dev/stdout"):
        assert tidegate.run(*line.split(), text=False).stdout == noise(size)


def test_a_json_error_stays_out_of_the_data(tidegate, store):
    done = tidegate.run("cat", "--json", "s3://bucket/none", status=1)
    assert done.stdout == ""
    assert [one["error"]["code"] for one in json_lines(done.stderr)] == ["not_found"]


def test_devices_are_streams(tidegate, store, tmp_path):
    tidegate.run("cp", "/dev/null", "s3://bucket/empty")
    tidegate.run("cp", "/dev/stdin", "s3://bucket/k", input="new")
    assert store.contents() == {"empty": b"", "k": b"new"}
    write_tree(tmp_path, {"log": b"old "})
    with open(tmp_path / "log", "ab") as log:
        tidegate.run("cp", "s3://bucket/k", "/dev/stdout", stdout=log)
    assert read_tree(tmp_path) == {"log": b"old new"}


def test_a_kernel_file_is_read_whatever_size_it_states(tidegate):
    assert tidegate.run("cat", "/proc/self/comm").stdout == "tidegate\n"


@pytest.mark.parametrize("size", [0, 3 * MIB])
def test_a_fifo_is_a_stream(tidegate, store, tmp_path, size):
    store.write({"from": noise(size)})
    os.mkfifo(tmp_path / "fifo")
    with tidegate.start("cp", "s3://bucket/from", "fifo") as writer:
        tidegate.run("cp", "fifo", "s3://bucket/")
        assert writer.wait(30) == 0
    assert store.contents()["fifo"] == noise(size)
    assert (tmp_path / "fifo").is_fifo()


def test_a_read_error_on_stdin_publishes_nothing(tidegate, store, tmp_path):
    with open(tmp_path / "write-only", "wb") as unreadable:
        for options in ({"stdin": unreadable}, {"preexec_fn": lambda: os.close(0)}):
            done = tidegate.run("cp", "-", "s3://bucket/k", status=1, **options)
            assert "read stdin" in only_line(done.stderr)
    assert store.keys() == []


@pytest.mark.parametrize("verb", ["cat", "ls"])
def test_a_full_stdout_is_a_failure(tidegate, tmp_path, verb):
    write_tree(tmp_path, {"a": b"1"})
    with open("/dev/full", "wb") as full:
        assert "No space left" in only_line(tidegate.run(verb, "a", stdout=full, status=1).stderr)


def test_a_closed_stdout_is_quiet_and_cuts_no_copy_short(tidegate, tmp_path):
    files = {f"{n:0200}": b"1" for n in range(600)}
    write_tree(tmp_path / "in", files)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        for line in (f"cat in/{0:0200}", "ls in", "cp -r in out"):
            assert tidegate.run(*line.split(), stdout=closed).stderr == ""
    assert read_tree(tmp_path / "out") == files


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_stdin_is_silent_aborts_the_upload(tidegate, store, number):
    store.write({"k": b"old"})
    reader, writer = os.pipe()
    with tidegate.start("cp", "-", "s3://bucket/k", stdin=reader) as process:
        os.close(reader)
        with open(writer, "wb") as pipe:
            pipe.write(noise(20 * MIB))
            wait_until(store.open_uploads)
            interrupt(process, number)
    assert (store.open_uploads(), store.contents()) == (0, {"k": b"old"})


def test_an_interrupted_download_leaves_the_old_file(tidegate, start_model_store, tmp_path):
    store = serve(tidegate, start_model_store, "--fault", "op=get,skip=3,effect=hang")
    store.write({"k": noise(40 * MIB)})
    write_tree(tmp_path, {"k": b"old"})
    with tidegate.start("cp", "s3://bucket/k", "k") as process:
        wait_until(lambda: len(os.listdir(tmp_path)) > 1)
        interrupt(process)
    assert read_tree(tmp_path) == {"k": b"old"}


def test_a_killed_download_leaves_the_old_file(tidegate, start_model_store, tmp_path):
    store = serve(tidegate, start_model_store, "--fault", "op=get,skip=3,effect=hang")
    store.write({"k": noise(40 * MIB)})
    write_tree(tmp_path, {"k": b"old"})
    with tidegate.start("cp", "s3://bucket/k", "k") as process:
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob(".tidegate-*")))
        process.kill()
        assert process.wait(30) == -signal.SIGKILL
    assert (tmp_path / "k").read_bytes() == b"old"
    assert [one["url"] for one in json_lines(tidegate.run("ls", "--json", ".").stdout)] == ["./k"]


@pytest.mark.parametrize("size", [2 * MIB, 20 * MIB])
def test_a_download_that_does_not_fit_leaves_the_old_file(tidegate, store, tmp_path, size):
    store.write({"k": noise(size), "small": b"new"})
    write_tree(tmp_path, {"k": b"old"})
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (MIB, MIB))
    done = tidegate.run("cp", "-r", "s3://bucket", ".", status=1, preexec_fn=limit)
    assert "/k: cannot write the file" in only_line(done.stderr)
    assert read_tree(tmp_path) == {"k": b"old", "small": b"new"}


@pytest.mark.parametrize("line", ["cat large", "ls in"])
def test_an_interrupt_while_stdout_is_blocked(tidegate, tmp_path, line):
    write_tree(tmp_path, {f"in/{n:0200}": b"" for n in range(600)} | {"large": noise(3 * MIB)})
    reader, writer = os.pipe()
    with open(reader), open(writer), tidegate.start(*line.split(), stdout=writer) as process:
        wait_until(lambda: not select.select([], [writer], [], 0)[1])
        interrupt(process)


def test_an_interrupt_does_not_wait_for_a_silent_store(tidegate, start_model_store, tmp_path):
    store = serve(tidegate, start_model_store, "--fault", "op=upload_part+abort_upload,effect=hang")
    write_tree(tmp_path, {"large": noise(20 * MIB)})
    with tidegate.start("cp", "large", "s3://bucket/") as process:
        wait_until(store.open_uploads)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert b"upload may remain" in process.stderr.read()


@pytest.mark.parametrize("flags", [[], ["--no-clobber"]])
def test_an_interrupt_during_a_slow_start_warns(tidegate, start_model_store, tmp_path, flags):
    store = serve(
        tidegate, start_model_store, "--fault=op=begin_upload,effect=delay_reply,delay=5m"
    )
    write_tree(tmp_path, {"large": noise(9 * MIB)})
    with tidegate.start("cp", "large", "s3://bucket/", *flags) as process:
        wait_until(store.open_uploads)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert b"upload may remain" in process.stderr.read()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_server_stops_cleanly(tidegate, number):
    with tidegate.start("simulate", "--serve") as server:
        endpoint = server.stdout.readline().decode().strip()
        tidegate.run("ls", "s3://bucket", "--no-sign-request", "--endpoint-url", endpoint)
        port = endpoint.rpartition(":")[2]
        assert port in only_line(
            tidegate.run("simulate", "--serve", "--port", port, status=1).stderr
        )
        server.send_signal(number)
        assert server.wait(30) == 0
        assert f"--endpoint-url {endpoint}" in server.stderr.read().decode()


def test_the_progress_line_fits_and_leaves_other_lines_whole(tidegate, start_model_store, tmp_path):
    serve(tidegate, start_model_store, "--limit", "rate=40", "--fault", "key=050,status=403")
    write_tree(tmp_path / "in", {f"{n:03}": b"1" for n in range(80)})
    with on_terminal(tidegate, 50, "cp", "-r", "in", "s3://bucket") as pieces:
        written = b"".join(pieces).decode()
    statuses = re.findall(r"\r([^\r\n]+)\x1b\[K", written)
    assert any("/80 files" in status for status in statuses)
    assert max(map(len, statuses)) < 50
    *lines, heading, failure, summary, end = [
        line.rpartition("\r\x1b[K")[2] for line in written.split("\r\n")
    ]
    whole = r"copied in/(\d+) -> s3://bucket/\1|tidegate: put s3://bucket/050: [^\r]+"
    assert len(lines) == 80 and all(re.fullmatch(whole, line) for line in lines)
    assert heading == "What failed:" and failure.startswith("  put s3://bucket/050: ")
    assert re.fullmatch(r"Copied 79 files.*; 1 failed\.", summary) and end == ""
