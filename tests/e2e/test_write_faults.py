"""Writes and deletes that go wrong, over real HTTP."""

import pytest

from command_support import MIB, QUICK, intercept, json_lines, noise, only_line, serve, write_tree

# With no probe, a fault can strike only the command's own write.
CREATE = ["cp", "--json", "--no-clobber", "-o", "conditional_put=trust", *QUICK]
IN_PARTS = ["-o", "part_size=5MiB"]
LARGE = noise(5 * MIB + 1)
SERVER_ERROR = (500, {}, b"")


@pytest.fixture
def store(tidegate, start_model_store):
    return serve(tidegate, start_model_store)


def only_action(done):
    (record,) = json_lines(done.stdout)
    return record["action"]


@pytest.mark.parametrize("effect", ["lose_reply", "apply_then_refuse,status=500"])
@pytest.mark.parametrize(
    ("dialect", "url"),
    [("s3", "s3://bucket/k"), ("gcs", "gs://bucket/k"), ("azure", "az://bucket/k")],
)
def test_a_create_whose_reply_fails_succeeds(tidegate, start_model_store, dialect, url, effect):
    server = start_model_store("--dialect", dialect, f"--fault=op=put,times=1,effect={effect}")
    flags = ["--endpoint-url", server.endpoint, "--no-sign-request"]
    done = tidegate.run(*CREATE, "--stats", "-", url, *flags, input="ours")
    record, stats = json_lines(done.stdout)
    (writes,) = (limit for limit in stats["limits"] if limit["class"] == "write")
    assert (record["action"], writes["attempts"], writes["errors"]) == ("copy", 1, 1)
    assert tidegate.run("cat", url, *flags).stdout == "ours"


def test_a_create_that_lands_after_its_read_back_succeeds(tidegate, store, start_server):
    def answer(asked):
        puts = [one for one in front.requests if one.method == "PUT"]
        if asked.method == "PUT" and len(puts) == 1:
            return SERVER_ERROR
        if asked.method == "PUT":
            store.relay(puts[0])
        return store.relay(asked)

    front = intercept(tidegate, start_server, answer)
    assert only_action(tidegate.run(*CREATE, "-", "s3://bucket/k", input="ours")) == "copy"
    assert [asked.method for asked in front.requests[-4:]] == ["PUT", "HEAD", "PUT", "HEAD"]
    assert store.contents() == {"k": b"ours"}


def test_a_rival_with_the_same_bytes_is_not_taken_for_us(tidegate, store, start_server):
    def answer(asked):
        if asked.method != "PUT":
            return store.relay(asked)
        store.write({"k": asked.body})
        return SERVER_ERROR

    intercept(tidegate, start_server, answer)
    assert only_action(tidegate.run(*CREATE, "-", "s3://bucket/k", input="same")) == "skip"


@pytest.mark.parametrize("reply", ["code=InternalError", "body="])
@pytest.mark.parametrize("op", ["copy", "complete_upload"])
def test_a_200_that_is_no_success_keeps_the_source_until_one_is(
    tidegate, start_model_store, op, reply
):
    store = serve(tidegate, start_model_store, f"--fault=op={op},times=3,status=200,{reply}")
    store.write({"a": b"1"})
    # A conditional copy is made in parts.
    flags = ["--no-clobber", "-o", "conditional_put=trust"] if op == "complete_upload" else []
    line = ["mv", "s3://bucket/a", "s3://bucket/b", "-o", "client_max_retries=1", *flags, *QUICK]
    tidegate.run(*line, status=1)
    assert store.contents() == {"a": b"1"}
    tidegate.run(*line)
    assert (store.contents(), store.open_uploads()) == ({"b": b"1"}, 0)


@pytest.mark.parametrize(("writer", "status"), [("we", 0), ("a rival", 1)])
def test_no_such_upload_is_a_success_only_for_our_object(
    tidegate, store, start_server, tmp_path, writer, status
):
    def answer(asked):
        if asked.method != "POST" or "uploadId" not in asked.query:
            return store.relay(asked)
        # The object appears only after the first read-back.
        if not completions:
            completions.append(asked)
            return SERVER_ERROR
        if writer == "we":
            store.relay(completions[0])
        else:
            store.write({"k": LARGE})
        return 404, {}, b"<Error><Code>NoSuchUpload</Code></Error>"

    completions = []
    intercept(tidegate, start_server, answer)
    write_tree(tmp_path, {"k": LARGE})
    done = tidegate.run("cp", "k", "s3://bucket/", *IN_PARTS, *QUICK, status=status)
    assert ("NoSuchUpload" in done.stderr) == (status == 1)
    assert store.contents() == {"k": LARGE}


def test_the_parts_of_a_stream_are_equal_and_the_same_when_retried(
    tidegate, start_model_store, start_server
):
    faults = [f"--fault=op=upload_part,times=1,status={status}" for status in (500, 503)]
    store = serve(tidegate, start_model_store, "--dialect", "r2", *faults)
    front = intercept(tidegate, start_server, store.relay)
    data = noise(11 * MIB)
    tidegate.run("cp", "-", "s3://bucket/k", *IN_PARTS, *QUICK, input=data, text=False)
    sent = [(int(r.query["partNumber"]), r.body) for r in front.requests if r.method == "PUT"]
    assert len(sent) == 5
    assert set(sent) == {(n + 1, data[n * 5 * MIB :][: 5 * MIB]) for n in range(3)}
    assert store.contents() == {"k": data}


def test_a_batch_delete_retries_throttled_keys_and_names_the_others(tidegate, start_model_store):
    store = serve(
        tidegate,
        start_model_store,
        "--fault=key=busy,effect=key_error,code=SlowDown,times=2",
        "--fault=key=locked,effect=key_error,status=403",
    )
    store.write(dict.fromkeys(["a/busy", "a/fine", "b/fine", "b/locked"], b"1"))
    assert "SlowDown" in tidegate.run("rm", "-r", "s3://bucket/a", "--verbose", *QUICK).stderr
    assert "b/locked" in only_line(tidegate.run("rm", "-r", "s3://bucket/b", status=1).stderr)
    assert store.keys() == ["b/locked"]


@pytest.mark.parametrize(("dialect", "url"), [("gcs", "gs://bucket/k"), ("azure", "az://bucket/k")])
def test_mv_keeps_a_write_that_lands_just_before_its_delete(
    tidegate, start_model_store, start_server, dialect, url
):
    def answer(asked):
        if asked.method == "DELETE":
            tidegate.run("cp", "-", url, *direct, input="new")
        return store.relay(asked)

    store = serve(tidegate, start_model_store, "--dialect", dialect)
    front = intercept(tidegate, start_server, answer)
    direct = ["--endpoint-url", store.endpoint, "--no-sign-request"]
    tidegate.run("cp", "-", url, *direct, input="old")
    line = ["mv", url, "out", "--endpoint-url", front.endpoint, "--no-sign-request"]
    assert f"kept {url}: it changed" in only_line(tidegate.run(*line, status=1).stderr)
    assert tidegate.run("cat", url, *direct).stdout == "new"
