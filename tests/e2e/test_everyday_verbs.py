"""du, mb, rb, uploads, ls with filters, rm of several URLs, and what a copy is written with."""

import json
import re
import uuid

import pytest

from azure_support import connection_string
from canned_store import canned_store, relay
from command_support import MIB, json_lines, noise, only_line, serve, write_tree

FILES = {"d/a.csv": b"1" * 2000, "d/b.txt": b"22", "d/sub/c.csv": b"333", "d_old/x": b"4"}
FLAGS = ["--content-type", "a/b", "--cache-control", "max-age=60", "--metadata", "By=me,n=1=2"]
FLAGS += ["--metadata", '{"list": "x,<y>"}']
METADATA = {"by": "me", "n": "1=2", "list": "x,<y>"}


@pytest.fixture
def store(tidegate, start_model_store):
    bucket = serve(tidegate, start_model_store)
    bucket.write(FILES)
    return bucket


@pytest.fixture(
    params=[
        pytest.param("s3", marks=pytest.mark.servers),
        pytest.param("az", marks=pytest.mark.servers),
        "gs",
    ]
)
def new_url(request, tidegate, start_model_store):
    """A bucket that does not exist yet, on MinIO, Azurite or the model of GCS."""
    if request.param == "s3":
        tidegate.env["AWS_ENDPOINT_URL"] = request.getfixturevalue("minio").endpoint
    elif request.param == "az":
        azurite = request.getfixturevalue("azurite")
        tidegate.env["AZURE_STORAGE_CONNECTION_STRING"] = connection_string(azurite)
    else:
        tidegate.env["STORAGE_EMULATOR_HOST"] = start_model_store("--dialect", "gcs").endpoint
        tidegate.env["GOOGLE_CLOUD_PROJECT"] = "test"
    return f"{request.param}://test-{uuid.uuid4().hex[:12]}/"


def urls(done):
    return [line["url"] for line in json_lines(done.stdout)]


def test_a_buckets_life(tidegate, new_url):
    service = new_url[:5]
    tidegate.run("mb", new_url)
    assert re.search("exist|own", tidegate.run("mb", new_url, status=1).stderr)
    assert new_url in urls(tidegate.run("ls", service, "--json"))
    tidegate.run("cp", "-", new_url + "d/k", input="1")
    assert "--force" in only_line(tidegate.run("rb", new_url, status=1).stderr)
    assert urls(tidegate.run("rb", "--force", "--dry-run", "--json", new_url)) == [
        new_url + "d/k",
        new_url,
    ]
    assert tidegate.run("cat", new_url + "d/k").stdout == "1"
    tidegate.run("rb", "--force", new_url)
    assert new_url not in urls(tidegate.run("ls", service, "--json"))
    assert re.search("not exist|not found", tidegate.run("rb", new_url, status=1).stderr)


def test_every_path_of_a_copy_takes_the_flags(tidegate, new_url, tmp_path):
    other = new_url[:-1] + "-2/"
    write_tree(tmp_path, {"in/small": b"1", "in/large": noise(9 * MIB)})
    for bucket in new_url, other:
        tidegate.run("mb", bucket)
    tidegate.run("cp", "in/small", new_url + "plain.csv", "--metadata", "old=1")
    tidegate.run("sync", "in", new_url, *FLAGS)
    tidegate.run("cp", "-", new_url + "piped", *FLAGS, input="1")
    tidegate.run("cp", new_url + "plain.csv", new_url + "copied", *FLAGS)
    tidegate.run("cp", new_url + "small", new_url + "kept", "--cache-control", "no-cache")
    tidegate.run("mv", new_url + "plain.csv", other + "moved", *FLAGS)
    keys = "small", "large", "piped", "copied", "kept"
    for url in [*(new_url + key for key in keys), other + "moved"]:
        found = json.loads(tidegate.run("stat", "--json", url).stdout)
        assert (found["content_type"], found["metadata"]) == ("a/b", METADATA), url


def test_s3_gets_the_class_and_the_acl_and_copies_by_itself(
    tidegate, store, start_server, tmp_path
):
    front = start_server(canned_store, store.relay)
    tidegate.env["AWS_ENDPOINT_URL"] = front.endpoint
    store.write({"packed": b"1"}, {"Content-Encoding": "br", "Content-Type": "c/d"})
    write_tree(tmp_path, {"small": b"1", "large": noise(9 * MIB)})
    flags = ["--acl", "public-read", "--storage-class", "STANDARD_IA", "--cache-control", "public"]
    tidegate.run("cp", "small", "large", "s3://bucket/packed", "s3://bucket/to/", *flags)
    assert not [asked for asked in front.gets() if asked.path == "/bucket/packed"]
    begun = {asked.path: asked.headers for asked in front.requests if "x-amz-acl" in asked.headers}
    for name in "small", "large", "packed":
        assert begun[f"/bucket/to/{name}"]["x-amz-acl"] == "public-read"
        headers = store.send("HEAD", f"to/{name}")[1]
        assert (headers["x-amz-storage-class"], headers["Cache-Control"]) == (
            "STANDARD_IA",
            "public",
        )
    assert (headers["Content-Encoding"], headers["Content-Type"]) == ("br", "c/d")
    tidegate.run("mv", "s3://bucket/to/packed", "s3://bucket/back", "--storage-class", "STANDARD")
    assert "x-amz-storage-class" not in store.send("HEAD", "back")[1]


def test_gcs_gets_the_acl_in_its_own_spelling(tidegate, start_model_store, start_server):
    model = start_model_store("--dialect", "gcs")
    front = start_server(canned_store, lambda asked: relay(asked, model.endpoint))
    tidegate.env["STORAGE_EMULATOR_HOST"] = front.endpoint
    tidegate.run("cp", "-", "gs://bucket/a", "--acl", "bucket-owner-full-control", input="1")
    tidegate.run("cp", "gs://bucket/a", "gs://bucket/b", "--acl", "projectPrivate")
    put, copy = (asked.query for asked in front.requests if asked.method == "POST")
    assert put["predefinedAcl"] == "bucketOwnerFullControl"
    assert copy["destinationPredefinedAcl"] == "projectPrivate"
    assert "project_id" in tidegate.run("ls", "gs://", status=2).stderr


def test_du_and_ls_take_filters(tidegate, store):
    assert tidegate.run("du", "s3://bucket/d").stdout == (
        "2.0 KiB (2005 bytes) in 3 objects: s3://bucket/d\n"
    )
    csv = ["--exclude", "*", "--include", "*.csv", "--json"]
    assert json_lines(tidegate.run("du", "s3://bucket/d", "s3://bucket/d_old", *csv).stdout) == [
        {"op": "du", "url": "s3://bucket/d", "size": 2003, "count": 2},
        {"op": "du", "url": "s3://bucket/d_old", "size": 0, "count": 0},
    ]
    assert urls(tidegate.run("ls", "-r", "s3://bucket/d", *csv)) == [
        "s3://bucket/d/a.csv",
        "s3://bucket/d/sub/c.csv",
    ]
    assert urls(tidegate.run("ls", "--json")) == ["s3://bucket/"]
    missing = tidegate.run("du", "s3://bucket/*/a.csv", status=1)
    assert missing.stdout == "" and "--include" in only_line(missing.stderr)


def test_rm_looks_at_all_its_urls_first(tidegate, store):
    tidegate.run("rm", "s3://bucket/d/a.csv", "s3://bucket/none", status=1)
    assert store.keys() == list(FILES)
    tidegate.run("rm", "-r", "s3://bucket/d/a.csv", "s3://bucket/d/sub", "s3://bucket/d_old")
    assert store.keys() == ["d/b.txt"]


def test_only_old_uploads_are_aborted(tidegate, store, start_server):
    for key in "d/old", "d/young", "d_old/other":
        store.send("POST", key, "?uploads")

    def backdate(asked):
        status, headers, body = store.relay(asked)
        return (
            status,
            headers,
            re.sub(rb"(?s)(/(?:old|other)<.*?<Initiated>)\d{4}", rb"\g<1>2001", body),
        )

    tidegate.env["AWS_ENDPOINT_URL"] = start_server(canned_store, backdate).endpoint
    old, young = json_lines(tidegate.run("uploads", "s3://bucket/d", "--json").stdout)
    assert old["url"] == "s3://bucket/d/old" and old["age"] > 86400 > young["age"]
    abort = ["uploads", "s3://bucket/d", "--abort", "--json", "--older-than"]
    assert urls(tidegate.run(*abort, "1d", "--dry-run")) == [old["url"]]
    assert store.open_uploads() == 3
    assert urls(tidegate.run(*abort, "1d")) == [old["url"]]
    assert urls(tidegate.run(*abort, "0")) == [young["url"]]
    assert store.open_uploads() == 1


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("cp - out --content-type a/b", 2, "cannot keep what --content-type"),
        ("cp s3://bucket/a - --metadata a=b", 2, "cannot keep what --metadata"),
        ("cp - az://c/k --acl private -o use_emulator=true", 2, "cannot keep what --acl"),
        ("cp - s3://bucket/k --acl pubic-read", 2, "no canned ACL"),
        ("cp - s3://bucket/k --metadata a", 2, "KEY=VALUE"),
        ("cp - s3://bucket/k --metadata a/b=1", 2, "metadata name"),
        ("ls s3://bucket --include x", 2, "--exclude '*'"),
        ("ls -r s3://", 2, "needs a bucket"),
        ("mb s3://bucket/key", 2, "bucket alone"),
        ("rb --force .", 2, "local path"),
        ("rb --force memory://m", 1, "no buckets"),
        ("uploads s3://bucket --abort", 2, "needs --older-than"),
        ("uploads s3://bucket --abort --older-than 7", 2, "with its unit"),
        ("uploads az://c -o use_emulator=true", 1, "after a week"),
    ],
)
def test_refusals(tidegate, line, status, said):
    assert said in only_line(tidegate.run(*line.split(), status=status).stderr)
