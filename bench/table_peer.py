"""Writes a table of small files: `table_peer.py polars|lance|pyarrow FOLDER URL`.

Each file in FOLDER becomes one row, and each row one data file. The endpoint, region and keys come
from the AWS_* variables. Lance's Python may be as old as 3.10.
"""

import os
import sys
import urllib.parse
from pathlib import Path


def write_with_polars(rows: list[bytes], url: str, options: dict[str, str]) -> None:
    import polars

    table = polars.LazyFrame({"part": range(len(rows)), "data": rows})
    table.sink_parquet(
        polars.PartitionBy(url, key="part"), storage_options=options, credential_provider=None
    )


def write_with_lance(rows: list[bytes], url: str, options: dict[str, str]) -> None:
    import lance
    import pyarrow

    table = pyarrow.table({"data": rows})
    lance.write_dataset(table, url, max_rows_per_file=1, storage_options=options)


def write_with_pyarrow(rows: list[bytes], url: str, options: dict[str, str]) -> None:
    """The same rows always give the same files, also with a file:// URL."""
    import pyarrow
    import pyarrow.dataset

    # With no region in the URL, pyarrow may ask Amazon for the bucket's.
    query = {"region": options["aws_region"], "endpoint_override": options["aws_endpoint"]}
    target = f"{url}?{urllib.parse.urlencode(query)}" if url.startswith("s3:") else url
    table = pyarrow.table({"data": rows})
    pyarrow.dataset.write_dataset(
        table, target, format="parquet", max_rows_per_file=1, max_rows_per_group=1
    )


def main(peer: str, folder: str, url: str) -> None:
    options = {
        "aws_endpoint": os.environ["AWS_ENDPOINT_URL"],
        "aws_region": os.environ["AWS_REGION"],
        "aws_access_key_id": os.environ["AWS_ACCESS_KEY_ID"],
        "aws_secret_access_key": os.environ["AWS_SECRET_ACCESS_KEY"],
        "allow_http": "true",
    }
    rows = [path.read_bytes() for path in sorted(Path(folder).iterdir())]
    peers = {"polars": write_with_polars, "lance": write_with_lance, "pyarrow": write_with_pyarrow}
    peers[peer](rows, url, options)


if __name__ == "__main__":
    main(*sys.argv[1:])
