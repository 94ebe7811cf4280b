"""Uses a table on S3 through deltalake: `delta_peer.py URL VERB [ID...]`.

`read` prints the `id` of every row. `append` and `append-patiently` print a line when they are
ready, wait for the end of stdin, and then append one row for each ID and print a JSON object about
it. `maintain` changes the table in several ways, and prints its rows after each as one JSON object.
The endpoint, region and keys come from the AWS_* variables.
"""

import json
import os
import sys
import time

import deltalake
from arro3.core import Array, DataType, Table

RAISED_STORAGE_LIMITS = {"max_retries": "100", "retry_timeout": "600s"}
RAISED_COMMIT_RETRIES = 1000


def storage_options() -> dict[str, str]:
    return {"endpoint": os.environ["AWS_ENDPOINT_URL"], "allow_http": "true"}


def rows_of(*ids: str) -> Table:
    return Table.from_pydict({"id": Array(ids, DataType.string())})


def open_table(url: str) -> deltalake.DeltaTable:
    return deltalake.DeltaTable(url, storage_options=storage_options())


def read(url: str) -> list[str]:
    table = open_table(url)
    rows = deltalake.QueryBuilder().register("t", table).execute("select id from t").read_all()
    return sorted(rows["id"].to_pylist())


def maintain(url: str) -> dict[str, list[str]]:
    seen = {}
    deltalake.write_deltalake(open_table(url), rows_of("a", "b"), mode="append")
    seen["append"] = read(url)
    deltalake.write_deltalake(open_table(url), rows_of("c", "d"), mode="overwrite")
    deltalake.write_deltalake(open_table(url), rows_of("e"), mode="append")
    seen["overwrite"] = read(url)
    merge = open_table(url).merge(rows_of("d", "f"), "new.id = old.id", "new", "old")
    merge.when_matched_update({"id": "upper(new.id)"}).when_not_matched_insert_all().execute()
    seen["merge"] = read(url)
    open_table(url).optimize.compact()
    seen["optimize"] = read(url)
    open_table(url).vacuum(retention_hours=0, dry_run=False, enforce_retention_duration=False)
    seen["vacuum"] = read(url)
    return seen


def append(url: str, ids: list[str], patient: bool) -> None:
    options = storage_options() | (RAISED_STORAGE_LIMITS if patient else {})
    limits = deltalake.CommitProperties(max_commit_retries=RAISED_COMMIT_RETRIES)
    rows = {one: rows_of(one) for one in ids}
    print("ready", flush=True)
    sys.stdin.read()
    for append_id, row in rows.items():
        start, error = time.monotonic(), ""
        try:
            deltalake.write_deltalake(
                url,
                row,
                mode="append",
                storage_options=options,
                commit_properties=limits if patient else None,
            )
        except Exception as failure:
            error = repr(failure)
        print(json.dumps({"id": append_id, "seconds": time.monotonic() - start, "error": error}))


if __name__ == "__main__":
    table_url, verb, *append_ids = sys.argv[1:]
    if verb == "read":
        print(*read(table_url), sep="\n")
    elif verb == "maintain":
        print(json.dumps(maintain(table_url)))
    else:
        append(table_url, append_ids, patient=verb == "append-patiently")
