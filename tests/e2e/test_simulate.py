"""`tidegate simulate SCENARIO`: its table, its JSON, its reports and its errors."""

import re
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from command_support import json_lines, only_line, wait_until

ROOT = Path(__file__).parents[2]
SMALL = "duration 3s\nlimit rate=50\nclients count=2\nwork op=put, calls=16\n"
SMALL_STORE = 7  # A seed whose random store makes few calls.


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.txt").write_text(SMALL)
    return "small.txt"


def test_the_table_and_the_json_agree(tidegate, small):
    table = tidegate.run("simulate", small).stdout
    runs = json_lines(tidegate.run("simulate", small, "--json").stdout)
    assert [run["pacing"] for run in runs] == ["aimd", "classic", "off"]
    shares = " +".join(f"{run['delivered_share']:.1%}" for run in runs)
    assert re.search(f"^delivered, of the limit +{shares}$", table, re.M), table
    assert runs[0]["throttled_share"] < runs[2]["throttled_share"]


def test_a_mode_run_alone_has_the_same_trace(tidegate, small):
    def run(*flags):
        return json_lines(tidegate.run("simulate", small, "--json", *flags).stdout)

    [alone] = run("--seed", 7, "-o", "Pacing=OFF")
    assert alone == run("--seed", 7)[2]
    assert alone["requests"] != run("-o", "pacing=off", "-o", "max_concurrency=1")[0]["requests"]
    assert alone | {"seed": 1} != run("-o", "pacing=off")[0]


def test_a_shipped_scenario_runs_by_name_unless_a_file_has_that_name(tidegate, tmp_path):
    flags = ("one-client", "--json", "-o", "pacing=aimd", "-o", "aimd_max_rate=10")
    [shipped] = json_lines(tidegate.run("simulate", *flags).stdout)
    assert shipped["succeeded"] == pytest.approx(600, rel=0.05)
    (tmp_path / "one-client").write_text(SMALL)
    assert json_lines(tidegate.run("simulate", *flags).stdout)[0]["succeeded"] < 100


def test_a_random_store_can_be_shown_and_replayed(tidegate, tmp_path):
    def run(name, seeds):
        flags = ("--json", "--seed", seeds, "-o", "pacing=aimd")
        return json_lines(tidegate.run("simulate", name, *flags).stdout)

    paced, off = run("random", SMALL_STORE)
    assert (paced["pacing"], off["pacing"]) == ("aimd", "off")
    assert paced["share_of_off"] == pytest.approx(paced["succeeded"] / off["succeeded"], abs=1e-5)
    shown = tidegate.run("simulate", "random", "--seed", SMALL_STORE, "--show").stdout
    (tmp_path / "store.txt").write_text(shown)
    replayed, other = run("store.txt", f"{SMALL_STORE}-{SMALL_STORE + 1}")
    assert (replayed["work"], replayed["requests"]) == (paced["work"], paced["requests"])
    assert other["seed"] == SMALL_STORE + 1


def test_runs_that_end_with_their_jobs_share_a_plot(tidegate, tmp_path):
    (tmp_path / "jobs.txt").write_text("limit rate=50\nclients count=2\nwork calls=16, total=40\n")
    table = tidegate.run("simulate", "jobs.txt", "--report", "plot.svg").stdout
    assert re.search(r"^last job done in( +[\d.]+ s){3}$", table, re.M), table
    assert "nan" not in (tmp_path / "plot.svg").read_text()


def test_failed_calls_are_a_finding_and_not_an_error(tidegate, small):
    done = tidegate.run("simulate", small, "--json", "-opacing=off", "-oclient_max_retries=0")
    assert json_lines(done.stdout)[0]["failed"] > 0
    assert "SlowDown" in only_line(done.stderr)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_gives_the_same_figures(tidegate, tmp_path, small, encoding):
    clean = tidegate.run("simulate", small).stdout
    (tmp_path / small).write_text(SMALL, encoding=encoding, newline="\r\n")
    assert tidegate.run("simulate", small).stdout == clean


def test_reports_stand_alone_and_keep_text_as_text(tidegate, tmp_path):
    title = '</title><script>alert("&")</script>'
    text = f"title {title}\n# </pre><script>\x1b\uffff\n{SMALL}work name=<script>, calls=1\n"
    (tmp_path / "s.txt").write_text(text)
    tidegate.run("simulate", "s.txt", "--report", "plot.svg")
    tidegate.run("simulate", "s.txt", "--report", "page.html")
    plot = ElementTree.parse(tmp_path / "plot.svg")
    labels = {element.text for element in plot.iterfind(".//{*}text")}
    assert {title, "aimd", "classic", "off", "<script>: calls a second"} <= labels
    page = (tmp_path / "page.html").read_text()
    assert (tmp_path / "plot.svg").read_text() in page
    assert not re.search(r"<script|href=|src=|url\(|\x1b|\uffff|\bnan\b|\binf\b", page)


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("one-clint", "one-client"),
        (".", "directory"),
        ("bad.txt", "bad.txt:5: limit: rate: expected"),
        ("small.txt -o pacing=fast", "pacing"),
        ("small.txt --endpoint-url http://127.0.0.1:1", "endpoint does not apply"),
        ("small.txt --report missing/a.html", "cannot write missing/a.html"),
    ],
)
def test_a_mistake_is_one_line_and_exit_2(tidegate, tmp_path, small, line, phrase):
    (tmp_path / "bad.txt").write_text(SMALL + "limit rate=fast\n")
    done = tidegate.run("simulate", *line.split(), status=2)
    assert phrase in only_line(done.stderr)
    assert done.stdout == ""


def test_an_interrupt_ends_a_long_run(tidegate, tmp_path):
    with tidegate.start("simulate", "no-limit", "--report", "a.html") as process:
        wait_until(lambda: len(list(Path(f"/proc/{process.pid}/task").iterdir())) >= 3)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert not (tmp_path / "a.html").exists()


def test_the_benchmark_marks_a_miss(tidegate, tmp_path):
    (tmp_path / "32-clients").write_text(SMALL)
    command = [sys.executable, ROOT / "bench/scenarios.py", "--tidegate", tidegate.path]
    done = subprocess.run(
        [*command, "--pacing=off", "--seeds=2", "32-clients"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    assert re.search(r"\(<= 5%\) MISS .*\| 0 \(<= 0\) +\|", done.stdout), done.stdout
