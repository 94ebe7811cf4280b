"""A job that cannot succeed ends, and one that was killed is cleaned up after."""

import os
import signal
import subprocess

import pytest

from command_support import only_line, read_tree, serve, wait_until, write_tree


@pytest.mark.parametrize(
    "line", ["cp -r in s3://bucket", "sync in s3://bucket", "mv -r in s3://bucket"]
)
def test_a_store_that_refuses_every_write_ends_the_job(tidegate, start_model_store, tmp_path, line):
    serve(tidegate, start_model_store, "--limit", "class=write,rate=0")
    write_tree(tmp_path / "in", {str(number): b"1" for number in range(2000)})
    done = tidegate.run(*line.split(), "-o", "client_retry_timeout=0.5", status=1)
    assert "none succeeded for 500 ms" in only_line(done.stderr)
    assert len(os.listdir(tmp_path / "in")) == 2000


def test_a_few_keys_that_are_always_refused_do_not_end_it(tidegate, start_model_store, tmp_path):
    store = serve(tidegate, start_model_store, "--fault", "op=put,key=bad,status=500")
    write_tree(tmp_path / "in", {f"{kind}{n}": b"1" for kind in ("bad", "good") for n in range(6)})
    done = tidegate.run("cp", "-r", "in", "s3://bucket", "-o", "client_retry_timeout=1", status=1)
    assert all(f"s3://bucket/bad{n}:" in done.stderr for n in range(6))
    assert store.keys() == [f"good{n}" for n in range(6)]


def test_sync_removes_the_temporary_files_of_a_dead_run_alone(tidegate, tmp_path):
    write_tree(tmp_path / "in", {"a": b"1"})

    def writing(name):
        return tidegate.start("cp", "-", f"out/{name}/file", stdin=subprocess.PIPE)

    def files_in(name):
        return list((tmp_path / "out" / name).glob("*"))

    with writing("dead") as dead, writing("live") as live:
        for process in (dead, live):
            process.stdin.write(bytes(20 << 20))
            process.stdin.flush()
        wait_until(lambda: files_in("dead") and files_in("live"))
        dead.send_signal(signal.SIGKILL)
        dead.wait(30)
        tidegate.run("sync", "in", "out")
        assert (len(files_in("dead")), len(files_in("live"))) == (0, 1)
        live.stdin.close()
        assert live.wait(30) == 0
    assert read_tree(tmp_path / "out") == {"a": b"1", "live/file": bytes(20 << 20)}
