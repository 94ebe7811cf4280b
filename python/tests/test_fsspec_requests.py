"""The requests that the filesystem and its clients make, by nginx's log."""

import dask.dataframe
import duckdb
import pandas
import pyarrow.dataset
import pytest

from shared_folder import TRUSTING, Folder
from tidegate._fsspec import info_cache


@pytest.fixture
def folder(start_model_store, nginx, monkeypatch):
    monkeypatch.setattr(info_cache, "monotonic", lambda: 0)  # Nothing expires on a slow machine.
    model = start_model_store()
    folder = Folder(model, nginx(model))
    folder.write_outside("a", b"old")
    return folder


def sum_with(client, folder, options):
    url, fs = f"tidegate://{folder.path}/t", folder.fs(**options)
    if client == "duckdb":
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        with duckdb.connect(config=offline) as database:
            database.register_filesystem(fs)
            return database.execute(f"SELECT sum(n) FROM '{url}/*.parquet'").fetchone()[0]
    if client == "pyarrow":
        table = pyarrow.dataset.dataset(f"{folder.path}/t", filesystem=fs).to_table()
        return sum(table["n"].to_pylist())
    if client == "pandas":
        return pandas.read_parquet(url, storage_options=folder.options | options).n.sum()
    frame = dask.dataframe.read_parquet(url, storage_options=folder.options | options)
    return frame.n.sum().compute()


def parquet(numbers):
    return pandas.DataFrame({"n": numbers}).to_parquet()


@pytest.mark.parametrize(
    ("client", "options", "for_each_file"),
    [("duckdb", {}, 2), ("pandas", {}, 1), ("pyarrow", {}, 1), ("dask", TRUSTING, 1)],
)
def test_the_requests_of_a_query(folder, client, options, for_each_file):
    for number in range(30):
        folder.write_outside(f"t/{number}.parquet", parquet([number]))
    assert sum_with(client, folder, options) == sum(range(30))
    # Each client looks at the first file several times, and a slow read may be sent twice.
    assert 30 <= len(folder.requests()) < 30 * (for_each_file + 1)


@pytest.mark.parametrize("options", [{}, TRUSTING])
@pytest.mark.parametrize("client", ["duckdb", "pandas", "pyarrow", "dask"])
def test_a_second_query_sees_what_another_writer_did(folder, client, options):
    for name in ("replaced", "grown", "shrunk", "deleted"):
        folder.write_outside(f"t/{name}.parquet", parquet([1, 2, 3]))
    assert sum_with(client, folder, options) == 24
    new = {"replaced": [4, 5, 6], "grown": [*range(1000)], "shrunk": [7], "added": [8]}
    for name, numbers in new.items():
        folder.write_outside(f"t/{name}.parquet", parquet(numbers))
    folder.write_outside("t/deleted.parquet", None)
    assert sum_with(client, folder, options) == sum(map(sum, new.values()))


def test_no_head_comes_before_a_read(folder):
    fs = folder.fs()
    assert fs.du(folder.path) == 3
    assert fs.du(folder.path, total=False) == {folder.a: 3}
    assert fs.isfile(folder.a)
    with fs.open(folder.a) as file:
        assert (fs.size(folder.a), file.read()) == (3, b"old")
        modified = fs.modified(folder.a)
    assert (fs.cat_file(folder.a, 1, -1), fs.cat_file(folder.a, -2, -1)) == (b"l", b"l")
    assert set(folder.requests()) == {"GET a"}
    assert modified == fs.modified(folder.a)


def test_a_trusted_listing_opens_a_file_with_no_request(folder):
    fs = folder.fs(**TRUSTING)
    (entry,) = fs.ls(folder.path, detail=True)
    for _ in range(2):
        assert fs.isfile(folder.a)
        assert (fs.sizes([folder.a]), fs.modified(folder.a)) == ([3], entry["mtime"])
        checksum, file = fs.checksum(folder.a), fs.open(folder.a)
    assert folder.requests() == []
    file.seek(2)
    assert (file.read(), file.seek(0), file.read()) == (b"d", 0, b"old")
    assert set(folder.requests()) == {"GET a"}
    assert checksum == fs.checksum(folder.a, refresh=True)
