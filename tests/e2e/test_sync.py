"""sync, mv and the flags that they share with cp and rm. src/transfer tests their faults."""

import os
import re
import signal
import struct
import subprocess
import time
from datetime import UTC, datetime

import pytest

from command_support import (
    MIB,
    intercept,
    json_lines,
    noise,
    read_tree,
    serve,
    wait_until,
    write_tree,
)

FILES = {"a.html": b"1", "empty": b"", "sub/b.tmp": b"22", "sub/deep/c d+%?#é.csv": b"333"}


@pytest.fixture
def store(tidegate, start_model_store):
    return serve(tidegate, start_model_store)


def write_old_tree(folder, files):
    write_tree(folder, files)
    for name in files:
        os.utime(folder / name, (time.time() - 3600,) * 2)


def actions(done):
    return sorted((one["action"], one["url"]) for one in json_lines(done.stdout))


def test_a_folder_is_mirrored_through_minio(tidegate, bucket, tmp_path):
    def sync(*arguments):
        return actions(tidegate.run("sync", "--json", *arguments, endpoint=bucket.endpoint))

    write_old_tree(tmp_path / "in", FILES | {"large": noise(17 * MIB)})
    url = bucket.url("p")
    assert len(sync("in", url)) == len(sync(url, "out")) == 5
    assert sync("in", url) == sync(url, "out") == sync("out", url) == []
    assert sync("--checksum", "in", url) == sync("--checksum", url, "out") == []
    head = bucket.s3.head_object(Bucket=bucket.name, Key="p/a.html")
    assert head["ContentType"] == "text/html"

    write_old_tree(tmp_path / "in", {"a.html": b"2"})
    (tmp_path / "in/empty").unlink()
    assert sync("--update", "in", url) == sync("--size-only", "in", url) == []
    assert sync("--delete", "in", url) == [
        ("copy", f"{url}/a.html"),
        ("remove", f"{url}/empty"),
    ]
    sync("--delete", url, "out")
    assert read_tree(tmp_path / "out") == read_tree(tmp_path / "in")


def test_mv_and_no_clobber_on_minio(tidegate, bucket, tmp_path):
    tidegate.env["AWS_ENDPOINT_URL"] = bucket.endpoint
    write_tree(tmp_path / "in", {"a": b"new", "b": b"new", "large": noise(9 * MIB)})
    bucket.write("p/a", b"old")
    done = tidegate.run("mv", "-r", "--no-clobber", "in", bucket.url("p"))
    assert f"skipped in/a: {bucket.url('p/a')} exists\n" in done.stdout and done.stderr == ""
    assert read_tree(tmp_path / "in") == {"a": b"new"}

    alias = "endpoint=" + bucket.endpoint.replace("127.0.0.1", "localhost")
    done = tidegate.run("mv", bucket.url("p/a"), bucket.url("p/"), "--dst-option", alias, status=2)
    assert "onto itself" in done.stderr
    tidegate.run("mv", "-r", "--no-clobber", bucket.url("p"), bucket.url("q"))
    assert bucket.keys() == ["q/a", "q/b", "q/large"]
    assert (bucket.read("q/a"), bucket.read("q/large")) == (b"old", noise(9 * MIB))


@pytest.mark.parametrize("data", [b"", b"packed"])
def test_no_clobber_inside_a_bucket_keeps_the_headers(tidegate, bucket, data):
    headers = {
        "CacheControl": "public,  max-age=60",
        "ContentDisposition": 'attachment; filename="a b.txt"',
        "ContentEncoding": "gzip",
        "ContentLanguage": "de",
        "ContentType": "text/plain",
        "Expires": datetime(2040, 1, 1, tzinfo=UTC),
    }
    bucket.s3.put_object(Bucket=bucket.name, Key="a", Body=data, **headers)
    tidegate.run("cp", "--no-clobber", bucket.url("a"), bucket.url("b"), endpoint=bucket.endpoint)
    copy = bucket.s3.head_object(Bucket=bucket.name, Key="b")
    assert {name: copy.get(name) for name in headers} == headers


def test_no_clobber_from_stdin_and_to_a_disk(tidegate, store, tmp_path):
    for text in ("first", "second"):
        tidegate.run("cp", "--no-clobber", "-", "s3://bucket/k.json", input=text)
        tidegate.run("cp", "--no-clobber", "-", "file", input=text)
    data, headers = store.send("GET", "k.json")
    assert (data, headers["Content-Type"]) == (b"first", "application/json")
    assert read_tree(tmp_path) == {"file": b"first"}


@pytest.mark.parametrize(
    "line",
    [
        "cp -r in s3://bucket/p",
        "cp -r --no-clobber s3://bucket/p out",
        "cp -r in out --exclude * --include sub/* --exclude *.tmp",
        "mv -r in s3://bucket/p --exclude *.tmp",
        "mv s3://bucket/p/extra out/",
        "sync --delete in s3://bucket/p",
        "sync --delete s3://bucket/p in --exclude sub/deep/",
        "rm -r in",
        "rm -r s3://bucket --exclude * --include *.html",
        "rm in/empty",
    ],
)
def test_a_dry_run_changes_nothing_and_foretells_the_real_one(tidegate, store, tmp_path, line):
    write_tree(tmp_path / "in", FILES)
    (tmp_path / "in/broken").symlink_to("nowhere")
    store.write({"p/extra": b"0", "p/a.html": b"long"})
    before = (read_tree(tmp_path), store.contents())
    tried = tidegate.run("--dry-run", "--json", *line.split())
    assert (read_tree(tmp_path), store.contents()) == before
    assert all(one["dry_run"] for one in json_lines(tried.stdout))
    assert actions(tidegate.run("--json", *line.split())) == actions(tried)
    assert (read_tree(tmp_path), store.contents()) != before


def test_rm_leaves_what_is_excluded(tidegate, tmp_path):
    write_tree(tmp_path, {"in/a.tmp": b"", "in/keep": b"", "other/b.tmp": b"", "other/keep": b""})
    (tmp_path / "in/link").symlink_to("../other")
    done = tidegate.run("rm", "-r", "in", "--exclude", "*", "--include", "*.tmp")
    assert done.stdout == "removed in/a.tmp\n" and "in/link is a symbolic link" in done.stderr
    assert sorted(os.listdir(tmp_path / "in")) == ["keep", "link"]
    assert len(read_tree(tmp_path / "other")) == 2


def test_the_end_of_a_log_names_every_failure(tidegate, start_model_store, tmp_path):
    serve(tidegate, start_model_store, "--fault", "op=put,key=bad,status=403,times=2")
    write_old_tree(tmp_path / "in", {"bad1": b"1", "bad2": b"1", "good": b"1", "later": b"1"})
    line = ("sync", "in", "s3://bucket", "--concurrency", "1")
    log = tidegate.run(*line, status=1, stderr=subprocess.STDOUT).stdout.splitlines()
    assert sorted(line.split()[1] for line in log[-2:]) == [f"s3://bucket/bad{n}:" for n in "12"]
    assert sorted(tidegate.run(*line).stdout.splitlines()) == [
        f"copied in/bad{n} -> s3://bucket/bad{n}" for n in "12"
    ]


@pytest.mark.parametrize("verb", ["sync --delete", "mv -r"])
def test_an_interrupt_aborts_uploads_and_deletes_nothing(
    tidegate, start_model_store, tmp_path, verb
):
    store = serve(tidegate, start_model_store, "--fault", "op=complete_upload,effect=hang,times=1")
    files = {"large": noise(9 * MIB), "small": b"1"}
    write_old_tree(tmp_path / "in", files)
    store.write({"extra": b"0"})
    with tidegate.start(*verb.split(), "in", "s3://bucket") as process:
        wait_until(lambda: store.open_uploads() and store.keys() == ["extra", "small"])
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert (store.open_uploads(), store.keys()) == (0, ["extra", "small"])
    assert read_tree(tmp_path / "in") == files
    left = tidegate.run("sync", "--dry-run", "in", "s3://bucket").stdout
    assert left == "would copy in/large -> s3://bucket/large\n"


def test_files_that_are_rewritten_during_a_paced_sync_go_next_time(
    tidegate, start_model_store, tmp_path
):
    store = serve(tidegate, start_model_store, "--limit", "class=write,rate=150")
    old, new = ({str(number): data for number in range(150)} for data in (b"old", b"new"))
    write_tree(tmp_path / "in", old)
    with tidegate.start("sync", "--quiet", "in", "s3://bucket") as process:
        wait_until(store.keys)
        write_tree(tmp_path / "in", new)
        process.communicate(timeout=60)
    tidegate.run("sync", "in", "s3://bucket")
    assert store.contents() == new


@pytest.mark.parametrize("sides", [("s3://bucket", "local"), ("local", "s3://bucket")])
def test_an_etag_of_zeros_vouches_for_nothing(tidegate, store, start_server, tmp_path, sides):
    zeros, year = "0" * 32 + "-1", b"2020"

    def answer(asked):
        status, headers, body = store.relay(asked)
        body = re.sub(rb"<ETag>.*?</ETag>", f"<ETag>{zeros}</ETag>".encode(), body)
        body = re.sub(rb"(?<=<LastModified>)\d{4}", year, body)
        return status, headers | {"Etag": zeros, "Content-Length": str(len(body))}, body

    intercept(tidegate, start_server, answer)
    write_tree(tmp_path / "local", {"a": b"1"})
    store.write({"a": b"2"})
    tidegate.run("sync", *sides)
    store.write({"a": b"3"})
    year = b"2021"
    tidegate.run("sync", *sides)
    assert store.contents() == read_tree(tmp_path / "local")


def test_a_file_that_is_replaced_keeps_its_acl(tidegate, tmp_path):
    write_tree(tmp_path, {"new": b"new", "private": b"old"})
    # The owner and user 1234 may read and write, which shows as mode 0660. The group may not.
    entries = [(1, 6, -1), (2, 6, 1234), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(tmp_path / "private", "system.posix_acl_access", acl)
    tidegate.run("cp", "new", "private")
    assert os.getxattr(tmp_path / "private", "system.posix_acl_access") == acl
