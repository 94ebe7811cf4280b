"""Jobs that know nothing of Tidegate: `client_jobs.py CLIENT BUCKET...`.

Each writes to every bucket and reads back, and prints what it read as JSON, by bucket. Endpoint and
keys come from the environment. `large.bin` and `rows.parquet` lie in the working folder.
"""

import hashlib
import importlib
import json
import os
import sys
import urllib.request
from pathlib import Path
from typing import Any

ODD_KEY = "odd/a b+c%20d&é=日本.txt"


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def with_boto3(bucket: str) -> dict[str, Any]:
    import boto3

    s3 = boto3.client("s3")
    s3.put_object(
        Bucket=bucket, Key=ODD_KEY, Body=b"small", ContentType="text/csv", Metadata={"by": "job"}
    )
    s3.upload_file("large.bin", bucket, "large")
    s3.copy_object(Bucket=bucket, Key="copy", CopySource={"Bucket": bucket, "Key": ODD_KEY})
    s3.put_object(Bucket=bucket, Key="gone", Body=b"")
    s3.delete_objects(Bucket=bucket, Delete={"Objects": [{"Key": "gone"}]})

    s3.download_file(bucket, "large", "back.bin")
    copy = s3.get_object(Bucket=bucket, Key="copy")
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, MaxKeys=2)
    url = s3.generate_presigned_url("get_object", {"Bucket": bucket, "Key": ODD_KEY})
    with urllib.request.urlopen(url) as reply:
        presigned = reply.read().decode()
    return {
        "large": digest(Path("back.bin").read_bytes()),
        "copy": [copy["Body"].read().decode(), copy["ContentType"], copy["Metadata"]],
        "keys": [entry["Key"] for page in pages for entry in page["Contents"]],
        "presigned": presigned,
    }


def with_pyarrow(bucket: str) -> dict[str, Any]:
    import pyarrow.dataset as ds
    import pyarrow.parquet as pq

    fs = importlib.import_module("pyarrow.fs")  # Its names are hidden from mypy.

    def url(key: str) -> str:
        return f"s3://{bucket}/{key}?region={os.environ['AWS_REGION']}"

    rows = pq.read_table("rows.parquet")
    ds.write_dataset(
        rows, url("table"), format="parquet", partitioning=["part"], partitioning_flavor="hive"
    )
    s3, _ = fs.FileSystem.from_uri(url(""))
    data = Path("large.bin").read_bytes()
    with s3.open_output_stream(f"{bucket}/staging/large") as stream:
        for start in range(0, len(data), 1 << 20):  # One write would be one part.
            stream.write(data[start : start + (1 << 20)])
    pq.write_table(rows, url("staging/deep/rows.parquet"))
    s3.move(f"{bucket}/staging/large", f"{bucket}/large")
    s3.delete_dir(f"{bucket}/staging")

    with s3.open_input_file(f"{bucket}/large") as file:
        large = file.read()
    table = ds.dataset(f"{bucket}/table", filesystem=s3, partitioning="hive").to_table()
    top = s3.get_file_info(fs.FileSelector(bucket))
    return {
        "large": digest(large),
        "rows": table.sort_by("id").to_pylist(),
        "top": {entry.base_name: entry.type.name for entry in top},
    }


def with_polars(bucket: str) -> dict[str, Any]:
    import polars as pl

    rows = pl.read_parquet("rows.parquet")
    rows.head(100).write_parquet(f"s3://{bucket}/table/head.parquet")
    rows.slice(100).lazy().sink_parquet(f"s3://{bucket}/table/rest.parquet")
    table = pl.scan_parquet(f"s3://{bucket}/table/*.parquet").sort("id").collect()
    return {"rows": table.to_dicts()}


def with_duckdb(bucket: str) -> dict[str, Any]:
    import duckdb

    # conda-forge builds httpfs itself, so it has no signature of DuckDB's.
    db = duckdb.connect(
        config={
            "extension_directory": f"{sys.prefix}/duckdb/extensions",
            "allow_unsigned_extensions": True,
            "autoinstall_known_extensions": False,
        }
    )
    db.execute("LOAD httpfs")
    db.execute(
        f"COPY (FROM 'rows.parquet') TO 's3://{bucket}/table' (FORMAT parquet, PARTITION_BY part)"
    )
    db.execute(
        f"COPY (SELECT count(*) AS n FROM 's3://{bucket}/**/*.parquet') TO 's3://{bucket}/n.csv'"
    )
    table = db.execute(f"FROM 's3://{bucket}/table/part=*/*.parquet' ORDER BY id")
    rows = table.to_arrow_table().to_pylist()
    return {"rows": rows, "count": db.execute(f"FROM 's3://{bucket}/n.csv'").fetchall()}


def with_pyiceberg(bucket: str) -> dict[str, Any]:
    import pyarrow.parquet as pq

    catalog = importlib.import_module("pyiceberg.catalog").load_catalog(
        "default", type="sql", uri=f"sqlite:///{bucket}.db", warehouse=f"s3://{bucket}"
    )
    if not {"s3.endpoint", "s3.region"} <= catalog.properties.keys():
        sys.exit("the environment gave PyIceberg no endpoint or no region, so it would call Amazon")
    rows = pq.read_table("rows.parquet")
    catalog.create_namespace("space")
    table = catalog.create_table("space.table", rows.schema)
    table.append(rows[:100])
    table.append(rows[100:])

    table = catalog.load_table("space.table")
    first = table.scan(snapshot_id=table.history()[0].snapshot_id).to_arrow()
    return {"rows": table.scan().to_arrow().sort_by("id").to_pylist(), "at_first": len(first)}


if __name__ == "__main__":
    job = globals()[f"with_{sys.argv[1]}"]
    print(json.dumps({bucket: job(bucket) for bucket in sys.argv[2:]}))
