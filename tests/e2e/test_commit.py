"""`tidegate commit`, one process at a time."""

import json
import re
import shlex
import signal
import subprocess
from itertools import accumulate

import pytest

from canned_store import canned_store
from command_support import json_lines, on_terminal, only_line, read_tree, serve, wait_until
from commit_race import add, added_files, lines, new_table, read_log

TABLE = "s3://bucket/t"
FIRST = "t/_delta_log/00000000000000000001.json"
REMOVE = {"remove": {"path": "a", "dataChange": True}}


def commit(tidegate, table, actions, *flags, **options):
    return tidegate.run("commit", table, "-", *flags, input=actions, **options)


def resume_flags(stderr):
    return shlex.split(re.search(r"the same actions with (--read-version .*)", stderr)[1])


@pytest.fixture
def table(tidegate, tmp_path):
    """A local table at version 0."""
    assert commit(tidegate, "t", new_table()).stdout == "0\n"
    return tmp_path / "t"


@pytest.fixture
def faulty_table(tidegate, start_model_store):
    """Makes TABLE at version 0, on a model store with these faults."""

    def make(*faults):
        store = serve(tidegate, start_model_store, *(w for f in faults for w in ("--fault", f)))
        commit(tidegate, TABLE, new_table())
        return store

    return make


def test_each_commit_prints_its_version(tidegate, table, tmp_path):
    (tmp_path / "a.json").write_text(lines(add("a"), add("b")))
    done = tidegate.run("commit", "--quiet", f"file://{table}/", "a.json")
    assert (done.stdout, done.stderr) == ("1\n", "")
    result, stats = json_lines(commit(tidegate, "t", lines(add("c")), "--json", "--stats").stdout)
    assert result == {"op": "commit", "url": "t", "version": 2, "already_committed": False}
    assert stats["op"] == "stats"
    assert sorted(added_files(read_log(table))) == [("a", 1), ("b", 1), ("c", 2)]


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\n\n")]
)
def test_a_file_as_people_save_it(tidegate, table, tmp_path, encoding, line_end):
    text = lines(add("é"), add("日本"))
    (tmp_path / "a.json").write_bytes(text.strip().replace("\n", line_end).encode(encoding))
    tidegate.run("commit", "t", "a.json")
    assert (tmp_path / FIRST).read_bytes().partition(b"\n")[2] == text.encode()


def test_a_malformed_action_is_named_before_anything_is_sent(tidegate, tmp_path):
    text = lines(add("a")) + "\n" + lines({"add": {"path": "b"}})
    (tmp_path / "a.json").write_text(text)
    for file, name in (("a.json", "a.json"), ("-", "stdin")):
        done = tidegate.run("commit", TABLE, file, "--stats", input=text, status=2)
        assert done.stderr.startswith(f"tidegate: {name}: line 3: `add` needs")
        assert done.stdout == "" and "no requests were sent" in done.stderr


@pytest.mark.parametrize(
    ("line", "status", "phrase"),
    [
        ("t missing.json", 1, "missing.json: No such file"),
        ("t t", 1, "t: Is a directory"),
        ("t /dev/null", 2, "there are no actions"),
        ("other -", 1, "there is no table here"),
        ("t/_delta_log -", 2, "without `_delta_log`"),
        ("- t", 2, "the table comes first"),
        ("a.json s3://bucket/t", 2, "TABLE FILE"),
        ("t - --read-version 1", 2, "past the log's head"),
        ("t - --read-version 0 --id ''", 2, "--id needs a value"),
        ("t - -o conditional_put=disabled", 1, "conditional writes are off"),
    ],
)
def test_a_refusal_changes_nothing(tidegate, table, tmp_path, line, status, phrase):
    before = read_tree(tmp_path)
    done = tidegate.run("commit", *shlex.split(line), input=lines(add("a")), status=status)
    assert phrase in only_line(done.stderr)
    assert (done.stdout, read_tree(tmp_path)) == ("", before)


def test_a_schema_that_no_reader_can_load_is_refused(tidegate, table):
    metadata = json.loads(new_table().splitlines()[1])["metaData"] | {"schemaString": "oops"}
    done = commit(tidegate, "t", lines({"metaData": metadata}), status=2)
    assert "stdin: line 1: `schemaString` must" in only_line(done.stderr)
    assert list(read_log(table)) == [0]


def test_a_huge_ca_bundle_is_refused_by_its_size(tidegate, tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(65 << 20)
    done = commit(tidegate, TABLE, new_table(), "-o", "ca_bundle=big", status=2)
    assert "over the limit of 64 MiB" in only_line(done.stderr)


def test_a_locking_provider_refuses_commits_to_s3_alone(tidegate, faulty_table):
    store, locked = faulty_table(), {"AWS_S3_LOCKING_PROVIDER": "dynamodb"}
    done = commit(tidegate, TABLE, lines(add("a")), env=locked, status=1)
    assert "AWS_S3_LOCKING_PROVIDER" in only_line(done.stderr)
    assert store.keys()[1:] == []
    tidegate.run("ls", TABLE + "/", env=locked)
    commit(tidegate, "t", new_table(), env=locked)


def test_a_lower_txn_warns(tidegate, table):
    def txn(number):
        return lines(add(str(number)), {"txn": {"appId": "daily", "version": number}})

    commit(tidegate, "t", txn(2))
    for flags in ([], ["--read-version", 0]):
        done = commit(tidegate, "t", txn(1), "--json", *flags)
        assert json.loads(done.stdout)["already_committed"]
        assert "txn 1 of the app 'daily', since the log has its txn 2" in only_line(done.stderr)


def test_a_conflict_names_the_winner(tidegate, table):
    for action in (add("a"), REMOVE):
        commit(tidegate, "t", lines(action))
    done = commit(tidegate, "t", lines(REMOVE), "--read-version", 1, "--json", status=3)
    assert "conflict with version 2: it also removed 'a'" in only_line(done.stderr)
    error = json.loads(done.stdout)["error"]
    assert (error["code"], error["winning_version"]) == ("conflict", 2)
    assert commit(tidegate, "t", lines(add("b")), "--read-version", 0).stdout == "3\n"


def test_a_table_is_created_once(tidegate):
    assert commit(tidegate, "t", new_table(), "--read-version", -1).stdout == "0\n"
    done = commit(tidegate, "t", new_table(), "--read-version=-1", status=3)
    assert "it created the table" in only_line(done.stderr)


@pytest.mark.parametrize(
    ("actions", "flags"),
    [([], ["--read-version", 0, "--id", "job 7"]), ([{"txn": {"appId": "x", "version": 7}}], [])],
)
def test_a_repeat_is_already_committed(tidegate, table, actions, flags):
    text = lines(add("a"), *actions)
    assert commit(tidegate, "t", text, *flags).stderr == ""
    commit(tidegate, "t", lines(add("b")))
    done = commit(tidegate, "t", text, *flags)
    assert done.stdout == "1\n" and "already committed" in only_line(done.stderr)
    result = json.loads(commit(tidegate, "t", text, *flags, "--json").stdout)
    assert (result["version"], result["already_committed"]) == (1, True)
    assert len(read_log(table)) == 3


def test_a_commit_that_was_made_is_never_a_failure(tidegate, table):
    with open("/dev/full", "wb") as full:
        done = commit(tidegate, "t", lines(add("a")), stdout=full)
    assert "the commit was made" in only_line(done.stderr)
    assert added_files(read_log(table)) == [("a", 1)]


def test_a_lost_reply_is_settled_by_reading(tidegate, faulty_table):
    store = faulty_table(f"op=put,key={FIRST},times=1,effect=lose_reply")
    done = commit(tidegate, TABLE, lines(add("a")))
    assert (done.stdout, done.stderr, store.keys()[1:]) == ("1\n", "", [FIRST])


def test_a_lost_race_is_shown(tidegate, faulty_table):
    faulty_table(f"op=put,key={FIRST},times=1,status=412,code=PreconditionFailed")
    done = commit(tidegate, TABLE, lines(add("a")), "--verbose", "--stats", "--json")
    assert "a lost race for version 1; trying again in" in only_line(done.stderr)
    [counts] = json_lines(done.stdout)[-1]["tables"]
    assert counts.pop("backoff") > 0
    assert counts == {"table": f"{TABLE}/", "commits": 1, "appends": 1, "lost_races": 1}


def test_a_long_wait_says_why(tidegate, faulty_table, tmp_path):
    faulty_table(f"op=put,key={FIRST},status=412,code=PreconditionFailed")
    (tmp_path / "a.json").write_text(lines(add("a")))
    with on_terminal(tidegate, 80, "commit", TABLE, "a.json") as pieces:
        assert any(b"retrying after a lost race for version 1" in p for p in accumulate(pieces))


@pytest.mark.parametrize("id_flags", [[], ["--read-version", 0, "--id", "it's $HOME"]])
def test_an_unknown_outcome_is_settled_by_the_flags_that_it_names(tidegate, faulty_table, id_flags):
    store = faulty_table(
        f"op=put,key={FIRST},times=1,effect=lose_request",
        f"op=put,key={FIRST},times=1,status=403",
    )
    done = commit(tidegate, TABLE, lines(add("a")), "--json", *id_flags, status=4)
    error, flags = json.loads(done.stdout)["error"], resume_flags(only_line(done.stderr))
    assert flags == ["--read-version", str(error["read_version"]), "--id", error["commit_id"]]
    for already in (False, True):
        result = json.loads(commit(tidegate, TABLE, lines(add("a")), "--json", *flags).stdout)
        assert (result["version"], result["already_committed"]) == (1, already)
    assert store.keys()[1:] == [FIRST]


def test_a_commit_that_no_read_back_can_settle_stays_and_is_resumed(
    tidegate, faulty_table, start_server
):
    store = faulty_table()

    def answer(asked):
        if store.keys()[1:]:
            return 500, {}, b""
        reply = store.relay(asked)
        return (500, {}, b"") if store.keys()[1:] else reply

    front = start_server(canned_store, answer)
    flags = ["-o", "commit_timeout=2", "-o", "conditional_put=trust"]
    done = commit(tidegate, TABLE, lines(add("a")), *flags, endpoint=front.endpoint, status=4)
    assert "DELETE" not in {asked.method for asked in front.requests}
    done = commit(tidegate, TABLE, lines(add("a")), *resume_flags(only_line(done.stderr)))
    assert "already committed" in done.stderr
    assert (done.stdout, store.keys()[1:]) == ("1\n", [FIRST])


@pytest.mark.parametrize("refusal", ["409,code=ConditionalRequestConflict", "429"])
def test_a_refusal_that_wrote_nothing_leaves_no_gap(tidegate, faulty_table, refusal):
    store = faulty_table(f"op=put,key={FIRST},times=1,status={refusal}")
    done = commit(tidegate, TABLE, lines(add("a")), "--verbose")
    assert f"HTTP {refusal[:3]}" in done.stderr
    assert (done.stdout, store.keys()[1:]) == ("1\n", [FIRST])


def test_an_interrupt_during_the_write_says_how_to_resume(tidegate, faulty_table, tmp_path):
    store = faulty_table(f"op=put,key={FIRST},effect=delay_reply,delay=5m")
    (tmp_path / "a.json").write_text(lines(add("a")))
    with tidegate.start("commit", TABLE, "a.json", "--quiet") as process:
        wait_until(lambda: store.keys()[1:] == [FIRST])
        process.send_signal(signal.SIGINT)
        stdout, stderr = process.communicate(timeout=30)
    assert (process.returncode, stdout) == (130, b"")
    done = tidegate.run("commit", TABLE, "a.json", *resume_flags(stderr.decode()))
    assert (done.stdout, store.keys()[1:]) == ("1\n", [FIRST])


def test_an_interrupt_while_the_actions_come_commits_none(tidegate, table):
    with tidegate.start("commit", "t", "-", stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so the command is reading by the time this returns.
        process.stdin.write(lines(*(add(str(n)) for n in range(2000))).encode())
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30) == (b"", b"tidegate: interrupted\n")
    assert (process.returncode, list(read_log(table))) == (130, [0])


def test_a_store_that_ignores_conditions_is_refused(tidegate, start_model_store):
    store = serve(tidegate, start_model_store, "--dialect", "cos")
    done = commit(tidegate, TABLE, new_table(), status=1)
    assert "does not enforce" in only_line(done.stderr)
    assert store.keys() == []
