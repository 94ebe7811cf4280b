"""examples/dask_gateway.py, on two hosts that loopback stands in for."""

import json
import os
import signal
import subprocess
import sys
import time

from distributed import Client, LocalCluster

import delta_jobs
import servers
import tidegate
from tests.e2e.conftest import ROOT

PARTS = 12
TABLE = "gs://bucket/prod/table"


def gateways_of(client):
    """By the process id of each worker."""
    return dict(client.run(lambda: (os.getpid(), os.environ["AWS_ENDPOINT_URL_S3"])).values())


def test_each_append_lands_once_as_a_host_joins_and_a_worker_dies(
    start_model_store, start_server, build_dir, tmp_path, monkeypatch
):
    gcs = start_model_store("--dialect", "gcs", "--one-write-per-second")
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", gcs.endpoint)
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED", "false")
    log = tidegate.open(f"{TABLE}/_delta_log")
    unlisted = {"dashboard_address": "127.0.0.1:0", "dashboard": False}

    def start_host(name, workers):
        command = [build_dir / "tidegate", "run", "--bucket", "lake=gs://bucket/prod", "--"]
        command += [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
        command += ["--nworkers", str(workers), "--nthreads", "3", "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command += ["--local-directory", tmp_path / name, "--memory-limit", "0"]
        start_server(lambda _: servers.running(command, tmp_path / f"{name}.log", os.environ))

    with (
        LocalCluster(
            n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=unlisted
        ) as cluster,
        Client(cluster) as client,
    ):
        example = [sys.executable, ROOT / "examples/dask_gateway.py", cluster.scheduler_address]
        example += ["s3://lake/table", "--job", "job", "--parts"]
        start_host("first", workers=2)
        client.wait_for_workers(2, servers.START_SECONDS)
        first = gateways_of(client)
        start_host("late", workers=1)
        with servers.running([*example, str(PARTS)], tmp_path / "job.log", os.environ) as job:
            servers.wait_until(lambda: len([*log.list()]) > 3, job, tmp_path / "job.log")
            os.kill(killed := min(first), signal.SIGKILL)
            assert job.wait(300) == 0, (tmp_path / "job.log").read_text()

        while killed in (now := gateways_of(client)) or len(now) < 3:
            client.wait_for_workers(3, servers.START_SECONDS)
            time.sleep(0.1)
        # Now with every host at work. The parts that have landed must not land again.
        subprocess.run([*example, str(PARTS + 4)], check=True, timeout=300)
        tasks_run = client.run(lambda dask_worker: dask_worker.state.executed_count)

    [shared] = set(first.values())
    assert sorted(endpoint == shared for endpoint in now.values()) == [False, True, True]
    assert all(tasks_run.values())
    commits = [log.get(entry.key) for entry in log.list() if entry.key.endswith(".json")]
    actions = [json.loads(line) for commit in commits for line in commit.splitlines()]
    added = [json.loads(one["add"]["stats"])["minValues"]["id"] for one in actions if "add" in one]
    assert delta_jobs.audit_rows(added, [f"job-{part}-0" for part in range(PARTS + 4)]) == []
