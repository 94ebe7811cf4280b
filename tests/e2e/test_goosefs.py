"""The model of GooseFS, judged by Tencent's own client inside LanceDB."""

import functools
import random

import pytest

import goosefs_support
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


def test_lancedb_creates_appends_to_and_reads_tables(cluster, lancedb):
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
