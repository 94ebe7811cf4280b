"""Classic checkpoints: the whole state of a table at one version, as Parquet."""

from __future__ import annotations

import contextlib
import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from tidegate._errors import AlreadyExistsError, Error
from tidegate._store import Store
from tidegate.delta._files import as_parquet, is_on_disk
from tidegate.delta._log import HINT_KEY, Action, find_segment, read_commits, read_hint, stem_of

_DEFAULT_INTERVAL = 100
_DEFAULT_RETENTION = "interval 1 week"
_SECONDS_IN = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}

_TEXT, _INT, _LONG, _BOOL = pa.string(), pa.int32(), pa.int64(), pa.bool_()
_TEXTS, _MAP = pa.list_(_TEXT), pa.map_(_TEXT, _TEXT)


def _struct(**fields: pa.DataType) -> pa.DataType:
    return pa.struct(fields)


_FILE = {
    "path": _TEXT,
    "partitionValues": _MAP,
    "size": _LONG,
    "dataChange": _BOOL,
    "deletionVector": _struct(
        storageType=_TEXT, pathOrInlineDv=_TEXT, offset=_INT, sizeInBytes=_INT, cardinality=_LONG
    ),
}
# Other fields belong to features that Tidegate refuses, or repeat these in a parsed form.
_ACTIONS = {
    "protocol": _struct(
        minReaderVersion=_INT, minWriterVersion=_INT, readerFeatures=_TEXTS, writerFeatures=_TEXTS
    ),
    "metaData": _struct(
        id=_TEXT,
        name=_TEXT,
        description=_TEXT,
        format=_struct(provider=_TEXT, options=_MAP),
        schemaString=_TEXT,
        partitionColumns=_TEXTS,
        createdTime=_LONG,
        configuration=_MAP,
    ),
    "txn": _struct(appId=_TEXT, version=_LONG, lastUpdated=_LONG),
    "domainMetadata": _struct(domain=_TEXT, configuration=_TEXT, removed=_BOOL),
    "add": _struct(**_FILE, modificationTime=_LONG, stats=_TEXT, tags=_MAP),
    "remove": _struct(**_FILE, deletionTimestamp=_LONG, extendedFileMetadata=_BOOL),
}
_BATCH_ROWS = 8192


def read_actions(store: Store, keys: Sequence[str], kinds: Sequence[str]) -> Iterator[Action]:
    """The actions of these kinds. The other columns are not fetched."""
    for key in keys:
        try:
            with store.open_reader(key) as source:
                file = pq.ParquetFile(source, pre_buffer=False)
                present = [kind for kind in kinds if kind in file.schema_arrow.names]
                wanted = [f"{kind}.{field.name}" for kind in present for field in _ACTIONS[kind]]
                if "add" in present:
                    # One leaf is enough to tell which files have statistics in this form.
                    leaves = (column.path for column in file.schema)
                    wanted += [path for path in leaves if path.startswith("add.stats_parsed.")][:1]
                for batch in file.iter_batches(_BATCH_ROWS, columns=wanted, use_threads=False):
                    for kind, column in zip(batch.schema.names, batch.columns, strict=True):
                        yield from ({kind: fields} for fields in column.drop_null().to_pylist())
        except pa.ArrowException as error:
            raise Error(f"the checkpoint {key} of {store.url} is damaged: {error}") from error


def is_due(version: int, properties: Mapping[str, str]) -> bool:
    # Such a table keeps its statistics only in a form that would be lost here.
    if properties.get("delta.checkpoint.writeStatsAsJson", "").lower() == "false":
        return False
    given = properties.get("delta.checkpointInterval", "")
    interval = int(given) if given.isdecimal() else 0
    return version > 0 and version % (interval or _DEFAULT_INTERVAL) == 0


def write_checkpoint(store: Store, version: int, properties: Mapping[str, str]) -> None:
    segment = find_segment(store, version)
    if segment is None or segment.first == version:
        return
    recent = {
        _subject(kind, fields): {kind: fields}
        for commit in read_commits(store, segment.first, version)
        for action in commit.actions()
        for kind, fields in action.items()
        if kind in _ACTIONS and fields is not None
    }

    def actions() -> Iterator[Action]:
        yield from recent.values()
        for action in read_actions(store, segment.checkpoint_keys, list(_ACTIONS)):
            if _subject(*next(iter(action.items()))) in recent:
                continue
            add = action.get("add", {})
            if add.get("stats_parsed") is not None and not add.get("stats"):
                raise Error("it would lose statistics that the last one has only as stats_parsed")
            yield action

    expiry = _tombstone_expiry(properties)
    rows = _as_table(action for action in actions() if _is_kept(action, expiry))
    # Only a conditional write is flushed, and after a power cut no reader gets past half a file.
    flushed = is_on_disk(store)
    with contextlib.suppress(AlreadyExistsError):
        store.put(f"{stem_of(version)}.checkpoint.parquet", as_parquet(rows), if_absent=flushed)
    if (read_hint(store) or 0) < version:
        store.put(HINT_KEY, json.dumps({"version": version, "size": rows.num_rows}).encode())


def _subject(kind: str, fields: Mapping[str, Any]) -> tuple[object, ...]:
    """Of the actions with one subject, only the newest counts."""
    if kind in ("add", "remove"):
        vector = fields.get("deletionVector") or {}
        place = (vector.get(name) for name in ("storageType", "pathOrInlineDv", "offset"))
        return "file", unquote(fields["path"]), *place
    return kind, fields.get("appId"), fields.get("domain")


def _tombstone_expiry(properties: Mapping[str, str]) -> float:
    """In milliseconds since 1970. With a retention that is not understood, all are kept."""
    retention = properties.get("delta.deletedFileRetentionDuration", _DEFAULT_RETENTION)
    parts = re.fullmatch(r"(?:interval +)?(\d+) +([a-z]+?)s?", retention.strip().lower())
    if parts is None or parts[2] not in _SECONDS_IN:
        return 0
    return (time.time() - int(parts[1]) * _SECONDS_IN[parts[2]]) * 1000


def _is_kept(action: Action, expiry: float) -> bool:
    if "remove" in action:
        return (action["remove"].get("deletionTimestamp") or 0) >= expiry
    return not action.get("domainMetadata", {}).get("removed")


def _as_table(actions: Iterator[Action]) -> pa.Table:
    """In batches, since an action takes far more memory in Python than in Arrow."""
    schema, batches, rows = pa.schema(_ACTIONS), [], []
    for action in actions:
        rows.append(action)
        if len(rows) == _BATCH_ROWS:
            batches.append(pa.RecordBatch.from_pylist(rows, schema))
            rows.clear()
    return pa.Table.from_batches([*batches, pa.RecordBatch.from_pylist(rows, schema)])
