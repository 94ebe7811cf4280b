"""Metrics as other programs read them: Prometheus text, and `--stats`."""

import math
import os
import re

import pytest

from command_support import json_lines, serve, write_tree
from conftest import FROM_CONDA, ROOT, Command

AWKWARD = 'a"b\\n\n,c="d"} 1 # é'


@pytest.fixture
def hot_store(tidegate, start_model_store):
    """Throttles the first 12 puts, which makes their key a hot one."""
    serve(tidegate, start_model_store, "--fault", "op=put,times=12")
    tidegate.env |= {"TIDEGATE_AIMD_MIN_RATE": "500", "TIDEGATE_AIMD_MAX_BACKOFF_MS": "1"}


@pytest.fixture
def scrape(tidegate, build_dir, hot_store):
    """Runs metrics_driver, and gives the families that Prometheus's own parser finds."""
    parser = pytest.importorskip(
        "prometheus_client.parser", reason=f"needs prometheus_client: {FROM_CONDA}"
    )
    path = build_dir / "tests/e2e/metrics_driver"
    driver = Command(path, tidegate.home, tidegate.cwd, tidegate.env)
    return lambda *arguments: list(
        parser.text_string_to_metric_families(driver.run(*arguments, text=False).stdout.decode())
    )


def samples(families, name):
    return [one for family in families for one in family.samples if one.name == f"tidegate_{name}"]


def test_limits_with_the_same_names_add_up_to_one_series(scrape):
    families = scrape("a", "catalog")
    series = [(s.name, *sorted(s.labels.items())) for family in families for s in family.samples]
    assert len(set(series)) == len(series)
    assert len({family.name for family in families}) == len(families)

    def values(name):
        return {s.labels.get("gate") or s.labels["class"]: s.value for s in samples(families, name)}

    assert values("attempts_total") == {"write": 14, "catalog": 1}
    assert values("wait_seconds_count") == values("latency_seconds_count")
    assert values("latency_seconds_count") == values("attempts_total")
    assert values("throttles_total") == values("retries_total") == {"write": 12, "catalog": 0}
    assert values("rate") == {"write": 3000, "catalog": math.inf}
    assert values("queued") == values("in_flight") == {"write": 0, "catalog": 0}
    assert values("latency_seconds_sum")["write"] > 0
    assert values("served_total") == {"write": 2, "catalog": 1}
    times = [s for s in samples(families, "latency_seconds") if "class" in s.labels]
    assert [s.labels["quantile"] for s in times] == ["0.5", "0.9", "0.99"]
    assert 0 < times[0].value <= times[1].value <= times[2].value


def test_every_metric_is_typed_and_documented(scrape):
    manual = (ROOT / "docs/metrics.md").read_text()
    families = scrape("a")
    assert {family.type for family in families} == {"counter", "gauge", "summary"}
    assert all(family.documentation for family in families)
    documented = set(re.findall(r"`(tidegate_\w+?)(?:_total)?`", manual))
    # The driver commits nothing.
    of_limits = {name for name in documented if not name.startswith("tidegate_commit_")}
    assert of_limits == {family.name for family in families}


def test_names_stay_text(scrape):
    families = scrape(AWKWARD, AWKWARD, os.fsdecode(b"\xff"), "\\xff")
    [hot] = samples(families, "hot_throttles_total")
    assert (hot.labels["key"], hot.labels["bucket"]) == (AWKWARD, "bucket")
    assert 0 < hot.value <= 12
    gates = {s.labels.get("gate"): s.value for s in samples(families, "attempts_total")}
    assert gates == {None: 14, AWKWARD: 1, "\\xff": 2}


def test_stats_show_a_hot_key(tidegate, hot_store, tmp_path):
    write_tree(tmp_path, {"a": b"1"})
    _, limit, hot = tidegate.run("cp", "a", "s3://bucket/a\nb", "--stats").stderr.splitlines()
    assert re.match(r"bucket write +13 +12 +12 +0 ", limit)
    assert re.match(r"  hot key a\\nb +\d+ +- +\d+ +- +\d+/s ", hot)


def test_stats_as_json_follow_the_results(tidegate, hot_store, tmp_path):
    write_tree(tmp_path, {"a": b"1"})
    done = tidegate.run("cp", "a", f"s3://bucket/{AWKWARD}", "--stats", "--json")
    copied, stats = json_lines(done.stdout)
    assert (copied["op"], stats["op"], done.stderr) == ("cp", "stats", "")
    [limit] = [limit for limit in stats["limits"] if limit["class"] == "write"]
    expected = {"bucket": "bucket", "class": "write", "attempts": 13, "throttles": 12, "errors": 0}
    assert expected.items() <= limit.items() and limit["latency"] > 0
    assert 0 < limit["latency_p50"] <= limit["latency_p90"] <= limit["latency_p99"]
    assert (limit["served"], limit["bytes"]) == (1, 13)
    assert [spot["key"] for spot in limit["hot"]] == [AWKWARD]


def test_stats_as_json_keep_out_of_an_objects_bytes(tidegate, tmp_path):
    write_tree(tmp_path, {"a": b"1"})
    done = tidegate.run("cat", "a", "--stats", "--json")
    assert (done.stdout, json_lines(done.stderr)) == ("1", [{"op": "stats", "limits": []}])
