"""Unmodified deltalake through the gateway. The benchmark `gateway` runs the race at full size."""

import pytest

import commit_stores
from commit_race import Append, audit, audit_rows, log_writes, race
from conftest import FROM_CONDA

WRITERS = 10
APPENDS = 2


@pytest.fixture(autouse=True)
def needs_deltalake_and_nginx(nginx):
    pytest.importorskip("deltalake", reason=f"needs deltalake: {FROM_CONDA}")


@pytest.fixture(params=["minio", "gcs", "azurite"])
def arena(request, start_server, build_dir):
    tidegate = build_dir / "tidegate"
    if request.param == "gcs":
        return start_server(commit_stores.on_gcs_model, tidegate)
    if request.param == "azurite":
        request.getfixturevalue("azure_sdk")
        return start_server(commit_stores.on_azurite, tidegate, request.getfixturevalue("azurite"))
    request.getfixturevalue("boto3")
    return start_server(commit_stores.on_minio, tidegate, request.getfixturevalue("minio"))


def test_racing_writers_take_turns_and_each_append_lands_once(arena, start_server):
    table, gateway = start_server(commit_stores.through_gateway, arena.table)
    before = len(log_writes(arena.requests()))
    appends = race([table.deltalake_writer(patient=False)] * WRITERS, APPENDS)
    assert [append.error for append in appends] == [""] * (WRITERS * APPENDS)
    stored = arena.table.contents()
    assert audit(stored.log, appends) + audit_rows(stored.rows, appends) == []
    assert len(appends) <= len(log_writes(arena.requests())) - before <= 1.2 * len(appends)
    # In turns, an append loses once at most, unless a busy machine makes it miss its turn. Told at
    # once, most of the writers would lose at each version.
    assert 0 < commit_stores.lost_races(gateway) <= 2 * len(appends)


def test_overwrite_merge_optimize_and_vacuum(arena, start_server):
    table, _ = start_server(commit_stores.through_gateway, arena.table)
    merged = ["D", "c", "e", "f"]
    assert table.maintain_by_deltalake() == {
        "append": ["a", "b"],
        "overwrite": ["c", "d", "e"],
        "merge": merged,
        "optimize": merged,
        "vacuum": merged,
    }
    stored = arena.table.contents()
    assert stored.rows == merged
    (compacted,) = (
        action["add"]["path"]
        for actions in stored.log.values()
        for action in actions
        if "add" in action and not action["add"]["dataChange"]
    )
    assert stored.data_files == [compacted]


@pytest.mark.parametrize("status", [500, None], ids=["500", "no reply"])
def test_a_commit_in_doubt_is_made_once(status, start_server, build_dir, boto3, minio):
    arena = start_server(commit_stores.on_minio, build_dir / "tidegate", minio, limited=False)
    faulty, struck = start_server(commit_stores.with_commit_in_doubt, arena.table, status)
    table, _ = start_server(commit_stores.through_gateway, faulty)
    (append,) = race([table.deltalake_writer(patient=False)], 1)
    assert (append.error, len(struck)) == ("", 1)
    stored = arena.table.contents()
    assert (sorted(stored.log), stored.rows) == ([0, 1], [append.id])


def test_the_audit_of_rows_finds_each_flaw():
    appends = [Append(name, 1) for name in "abc"] + [Append("d", 1, error="refused")]
    assert audit_rows(["a", "b", "b", "d"], appends) == [
        "row b is there 2 times",
        "row c is there 0 times",
        "row d is there 1 times",
    ]
