"""Writes a table of Parquet files, or sums one of its columns through fsspec. Prints JSON.

usage: fsspec_query.py write FOLDER FILES ROWS
       fsspec_query.py duckdb|pandas|pyarrow|dask tidegate|tidegate-trusting|s3fs FOLDER
FOLDER is BUCKET/PREFIX. The endpoint and the credentials come from the environment.
"""

import importlib
import json
import random
import sys
from typing import Any

import fsspec
import pyarrow.dataset
import pyarrow.parquet


def write(folder: str, files: str, rows: str) -> dict[str, Any]:
    fs, source, total = fsspec.filesystem("s3"), random.Random(0), 0
    for number in range(int(files)):
        columns = {name: [source.getrandbits(32) for _ in range(int(rows))] for name in "ab"}
        total += sum(columns["a"])
        with fs.open(f"{folder}/{number}.parquet", "wb") as file:
            pyarrow.parquet.write_table(pyarrow.table(columns), file)
    return {"sum": total, "file_bytes": fs.du(folder) // int(files)}


def sum_column(client: str, folder: str, options: dict[str, Any]) -> Any:
    fs = fsspec.filesystem("s3", **options)
    if client == "pyarrow":
        table = pyarrow.dataset.dataset(folder, filesystem=fs).to_table(columns=["a"])
        return table["a"].to_numpy().sum()
    module = importlib.import_module("dask.dataframe" if client == "dask" else client)
    if client == "duckdb":
        offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        database = module.connect(config=offline)
        database.register_filesystem(fs)
        return database.execute(f"SELECT sum(a) FROM 's3://{folder}/*.parquet'").fetchone()[0]
    total = module.read_parquet(f"s3://{folder}", columns=["a"], storage_options=options).a.sum()
    return total.compute() if client == "dask" else total


def query(client: str, tool: str, folder: str) -> dict[str, Any]:
    if tool != "s3fs":
        import tidegate

        tidegate.register("s3")
    options = {"listings_expiry_time": 60} if tool == "tidegate-trusting" else {}
    return {
        "sum": int(sum_column(client, folder, options)),
        "package": fsspec.get_filesystem_class("s3").__module__.partition(".")[0],
    }


if __name__ == "__main__":
    print(json.dumps(write(*sys.argv[2:]) if sys.argv[1] == "write" else query(*sys.argv[1:])))
