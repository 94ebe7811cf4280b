"""Jobs on folders and streams whose store misleads them or holds them up, over real HTTP."""

import os
import select
import subprocess
import time

import pytest

from canned_store import listing
from command_support import (
    MIB,
    QUICK,
    intercept,
    json_lines,
    noise,
    read_tree,
    serve,
    wait_until,
    write_tree,
)

DENIED = (403, {}, b"<Error><Code>AccessDenied</Code></Error>")
SMALL_BUFFER = ["-o", "part_size=5MiB", "-o", "max_buffer_bytes=10MiB"]
LISTED_TIME = 1577836800  # Of every object in a canned listing.


@pytest.fixture
def store(tidegate, start_model_store):
    return serve(tidegate, start_model_store)


def paged(store, pages):
    """Answers as `store` does, but lists these pages of one-letter keys. None is a refusal."""

    def answer(asked):
        if "list-type" not in asked.query:
            return store.relay(asked)
        number = int(asked.query.get("continuation-token", 0))
        if pages[number] is None:
            return DENIED
        return listing(pages[number], str(number + 1) if number + 1 < len(pages) else None)

    return answer


def sync(tidegate, *arguments):
    records = json_lines(tidegate.run("sync", "--json", *arguments).stdout)
    return sorted((record["action"], record["url"][-1]) for record in records)


def settled(count):
    """The value of `count()` once it has stopped growing. On a busy machine it may be too low."""
    wait_until(count)
    last = 0
    while last != (last := count()):
        time.sleep(0.5)
    return last


@pytest.mark.parametrize("pages", [["ef", "cd", "ab"], ["ab", "ef", "dc"], ["af", "", "be", "cd"]])
@pytest.mark.parametrize("sides", [("s3://bucket", "d"), ("d", "s3://bucket")], ids=["down", "up"])
def test_sync_with_pages_out_of_order(tidegate, store, start_server, tmp_path, pages, sides):
    store.write(dict.fromkeys("abcdef", b"1"))
    write_tree(tmp_path / "d", dict.fromkeys("acdfg", b"1"))
    # As new as the objects that they face, so that any copy of these is needless.
    when = time.time() + 3600 if sides[1] == "d" else LISTED_TIME
    for path in (tmp_path / "d").iterdir():
        os.utime(path, (when, when))
    intercept(tidegate, start_server, paged(store, pages))

    copied, removed = ("be", "g") if sides[1] == "d" else ("g", "be")
    expected = [("copy", key) for key in copied] + [("remove", key) for key in removed]
    assert sync(tidegate, "--delete", "--update", *sides) == expected
    assert read_tree(tmp_path / "d") == store.contents()


@pytest.mark.parametrize("pages", [[None], ["a", None], [""]], ids=["first", "second", "empty"])
def test_a_failed_or_empty_listing_deletes_nothing(tidegate, store, start_server, tmp_path, pages):
    store.write({"a": b"1"})
    write_tree(tmp_path / "d", {"0": b"1", "z": b"1"})
    intercept(tidegate, start_server, paged(store, pages))
    tidegate.run("sync", "--delete", "s3://bucket", "d", status=1)
    assert {"0", "z"} <= read_tree(tmp_path / "d").keys()


def test_a_missing_source_deletes_nothing(tidegate, store):
    store.write({"p/a": b"1"})
    for source in ("none", "s3://bucket/none", "s3://none"):
        assert "none" in tidegate.run("sync", "--delete", source, "s3://bucket/p", status=1).stderr
    assert store.keys() == ["p/a"]


def test_a_checksum_sync_tells_apart_files_with_one_crc(tidegate, start_model_store, tmp_path):
    server = start_model_store("--dialect", "gcs")
    line = ["--checksum", "d", "gs://bucket", "--endpoint-url", server.endpoint]
    # Each ends in the CRC-32C of the rest, so the CRC-32C of the whole is the same.
    for data in (bytes(32) + b"\xaa\x36\x91\x8a", b"\xff" * 32 + b"\x43\xab\xa8\x62"):
        write_tree(tmp_path / "d", {"a": data})
        assert sync(tidegate, *line, "--no-sign-request") == [("copy", "a")]


def test_a_listing_waits_for_the_copies(tidegate, start_server):
    def answer(asked):
        if "list-type" not in asked.query:
            return 503, {"Retry-After": "100"}, b""
        number = int(asked.query.get("continuation-token", 0))
        pages.append(number)
        assert number < 100
        return listing((f"{number:03}{n:03}" for n in range(1000)), str(number + 1))

    pages = []
    intercept(tidegate, start_server, answer)
    with tidegate.start("sync", "s3://bucket", "d", "--concurrency", "2") as process:
        wait_until(lambda: len(pages) > 10)
        assert settled(lambda: len(pages)) < 100
        assert process.poll() is None


def test_a_slow_reader_of_cat_holds_back_the_download(tidegate, store, start_server):
    data = noise(60 * MIB)
    store.write({"k": data})
    front = intercept(tidegate, start_server, store.relay)
    with tidegate.start("cat", "s3://bucket/k", *SMALL_BUFFER) as process:
        assert settled(lambda: len(front.gets())) <= 5
        assert process.stdout.read() == data


def test_a_throttled_upload_holds_back_a_fast_writer(tidegate, store, start_server):
    def answer(asked):
        return (503, {}, b"") if throttled and asked.method == "PUT" else store.relay(asked)

    throttled = True
    intercept(tidegate, start_server, answer)
    data, taken = memoryview(noise(40 * MIB)), 0
    line = ["cp", "-", "s3://bucket/k", *SMALL_BUFFER, *QUICK]
    with tidegate.start(*line, stdin=subprocess.PIPE) as process:
        pipe = process.stdin.fileno()
        os.set_blocking(pipe, False)
        while taken < len(data) and select.select([], [pipe], [], 0.5 if taken > MIB else 60)[1]:
            taken += os.write(pipe, data[taken:])
        assert taken <= 25 * MIB
        throttled = False
        os.set_blocking(pipe, True)
        process.stdin.write(data[taken:])
        process.stdin.close()
        assert process.wait(60) == 0
    assert store.contents() == {"k": data}
