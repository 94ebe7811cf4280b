"""The benchmarks count correctly. Nothing here judges speed."""

import argparse
import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from http.client import HTTPConnection

import pytest

import commit_race
import delta_jobs
import limited_uploads as uploads
import servers
import static_store
from conftest import ROOT
from gateway_cases import delta as gateway_delta
from gateway_cases import downloads, limits, memory
from suites import commits, delta, pacing, scenarios


def logged(ended, status, target, method="PUT", seconds=0.0):
    return servers.LoggedRequest(ended, seconds, method, status, 1, "host", target)


def test_traffic_is_counted_from_the_first_start_to_the_last_end():
    requests = [
        logged(100.25, 503, "/b/1"),
        logged(100.5, 200, "/b", method="HEAD", seconds=0.5),
        logged(101.0, 200, "/b/1"),
        logged(101.0, 200, "/b/1?x-id=PutObject"),
        logged(101.0, 500, "/b/2"),
        logged(101.5, 200, "/b/3"),
        logged(101.5, 200, "/b/4"),
        logged(101.5, 200, "/b/5?uploads", method="POST"),
        logged(101.5, 200, "/b/5?partNumber=1&uploadId=u"),
        logged(101.5, 200, "/b/5?uploadId=u", method="POST"),
        logged(102.0, 503, "/b/2"),
    ]
    expected = uploads.Traffic(seconds=2, delivered=6 / 20, throttled=2 / 10, writes=10)
    assert uploads.count_traffic(requests, rate=10) == expected


def test_a_tool_that_sends_nothing_delivers_nothing():
    assert uploads.count_traffic([], rate=10).delivered == 0


@pytest.mark.parametrize(
    ("delivered", "throttled", "lost", "failed", "miss"),
    [
        (0.97, 0.015, 0, 0, None),
        (0.96, 0.015, 0, 0, "delivered 96.0%"),
        (0.97, 0.02, 0, 0, "throttled 2.0%"),
        (0.97, 0.015, 1, 0, "1 files lost"),
        (0.97, 0.015, 0, 1, "1 jobs failed"),
    ],
)
def test_each_target_can_be_missed(delivered, throttled, lost, failed, miss):
    outcome = pacing.Outcome(uploads.Traffic(20, delivered, throttled, 6000), lost, failed)
    found = pacing.CASES["single"].misses(outcome, judge_speed=True)
    assert [miss in line for line in found] == ([True] if miss else [])


def test_the_targets_beside_a_neighbour_and_with_strays_can_be_missed():
    beside, strays = pacing.CASES["beside-s5cmd"], pacing.CASES["strays"]
    assert beside.misses({40: 0.2, 120: 0.35}) == strays.misses(2, 2.5) == []
    assert beside.misses({40: 0.19, 120: 0.34}) == [
        "delivered 19.0% in 40 s, under 20%",
        "delivered 34.0% in 120 s, under 35%",
    ]
    assert strays.misses(2, 2.6) == ["1.30× the time with none, over 1.25×"]


def test_runs_give_their_medians_and_all_their_failures():
    runs = [pacing.Outcome(uploads.Traffic(n, n / 10, n / 100, n), n // 9, 1) for n in (9, 1, 2)]
    assert pacing.combine(runs) == pacing.Outcome(uploads.Traffic(2, 0.2, 0.02, 2), 1, 3)


def test_a_share_is_counted_from_the_first_write_of_any_job():
    requests = [
        logged(90, 200, "/bench", method="HEAD"),
        logged(100, 200, "/bench/job1/a"),
        logged(101, 503, "/bench/job0/a"),
        logged(102, 200, "/bench/job0/a"),
        logged(102.5, 200, "/bench/job0/b"),
    ]
    assert uploads.count_share(requests, 0, rate=10, seconds=2) == uploads.Traffic(2, 0.05, 0.5, 2)
    assert uploads.count_share(requests, 1, rate=10, seconds=2) == uploads.Traffic(2, 0.05, 0, 1)


def test_flaws_beside_a_neighbour_are_named():
    digests = {"job0/a": "1", "job0/b": "2"}
    requests = [logged(1, 200, "/bench/job0/a"), logged(1, 503, "/bench/job0/b")]
    sound = uploads.Run(
        "run", [None, None], ['{"url":"error"}\n{"ur', ""], requests, {"job0/a": "1"}
    )
    flawed = replace(sound, statuses=[None, 1], outputs=['{"error":{}}\n', ""], stored={})
    case = pacing.CASES["beside-rclone"]
    assert case.flaws(sound, digests) == []
    assert case.flaws(flawed, digests) == [
        "rclone ended early, with status 1",
        "1 files lost",
        "1 calls failed",
    ]


def test_only_data_files_count_for_a_table_writer():
    stored = {"job0/data/x.lance": "7", "job0/_versions/1.manifest": "8"}
    assert uploads.count_lost("lance", stored, {"job0/a": "1", "job0/b": "2"}) == 1


def test_strays_are_slow_downs_and_only_they_are_logged(nginx, tmp_path):
    (tmp_path / "root/b").mkdir(parents=True)
    (tmp_path / "root/b/key").write_text("data")
    replies = Counter()
    with static_store.serve(tmp_path / "nginx", tmp_path / "root", strays=50) as store:
        connection = HTTPConnection("127.0.0.1", store.port)
        for _ in range(100):
            connection.request("GET", "/b/key")
            reply = connection.getresponse()
            replies[reply.status, reply.read().decode()] += 1
        connection.close()
    assert set(replies) == {(200, "data"), (503, servers.SLOW_DOWN)}
    assert len(store.requests()) == replies[503, servers.SLOW_DOWN]


def test_each_delta_target_can_be_missed():
    def pools(made, seconds):
        peer = [delta.PoolOutcome(160, 80, 40, [])]
        outcomes = {"minio": [delta.PoolOutcome(160, made, seconds, [])], "deltalake": peer}
        return delta.pool_misses(outcomes, judge_speed=True)

    def dask(commits, throttled):
        outcome = delta_jobs.DaskOutcome(commits, 2000, 2000, throttled, 20, [])
        return delta.dask_misses(outcome, judge_pace=True)

    assert pools(160, 20) == dask(1, 100) == []
    assert pools(159, 20) == [
        "Tidegate on MinIO: 159 of 160 appends made",
        "3.98× deltalake's rate, under 4×",
    ]
    assert dask(2, 102) == ["2 commits", "throttled 5.1%, over 5%"]


def test_jobs_that_fail_or_hang_are_counted(tmp_path):
    def statuses(commands, *bounds):
        jobs = [uploads.Job(c, {}, tmp_path / "output", tmp_path / "errors") for c in commands]
        return uploads.run_jobs(jobs, *bounds)

    assert statuses([["true"], ["false"], ["true"]], 60) == [0, 1, 0]
    assert statuses([["sleep", "60"]], 0) == [None]
    assert statuses([["sleep", "60"]], 120, lambda: True) == [None]


@pytest.fixture
def bench(build_dir, boto3, minio, nginx, tmp_path):
    """Uploads 40 files at 20 a second. Gives the exit status, and the table's cells by tool."""

    def run(*arguments):
        command = [sys.executable, ROOT / "bench/run.py", "pacing", "--build-dir", build_dir]
        command += ["--cases", "slow", "--scale", "0.08", "--repeat", "1"]
        command += ["--keep", tmp_path, *arguments]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=300)
        lines = (line for line in done.stdout.splitlines() if line.startswith("|"))
        heading, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
        return done.returncode, {row[0]: dict(zip(heading, row, strict=True)) for row in rows}

    return run


def test_a_whole_job_loses_nothing(bench):
    status, table = bench("--tools", "tidegate")
    assert (status, table["Tidegate"]["Files lost"], table["Tidegate"]["Jobs failed"]) == (
        0,
        "0",
        "0",
    )


def test_files_that_are_given_up_count_as_lost(bench, tmp_path):
    status, table = bench("--tools", "tidegate", "-o", "pacing=off", "-o", "client_max_retries=0")
    log = (tmp_path / "pacing-slow-tidegate-1.nginx.log").read_text()
    stored, refused = log.count("\tPUT\t200\t"), log.count("\tPUT\t503\t")
    assert (status, table["Tidegate"]["Jobs failed"]) == (1, "1")
    assert table["Tidegate"]["Files lost"] == str(40 - stored)
    assert table["Tidegate"]["Throttled"] == f"{refused / (stored + refused):.1%}"


def test_a_scenario_that_falls_short_is_named(tmp_path):
    figures = {"delivered_share": 0.5, "throttled_share": 0, "failed": 0}
    (tmp_path / "tidegate").write_text(f"#!/bin/sh\necho '{json.dumps(figures)}'\n")
    (tmp_path / "tidegate").chmod(0o755)
    options = argparse.Namespace(build_dir=tmp_path, repeat=1, scale=1, scenarios=["one-client"])
    assert scenarios.run(options) == ["one-client: 50.0% (>= 90%)"]
    options.scenarios = ["no-such-scenario"]
    with pytest.raises(subprocess.CalledProcessError):
        scenarios.run(options)


def test_log_writes_are_the_tries_at_a_version():
    name = "_delta_log/00000000000000000007.json"
    tries = [
        logged(1, 429, f"/b/t/{name}"),
        logged(1, 200, f"/upload/o?name=t%2F{name.replace('/', '%2F')}&x=0", method="POST"),
    ]
    others = [
        logged(1, 200, f"/b/t/{name}", method="GET"),
        logged(1, 200, "/b/t/_delta_log/00000000000000000007.checkpoint.parquet"),
        logged(1, 200, "/b/t/a.parquet"),
    ]
    assert commit_race.log_writes(tries + others) == tries


@pytest.mark.parametrize(
    ("change", "miss"),
    [
        ({}, None),
        ({"made": 159}, "159 of 160"),
        ({"log_writes": 401}, "2.51 log writes"),
        ({"requests": 6416}, "40.10 requests"),
        ({"slowest": 15.1}, "15.10 s"),
        ({"flaws": ["a gap"]}, "a gap"),
    ],
)
def test_each_target_of_the_race_can_be_missed(change, miss):
    just_met = commits.Outcome(160, 160, 400, 6400, slowest=15, seconds=30, flaws=[])
    found = commits.misses(replace(just_met, **change), judge_cost=True)
    assert [miss in line for line in found] == ([True] if miss else [])


def test_reads_are_delivered_only_if_they_are_answered():
    requests = [logged(n, status, "/b/k", "GET") for n, status in enumerate([200, 503, 499, 206])]
    assert limits.count_reads(requests, rate=2) == uploads.Traffic(3, 2 / 6, 1 / 4, 4)


def test_each_target_of_the_gateway_can_be_missed():
    def race(**change):
        just_met = commits.Outcome(160, 160, 192, 6400, slowest=60, seconds=90, flaws=[])
        return gateway_delta.race_misses(replace(just_met, **change), judge_cost=True)

    assert race() == gateway_delta.Doubt("", 1, ["a"]).misses() == []
    assert downloads.misses([1, 1.6, 9]) == memory.Figures("", 299, 1, []).misses() == []
    assert race(made=159, log_writes=159) == ["159 of 160 appends made"]
    assert race(log_writes=193, slowest=60.1) == [
        "193 log writes, over 1.2 each",
        "60.1 s for the slowest, over 60",
    ]
    assert gateway_delta.Doubt("refused", 2, ["a", "a"]).misses() == [
        "the append failed: refused",
        "2 commits and 2 rows, for one append",
    ]
    assert downloads.misses([1, 1.7, 1.7]) == ["1.70× the direct time, over 1.6×"]
    assert memory.Figures("", 300, 1, ["cut"]).misses() == [
        "1 flaws, such as: cut",
        "300 MiB resident, not under 300",
    ]


def test_a_few_connections_move_their_bytes_through_the_gateway(
    build_dir, boto3, minio, nginx, capsys
):
    options = argparse.Namespace(build_dir=build_dir, scale=0.005, repeat=1, settings=[])
    assert memory.Memory(memory.connections).run("connections", options) == []
    assert "| 6 connections, " in capsys.readouterr().out
