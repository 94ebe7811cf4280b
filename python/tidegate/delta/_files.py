"""Writing a stream's rows as Parquet files, and deleting those that were not committed."""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.parquet as pq

from tidegate._calls import Steps
from tidegate._errors import Error, InvalidArgumentError, NotFoundError
from tidegate._store import Store
from tidegate.delta._overlap import overlapped
from tidegate.delta._partitions import Partition, folder_of, split
from tidegate.delta._schema import Layout
from tidegate.delta._statistics import statistics

# Of rows in Arrow's form. When there are more, each partition that has any gets a file.
_MOST_HELD_BYTES = 256 << 20
_CLEAN_UP_SECONDS = 30


class Files:
    """Data files from `write`, for `commit`. It holds no rows and no settings.

    It pickles, for the same version of Tidegate. Its constructor is not public.
    """

    def __init__(self, url: str, layout: Layout, adds: Sequence[Mapping[str, Any]]) -> None:
        self._url = url
        self._layout = layout
        self._adds = adds

    def __repr__(self) -> str:
        return f"<tidegate.delta.Files: {len(self._adds)} in {self._url!r}>"

    def _keys(self) -> list[str]:
        return [unquote(add["path"]) for add in self._adds]


def write_files(
    store: Store, layout: Layout, properties: Mapping[str, str], batches: Iterable[pa.RecordBatch]
) -> list[dict[str, Any]]:
    """Gives each file's `add`. After a failure it deletes them, but an interrupt does not wait."""
    adds: list[dict[str, Any]] = []

    def uploads() -> Iterator[tuple[Steps[str], int]]:
        for partition, rows in _gathered(layout, batches):
            key = f"{folder_of(partition, is_on_disk(store))}part-{uuid.uuid4()}.snappy.parquet"
            content = as_parquet(rows)
            adds.append(
                {
                    "path": quote(key, safe="/="),
                    "partitionValues": dict(partition),
                    "size": content.size,
                    "modificationTime": time.time_ns() // 1_000_000,
                    "dataChange": True,
                    "stats": statistics(rows, properties),
                }
            )
            yield store._put(key, content), content.size

    try:
        list(overlapped(uploads()))
    except Exception:
        discard(store, [unquote(add["path"]) for add in adds])
        raise
    return adds


def _gathered(
    layout: Layout, batches: Iterable[pa.RecordBatch]
) -> Iterator[tuple[Partition, pa.Table]]:
    held: dict[Partition, list[pa.RecordBatch]] = {}
    held_bytes = 0

    def release() -> Iterator[tuple[Partition, pa.Table]]:
        for partition in list(held):
            yield partition, pa.Table.from_batches(held.pop(partition))

    for batch in map(layout.conform, batches):
        for partition, rows in split(batch, layout.partition_columns):
            held.setdefault(partition, []).append(rows)
        held_bytes += batch.nbytes
        if held_bytes >= _MOST_HELD_BYTES:
            yield from release()
            held_bytes = 0
    yield from release()


def check_present(store: Store, results: Iterable[Files]) -> None:
    """One URL can name two stores, as with another endpoint or another machine's disk."""

    def look_for(key: str, size: int) -> Steps[None]:
        try:
            found = (yield from store._head(key)).size
        except NotFoundError:
            raise InvalidArgumentError(
                f"the data file {key!r} is not in {store.url}: it was deleted, or written to"
                " another endpoint, account or disk; give write and commit the same storage_options"
            ) from None
        if found != size:
            raise InvalidArgumentError(
                f"the data file {key!r} in {store.url} has {found} bytes, but had {size}"
            )

    sizes = {unquote(add["path"]): add["size"] for result in results for add in result._adds}
    list(overlapped((look_for(key, size), 0) for key, size in sizes.items()))


def is_on_disk(store: Store) -> bool:
    return store.url.startswith(("/", "file://"))


def as_parquet(rows: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    pq.write_table(rows, sink, compression="snappy", store_schema=False)
    return sink.getvalue()


def discard(store: Store, keys: Sequence[str]) -> None:
    """Deletes files that no commit names. One that stays does no harm, so this does not raise."""
    try:
        if keys:
            failures = store.delete_many(keys, return_errors=True, timeout=_CLEAN_UP_SECONDS)
            for failure in failures.values():
                if not isinstance(failure, InvalidArgumentError):  # No file can have such a key.
                    raise failure
    except Error as error:
        logging.getLogger("tidegate").warning("unused data files stay in %s: %s", store.url, error)
