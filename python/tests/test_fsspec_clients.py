"""pandas, pyarrow, DuckDB and Dask read and write through the filesystem, over HTTP."""

import io

import dask.dataframe
import duckdb
import fsspec
import pandas
import polars
import pyarrow.dataset
import pyarrow.parquet
import pytest

import tidegate

FRAME = pandas.DataFrame({"n": range(6), "part": ["a b", "c%", "d"] * 2})
ROWS = FRAME.to_dict("records")


@pytest.fixture
def options(start_model_store):
    """A store that refuses some requests, which no client here would survive by itself."""
    tidegate.register("s3")
    server = start_model_store("--fault", "probability=0.05,status=503")
    return {"endpoint": server.endpoint}


@pytest.fixture
def store(options):
    return tidegate.open("s3://bucket", options)


@pytest.fixture(params=["tidegate://s3/bucket", "s3://bucket"])
def url(request):
    return request.param


def rows(frame):
    return frame.sort_values("n").to_dict("records")


def test_pandas(url, options, store):
    FRAME.to_parquet(f"{url}/a.parquet", storage_options=options)
    assert pyarrow.parquet.read_table(io.BytesIO(store.get("a.parquet"))).to_pylist() == ROWS
    assert rows(pandas.read_parquet(f"{url}/a.parquet", storage_options=options)) == ROWS
    FRAME.to_parquet(f"{url}/parts", partition_cols=["part"], storage_options=options)
    assert rows(pandas.read_parquet(f"{url}/parts", storage_options=options)) == ROWS
    FRAME.to_csv(f"{url}/a.csv.gz", index=False, storage_options=options)
    assert rows(pandas.read_csv(f"{url}/a.csv.gz", storage_options=options)) == ROWS


def test_pandas_needs_only_the_environment(options, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", options["endpoint"])
    FRAME.to_parquet("tidegate://s3/bucket/a.parquet")
    assert rows(pandas.read_parquet("tidegate://s3/bucket/a.parquet")) == ROWS
    assert rows(pandas.read_parquet("s3://bucket/a.parquet", storage_options={})) == ROWS


def test_pandas_publishes_nothing_when_it_fails(options, store):
    class Unprintable:
        def __str__(self):
            raise KeyError

    frame = pandas.DataFrame({"a": ["fine", Unprintable()]})
    with pytest.raises(KeyError):
        frame.to_csv("tidegate://s3/bucket/a.csv", chunksize=1, storage_options=options)
    assert list(store.list()) == []


def test_pyarrow_datasets(url, options, store):
    fs, path = fsspec.url_to_fs(f"{url}/table", **options)
    for _ in range(2):
        pyarrow.dataset.write_dataset(
            pyarrow.Table.from_pylist(ROWS),
            path,
            filesystem=fs,
            format="parquet",
            partitioning=["part"],
            partitioning_flavor="hive",
            existing_data_behavior="delete_matching",
        )
    assert [info.key for info in store.list()] == [
        f"table/part={part}/part-0.parquet" for part in ("a%20b", "c%25", "d")
    ]
    table = pyarrow.dataset.dataset(path, filesystem=fs, partitioning="hive").to_table()
    assert table.sort_by("n").to_pylist() == ROWS


def test_polars(options, store):
    fs, path = fsspec.url_to_fs("tidegate://s3/bucket/table", **options)
    with fs.open(f"{path}/a.parquet", "wb") as file:
        polars.DataFrame(ROWS).write_parquet(file)
    assert polars.read_parquet(store.open_reader("table/a.parquet")).to_dicts() == ROWS
    table = polars.scan_pyarrow_dataset(pyarrow.dataset.dataset(path, filesystem=fs))
    assert table.collect().to_dicts() == ROWS


def test_duckdb(url, options, store):
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config=offline) as database:
        database.register_filesystem(fsspec.url_to_fs(url, **options)[0])
        database.register("frame", FRAME)
        database.execute(f"COPY frame TO '{url}/table' (FORMAT parquet, PARTITION_BY part)")
        for _ in range(2):
            database.execute(f"COPY frame TO '{url}/a.csv'")
        for source in ("table/*/*.parquet", "a.csv"):
            assert rows(database.sql(f"FROM '{url}/{source}'").df()) == ROWS
    assert store.get("a.csv").decode() == FRAME.to_csv(index=False)
    assert len(list(store.list())) == 4


def test_dask(url, options, store):
    frame = dask.dataframe.from_pandas(FRAME, npartitions=3)
    frame.to_parquet(f"{url}/table", storage_options=options)
    assert [info.key for info in store.list()] == [f"table/part.{n}.parquet" for n in range(3)]
    table = dask.dataframe.read_parquet(f"{url}/table", storage_options=options)
    assert rows(table.compute()) == ROWS
    assert len(table) == len(FRAME)  # From the footers alone.
    frame.to_csv(f"{url}/a.csv", single_file=True, index=False, storage_options=options)
    text = dask.dataframe.read_csv(f"{url}/*.csv", blocksize=20, storage_options=options)
    assert rows(text.compute()) == ROWS


def test_dask_workers_need_not_register(options, store):
    frame = dask.dataframe.from_pandas(FRAME, npartitions=1)
    writes = frame.to_parquet("s3://bucket/table", storage_options=options, compute=False)
    writes.compute(scheduler="processes", num_workers=1)
    assert [info.key for info in store.list()] == ["table/part.0.parquet"]
