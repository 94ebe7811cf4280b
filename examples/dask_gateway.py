"""Dask tasks append to one Delta table with plain deltalake, through a gateway on each host.

    dask scheduler                                                # on one host
    tidegate run -- dask worker tcp://SCHEDULER:8786 --nworkers 8  # on each worker host
    python dask_gateway.py tcp://SCHEDULER:8786 s3://bucket/table --job 2026-12-31

All workers of a host inherit its gateway, also those that Dask restarts. A host may join at any
time. For a table on another provider, give `run` a flag such as `--bucket bucket=gs://prod/lake`.
Nothing here imports Tidegate, and only the worker hosts need credentials.
"""

import argparse

import pyarrow
from deltalake import CommitProperties, DeltaTable, Transaction, write_deltalake
from distributed import Client

ROWS_IN_A_PART = 10


def create_table(url: str) -> None:
    DeltaTable.create(url, pyarrow.schema({"id": pyarrow.string()}), mode="ignore")


def append_part(url: str, job: str, part: int) -> None:
    """The gateway makes a commit land once, but Dask runs a task again if its worker dies.

    So the commit names its part, in one of Delta's application transactions.
    """
    name = f"{job}-{part}"
    table = DeltaTable(url)
    if table.transaction_version(name) is not None:
        return
    rows = pyarrow.table({"id": [f"{name}-{row}" for row in range(ROWS_IN_A_PART)]})
    named = CommitProperties(app_transactions=[Transaction(name, 1)])
    write_deltalake(table, rows, mode="append", commit_properties=named)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scheduler")
    parser.add_argument("url")
    parser.add_argument("--job", required=True, help="run it again by this name to resume it")
    parser.add_argument("--parts", type=int, default=100)
    options = parser.parse_args()

    with Client(options.scheduler) as client:
        client.submit(create_table, options.url, pure=False).result()
        # A task fails if the commit of its dead forerunner lands meanwhile. Its retry sees that.
        appends = [
            client.submit(append_part, options.url, options.job, part, pure=False, retries=1)
            for part in range(options.parts)
        ]
        client.gather(appends)


if __name__ == "__main__":
    main()
