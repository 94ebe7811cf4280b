"""What a commit is refused for, and that the commits of other writers are not refused."""

import json
import shutil
import subprocess
from datetime import UTC, date, datetime
from decimal import Decimal

import deltalake
import pyarrow as pa
import pytest

import tidegate
from commit_race import read_log
from delta_support import actions, commit_by_hand, ids_by_deltalake
from tidegate import delta


@pytest.fixture
def table(tmp_path):
    rows = pa.table({"id": [1], "name": ["a"], "day": [date(2024, 5, 1)]})
    delta.append(tmp_path / "table", rows, partition_by="day")
    return tmp_path / "table"


def column(name, kind, **more):
    return {"name": name, "type": kind, "nullable": True, "metadata": {}} | more


def schema(*columns):
    return {"schemaString": json.dumps({"type": "struct", "fields": columns})}


def protocol(reader, writer, **features):
    return {"minReaderVersion": reader, "minWriterVersion": writer} | features


ID, NAME, DAY = column("id", "long"), column("name", "string"), column("day", "date")

# An action's name, the fields that replace those of the table's own, and words of the error.
MISTAKES = [
    ("metaData", {"schemaString": "oops"}, "schemaString"),
    ("metaData", {"schemaString": "{}"}, "schemaString"),
    ("metaData", schema(ID, NAME, DAY, column("n", "int64")), "int64"),
    ("metaData", schema(ID, NAME, DAY, column("n", "decimal(39,2)")), "decimal"),
    ("metaData", schema(ID, NAME, DAY, {"name": "n", "type": "long"}), "nullable"),
    ("metaData", schema(ID, NAME, DAY, column("n", {"type": "array"})), "containsNull"),
    ("metaData", schema(ID, NAME, DAY, column("ID", "long")), "twice"),
    ("metaData", schema(ID, NAME, DAY, column("n", "timestamp_ntz")), "timestampNtz"),
    ("metaData", schema(ID, NAME, DAY, column("n", "long", nullable=False)), "allows no null"),
    ("metaData", schema(ID, column("name", "long"), DAY), "from string to long"),
    ("metaData", schema(ID, NAME), "not in the schema"),
    ("metaData", {"partitionColumns": ["id"]}, "partition columns change"),
    ("metaData", {"format": {}}, "provider"),
    ("metaData", {"createdTime": "today"}, "createdTime"),
    ("metaData", {"configuration": {"delta.columnMapping.mode": "name"}}, "column mapping"),
    ("metaData", {"configuration": {"delta.checkpointInterval": "often"}}, "whole number"),
    ("protocol", protocol(9, 2), "minReaderVersion"),
    ("protocol", protocol(3, 7), "readerFeatures"),
    ("protocol", protocol(3, 7, readerFeatures=["x"], writerFeatures=["x"]), "no supported"),
    ("add", {"partitionValues": {"day": "yesterday"}}, "yesterday"),
    ("add", {"partitionValues": {"day": "2024-02-30"}}, "2024-02-30"),
    ("add", {"partitionValues": {}}, "lacks 'day'"),
    ("add", {"partitionValues": {"day": None, "x": "1"}}, "not partitioned by 'x'"),
    ("add", {"path": "./a.parquet"}, "has `.` or `..`"),
    ("add", {"stats": "oops"}, "stats"),
    ("add", {"stats": '{"numRecords":"many"}'}, "numRecords"),
    ("add", {"stats": '{"numRecords":1,"minValues":{"id":"low"}}'}, "minValues"),
    ("add", {"tags": {"a": 1}}, "tags"),
    ("add", {"deletionVector": {}}, "storageType"),
    ("add", {"path": "a#b.parquet"}, "%23"),
    ("add", {"path": "a:b.parquet"}, "%3A"),
    ("add", {"path": "%ff.parquet"}, "UTF-8"),
]


def test_each_mistake_is_refused(table):
    log = tidegate.CommitLog(table)
    for kind, fields, words in MISTAKES:
        with pytest.raises(tidegate.InvalidArgumentError, match=words):
            log.append([{kind: actions(table, kind)[0] | fields}])
    assert (log.latest(), ids_by_deltalake(table)) == (0, [1])


def test_files_are_held_against_the_newest_schema_however_far_back(table):
    first_add = actions(table, "add")[0]
    repartitioned = actions(table, "metaData")[0] | {"partitionColumns": ["name"]}
    removal = {"path": first_add["path"], "dataChange": True}
    tidegate.CommitLog(f"{table}/").append([{"metaData": repartitioned}, {"remove": removal}])
    for _ in range(20):
        commit_by_hand(table, {"commitInfo": {}})
    log = tidegate.CommitLog(table)
    assert log.append([{"add": first_add | {"partitionValues": {"name": "a"}}}]).version == 22
    with pytest.raises(ValueError, match="not partitioned by 'day'"):
        log.append([{"add": first_add}])


def test_a_damaged_schema_can_be_repaired(table):
    good = actions(table, "metaData")[0]
    commit_by_hand(table, {"metaData": good | {"schemaString": "oops"}})
    tidegate.CommitLog(table).append([{"metaData": good}])
    assert ids_by_deltalake(table) == [1]


# A sanitizer cannot start within such a limit, and the tests in this folder never run under one.
@pytest.mark.parametrize("operand", ["a.json", "-"])
@pytest.mark.parametrize(
    ("mebibytes", "status", "phrase"), [(1025, 2, "more than 1024 MiB"), (1000, 1, "enough memory")]
)
def test_the_command_refuses_a_huge_file_unread(
    build_dir, tmp_path, operand, mebibytes, status, phrase
):
    limited = ["sh", "-c", 'ulimit -v 900000 && exec "$@"', "sh", build_dir / "tidegate"]
    with (tmp_path / "a.json").open("wb+", buffering=0) as file:
        file.truncate(mebibytes << 20)
        command = [*limited, "commit", "table", operand]
        done = subprocess.run(command, cwd=tmp_path, stdin=file, capture_output=True, timeout=60)
        assert (done.returncode, file.tell()) == (status, 0)
    assert phrase.encode() in done.stderr


def test_all_that_deltalake_commits_is_accepted(tmp_path):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    noon = datetime(2024, 5, 1, 12, 0, 0, 5)
    values = {
        "some text": "a b:%/é+&#",
        "real": 1.5,
        "flag": True,
        "price": Decimal("1.50"),
        "day": noon.date(),
        "local": noon,
        "moment": noon.replace(tzinfo=UTC),
    }
    columns = {name + end: [value, None] for name, value in values.items() for end in ("", "_2")}
    rows = pa.table({"id": [1, 2], "point": [{"x": 1}, None], "list": [[1], []], **columns})
    properties = {"delta.enableChangeDataFeed": "true"}
    deltalake.write_deltalake(theirs, rows, partition_by=list(values), configuration=properties)
    wider = rows.append_column("more", [[1, 2]])
    deltalake.write_deltalake(theirs, wider, mode="append", schema_mode="merge")
    deltalake.DeltaTable(theirs).alter.add_constraint({"positive": "id > 0"})
    deltalake.DeltaTable(theirs).optimize.compact()
    deltalake.DeltaTable(theirs).update({"id": "3"}, predicate="id = 2")
    deltalake.DeltaTable(theirs).restore(1)
    retyped = rows.set_column(0, "id", [[7.0, 8.0]])
    deltalake.write_deltalake(theirs, retyped, mode="overwrite", schema_mode="overwrite")

    shutil.copytree(theirs, ours, ignore=shutil.ignore_patterns("_delta_log"))
    for version, commit in sorted(read_log(theirs).items()):
        assert tidegate.CommitLog(ours).append(commit, read_version=version - 1).version == version
    assert ids_by_deltalake(ours) == [7, 8]
