"""The command on the model of GooseFS, beside Tencent's own client inside LanceDB."""

import functools
import random

import pytest

import goosefs_support
from commit_race import Table, audit, race
from conftest import FROM_CONDA

# Random text does not compress, so that each batch fills several small blocks.
ROWS = [{"id": n, "text": random.Random(n).randbytes(1000).hex()} for n in range(300)]
BATCHES = [ROWS[:100], ROWS[100:]]
TABLE = {"tables": ["table"], "rows": ROWS}
SMALL_BLOCKS = {"goosefs_block_size": "65536", "goosefs_chunk_size": "16384"}


@pytest.fixture
def cluster(start_server, build_dir):
    return start_server(goosefs_support.model_cluster, build_dir / "tidegate")


@pytest.fixture
def lancedb(tmp_path):
    """Runs steps in one process. A `url` may also be a folder on the disk."""
    if not goosefs_support.MODULES.exists():
        pytest.skip(f"needs LanceDB: {FROM_CONDA}")
    return functools.partial(goosefs_support.run_lancedb, tmp_path)


def test_the_command_reads_the_tables_that_lancedb_writes(cluster, lancedb, tidegate, tmp_path):
    options = {
        "default": {},
        "blocks": SMALL_BLOCKS | {"goosefs_write_type": "cache_through"},
        "uncached": SMALL_BLOCKS | {"goosefs_write_type": "through"},
        "persisted_later": SMALL_BLOCKS | {"goosefs_write_type": "async_through"},
        "standby_first": {"goosefs_master_addr": f"{cluster.standby},{cluster.leader}"},
    }
    steps = [
        {"url": cluster.url + name, "options": given, "write": BATCHES}
        for name, given in options.items()
    ]
    assert lancedb(*steps) == [TABLE] * len(steps)

    tidegate.run("cp", "-r", cluster.url, "copy")
    folders = [tmp_path / "copy" / name for name in options]
    assert lancedb(*({"url": str(folder)} for folder in folders)) == [TABLE] * len(steps)


def test_lancedb_reads_the_tables_that_the_command_copies(cluster, lancedb, tidegate, tmp_path):
    assert lancedb({"url": str(tmp_path / "local"), "write": BATCHES}) == [TABLE]
    largest = max(path.stat().st_size for path in (tmp_path / "local").rglob("*"))
    assert largest > 3 * int(SMALL_BLOCKS["goosefs_block_size"])

    flags = [f"-o{name}={value}" for name, value in SMALL_BLOCKS.items()]
    both = f"goosefs://{cluster.standby},{cluster.leader}/bucket/"
    tidegate.run("cp", "-r", "local", both + "default", *flags)
    types = ["must_cache", "cache_through", "async_through"]
    for name in types:
        tidegate.run("sync", "local", both + name, *flags, f"-ogoosefs_write_type={name}")
    steps = [{"url": cluster.url + name} for name in ["default", *types]]
    assert lancedb(*steps) == [TABLE] * len(steps)

    tidegate.run("rm", "-r", cluster.url + "default")
    assert "default" not in tidegate.run("ls", cluster.url).stdout


def test_a_root_does_not_hide_an_overlap(cluster, tidegate):
    top = f"goosefs://{cluster.leader}/"
    tidegate.run("cp", "-", cluster.url + "sub/a", input="data")
    flags = ["--delete", "--src-option", "root=/bucket/sub"]
    tidegate.run("sync", top, cluster.url, *flags, status=2)
    assert tidegate.run("cat", cluster.url + "sub/a").stdout == "data"


def test_thirty_two_processes_commit_once_each(cluster, build_dir, tmp_path):
    environment = goosefs_support.environment(tmp_path)
    table = Table(build_dir / "tidegate", cluster.url + "table", environment)
    table.create()
    appends = race([table.tidegate_writer(str.encode)] * 32, 1)
    assert [append.error for append in appends] == [""] * 32
    assert audit(table.log(), appends) == []
