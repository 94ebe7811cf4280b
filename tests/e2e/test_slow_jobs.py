"""The progress log, `--report` and `--deadline`."""

import os
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from command_support import json_lines, read_tree, serve, write_tree

OFTEN = ("--progress-every", "50ms")
SOON = ("--deadline", "300ms")
OVERDUE = "stopped at the deadline of 300 ms (--deadline)"


@pytest.fixture
def hung(tidegate, start_model_store, tmp_path):
    """A folder `in`, and a store that never answers a put of its file `stuck`."""
    write_tree(tmp_path / "in", {"fine": b"1", "stuck": b"2"})
    return serve(tidegate, start_model_store, "--fault", "op=put,key=stuck,effect=hang")


def await_line(process, text):
    """Gives the first line of stderr that holds `text`."""
    return next(line for line in map(bytes.decode, process.stderr) if text in line)


def words_of(image):
    return " ".join(ElementTree.parse(image).getroot().itertext())


def test_an_outage_is_named_in_the_log_and_in_the_report_of_an_interrupt(
    tidegate, start_model_store, tmp_path
):
    serve(tidegate, start_model_store, "--fault", "op=put,status=500")
    write_tree(tmp_path, {"<a&b>": b"1"})
    with tidegate.start("cp", "<a&b>", "s3://bucket/", *OFTEN, "--report", "r.svg") as job:
        assert "every request fails (HTTP 500" in await_line(job, "held back by an outage")
        job.send_signal(signal.SIGTERM)
        assert job.wait() == 130
    words = words_of(tmp_path / "r.svg")
    assert "cp <a&b> to s3://bucket/" in words
    assert "Interrupted. 0 of 1 file done" in words and "Held back by an outage" in words


def test_a_wait_for_credentials_is_named(tidegate, model_store, tmp_path):
    os.mkfifo(tmp_path / "keys")
    write_tree(tmp_path, {"config": b"[default]\ncredential_process = cat keys\n"})
    tidegate.env = {k: v for k, v in tidegate.env.items() if "ACCESS_KEY" not in k}
    tidegate.env["AWS_CONFIG_FILE"] = str(tmp_path / "config")
    with tidegate.start(
        "cp", "config", "s3://bucket/", *OFTEN, endpoint=model_store.endpoint
    ) as job:
        await_line(job, "held back by a wait for credentials")
        (tmp_path / "keys").write_text('{"Version":1,"AccessKeyId":"a","SecretAccessKey":"b"}')
        assert job.wait() == 0


def test_progress_as_json_stays_off_stdout(tidegate, start_model_store):
    serve(tidegate, start_model_store, "--fault", "op=list,effect=hang")
    with tidegate.start("sync", "s3://bucket/", "out", *OFTEN, "--json") as job:
        [record] = json_lines(await_line(job, "listing"))
        job.terminate()
        assert job.communicate()[0] == b""
    assert (record["op"], record["held_back_by"], record["done"]) == ("progress", "listing", 0)


def test_a_move_past_its_deadline_fails_and_keeps_its_source(tidegate, hung, tmp_path):
    flags = ("--deadline", "2s", *OFTEN, "--quiet", "--report", "r.html")
    done = tidegate.run("mv", "-r", "in", "s3://bucket/", *flags, status=1)
    assert done.stderr == f"tidegate: {OVERDUE.replace('300 ms', '2 s')}\n"
    assert tidegate.run("cat", "s3://bucket/fine").stdout == "1"
    assert read_tree(tmp_path / "in") == {"fine": b"1", "stuck": b"2"}
    assert "Stopped at its deadline." in (tmp_path / "r.html").read_text()


def test_a_sync_past_its_deadline_deletes_nothing(tidegate, hung):
    tidegate.run("cp", "in/fine", "s3://bucket/extra")
    done = tidegate.run("sync", "in", "s3://bucket/", "--delete", *SOON, "--json", status=1)
    assert json_lines(done.stdout)[-1]["error"]["message"] == OVERDUE
    assert tidegate.run("cat", "s3://bucket/extra").stdout == "1"


def test_the_deadline_holds_while_stdin_is_silent(tidegate, tmp_path):
    with tidegate.start("cp", "-", "out", *SOON, stdin=subprocess.PIPE) as job:
        assert job.wait() == 1
        assert OVERDUE in job.stderr.read().decode()
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("on_term", "status", "last_signal"), [("exit 0", 124, "SIGTERM"), (":", 137, "SIGKILL")]
)
def test_a_command_past_its_deadline_is_ended(tidegate, tmp_path, on_term, status, last_signal):
    script = f"trap '{on_term}' TERM; while :; do sleep 0.05; done # password"
    flags = ("--deadline", "2s", "--progress-every", "50ms", "--report", "r.svg")
    done = tidegate.run("run", *flags, "--", "sh", "-c", script, status=status)
    assert f"the command was sent {last_signal}" in done.stderr
    assert "0 requests served" in done.stderr and done.stdout == ""
    words = words_of(tmp_path / "r.svg")
    assert "Stopped at its deadline." in words and "password" not in words


def test_a_deadline_ends_the_children_of_a_command_too(tidegate):
    # A child that lived on would keep the pipes open, and so outlast the timeout.
    command = ("sh", "-c", "sleep 60; echo done")
    tidegate.run("run", *SOON, "--", *command, status=124, timeout=30, start_new_session=True)


def test_a_report_replaces_only_an_earlier_report(tidegate, tmp_path):
    write_tree(tmp_path, {"a.html": b"data"})
    tidegate.run("mv", "a.html", "b.html", "--report", "a.html", status=2)
    done = tidegate.run("mv", "a.html", "b.html", "--report", "b.html", status=1)
    assert "no earlier report" in done.stderr and read_tree(tmp_path) == {"b.html": b"data"}
    for _ in range(2):
        tidegate.run("cp", "b.html", "c", "--report", "r.svg")


def test_a_failed_job_has_a_report(tidegate, tmp_path):
    tidegate.run("cp", "missing", "out", "--report", "r.html", "--deadline", "1h", status=1)
    page = (tmp_path / "r.html").read_text()
    assert "Failed." in page and "missing" in page.split("First failure")[1]


@pytest.mark.parametrize("report", ["missing/r.html", "folder.html"])
@pytest.mark.parametrize("job", [("cp", "a", "b"), ("run", "--", "cp", "a", "b")])
def test_an_unwritable_report_is_refused_before_the_job(tidegate, tmp_path, report, job):
    write_tree(tmp_path, {"a": b"1", "folder.html/x": b""})
    done = tidegate.run(job[0], "--report", report, *job[1:], status=2)
    assert f"cannot write {report}" in done.stderr
    assert not (tmp_path / "b").exists()
