"""copy, mv, rm, get and put of the fsspec filesystem lose nothing."""

import os
import stat
import threading
import time

import fsspec
import pytest

import tidegate
from canned_store import canned_store
from command_support import MIB, ModelBucket, noise, read_tree, write_tree

BUCKET = "s3/bucket"


def filesystem(**settings):
    tidegate.register()
    return fsspec.filesystem("tidegate", skip_instance_cache=True, **settings)


@pytest.fixture
def model(model_store):
    return ModelBucket(model_store.endpoint)


@pytest.fixture
def fs(model):
    return filesystem(endpoint=model.endpoint)


@pytest.fixture
def disk(tmp_path):
    return f"file{tmp_path}"


@pytest.fixture(params=["disk", "bucket"])
def place(request, model, disk, tmp_path):
    """A path, and functions that fill and read it without fsspec."""
    if request.param == "bucket":
        return BUCKET, model.write, model.contents
    return disk, lambda files: write_tree(tmp_path, files), lambda: read_tree(tmp_path)


def test_a_move_onto_itself_under_another_name_is_refused(fs, model, disk, tmp_path):
    write_tree(tmp_path, {"real/x": b"1"})
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "y").symlink_to("real/x")
    model.write({"x": b"1"})
    for source, target in [
        (f"{disk}/real/x", f"{disk}/link/x"),
        (f"{disk}/link/x", f"{disk}/real/"),
        (f"{disk}/real/*", f"{disk}/link"),
        (f"{disk}/real/", f"{disk}/link"),
        (f"{disk}/real/x", f"{disk}/y"),
        (f"{BUCKET}/x", "s3a/bucket/x"),
    ]:
        with pytest.raises(tidegate.InvalidArgumentError, match="itself"):
            fs.mv(source, target, recursive=True)
    assert read_tree(tmp_path / "real") == model.contents() == {"x": b"1"}


def test_the_hubs_main_branch_is_one_place(start_model_store):
    fs = filesystem(endpoint=start_model_store("--dialect", "hf").endpoint, skip_signature=True)
    fs.pipe("hf/owner/repo/x", b"1")
    with pytest.raises(tidegate.InvalidArgumentError, match="itself"):
        fs.mv("hf/owner/repo/x", "hf/owner/repo@main/x")
    assert fs.cat("hf/owner/repo/x") == b"1"


@pytest.mark.parametrize(
    ("path", "options", "link_stays"),
    [
        ("work", {}, False),
        ("work/*", {}, False),
        ("work/**", {}, False),
        ("work", {"maxdepth": 3}, True),
        ("work/*/*", {}, True),
    ],
)
@pytest.mark.parametrize("verb", ["rm", "mv"])
def test_nothing_behind_a_link_is_deleted(fs, disk, tmp_path, verb, path, options, link_stays):
    write_tree(tmp_path, {"dataset/a": b"1", "dataset/d/b": b"2", "work/own/c": b"3"})
    (tmp_path / "work/data").symlink_to("../dataset")
    target = [f"{disk}/new"] if verb == "mv" else []
    getattr(fs, verb)(f"{disk}/{path}", *target, recursive=True, **options)
    assert read_tree(tmp_path / "dataset") == {"a": b"1", "d/b": b"2"}
    assert (tmp_path / "work/data").is_symlink() == link_stays
    assert not (tmp_path / "work/own/c").exists()
    if verb == "mv":
        assert read_tree(tmp_path / "new") == {"data/a": b"1", "data/d/b": b"2", "own/c": b"3"}


@pytest.mark.parametrize("maxdepth", [None, 3])
@pytest.mark.parametrize("slash", ["", "/"])
def test_a_link_to_a_folder_is_removed_itself_and_not_moved(fs, disk, tmp_path, slash, maxdepth):
    write_tree(tmp_path, {"dataset/a": b"1"})
    (tmp_path / "link").symlink_to("dataset")
    link = f"{disk}/link{slash}"
    for source in (link, [link]):
        with pytest.raises(tidegate.InvalidArgumentError, match="symbolic link"):
            fs.mv(source, f"{disk}/new", recursive=True, maxdepth=maxdepth)
    fs.rm(link, recursive=True, maxdepth=maxdepth)
    assert os.listdir(tmp_path) == ["dataset"] and read_tree(tmp_path) == {"dataset/a": b"1"}


@pytest.mark.parametrize(
    ("sources", "targets"),
    [
        (["log", "log.1"], ["log.1", "log.2"]),
        (["log", "log.1"], ["log.1", "log"]),
        (["log", "log.1"], ["log", "log"]),
        (["log", "log.1"], ["new", "new"]),
        (["d/a", "d/old/a"], "new/"),
        ("d/", "d/old/"),
        ("d/*", "d/old/"),
    ],
)
@pytest.mark.parametrize("verb", ["mv", "copy"])
def test_no_copy_writes_over_a_source_or_another_copy(fs, place, verb, sources, targets):
    top, write, read = place
    files = {"log": b"0", "log.1": b"1", "d/a": b"2", "d/old/a": b"3"}
    write(files)

    def at(names):
        return f"{top}/{names}" if isinstance(names, str) else [at(name) for name in names]

    with pytest.raises(tidegate.InvalidArgumentError):
        getattr(fs, verb)(at(sources), at(targets), recursive=True)
    assert read() == files


def test_a_file_that_stays_in_place_is_not_overwritten_by_another_name(fs, model, disk, tmp_path):
    files = {"a": b"1", "b": b"2"}
    model.write(files)
    write_tree(tmp_path / "real", files)
    (tmp_path / "link").symlink_to("real")
    for top, alias in [(BUCKET, "s3a/bucket"), (f"{disk}/real", f"{disk}/link")]:
        with pytest.raises(tidegate.InvalidArgumentError, match="one destination"):
            fs.mv([f"{top}/a", f"{top}/b"], [f"{top}/a", f"{alias}/a"])
        fs.mv([f"{top}/a", f"{top}/b"], [f"{top}/a", f"{alias}/c"])
    assert model.contents() == read_tree(tmp_path / "real") == {"a": b"1", "c": b"2"}


@pytest.mark.parametrize("verb", ["mv", "copy"])
def test_a_list_may_name_a_folder_and_what_is_in_it(fs, place, verb):
    top, write, read = place
    files = {"d/a": b"1", "d/s/b": b"2", "d/s/c": b"3"}
    write(files)
    names = {"d": "e", "d/s": "e/s", "d/s/b": "e/s/b", "d/a": "other"}
    sources, targets = ([f"{top}/{name}" for name in side] for side in (names, names.values()))
    getattr(fs, verb)(sources, targets, recursive=True)
    copies = {"e/a": b"1", "e/s/b": b"2", "e/s/c": b"3", "other": b"1"}
    assert read() == copies | (files if verb == "copy" else {})


def test_a_folder_is_not_moved_without_recursive(fs, place):
    top, write, read = place
    write({"d/a": b"1"})
    with pytest.raises(tidegate.InvalidArgumentError, match="recursive"):
        fs.mv(f"{top}/d", f"{top}/e")
    fs.mv([f"{top}/d"], [f"{top}/e"], recursive=True)
    assert read() == {"e/a": b"1"}


def test_a_source_that_is_rewritten_after_its_copy_stays(model, start_server):
    def answer(asked):
        reply = model.relay(asked)
        if asked.method == "PUT" and asked.path.endswith("/b"):
            model.write({"a": b"new"})
        return reply

    model.write({"a": b"old"})
    fs = filesystem(endpoint=start_server(canned_store, answer).endpoint)
    with pytest.raises(tidegate.PreconditionFailedError, match="changed"):
        fs.mv(f"{BUCKET}/a", f"{BUCKET}/b")
    assert model.contents() == {"a": b"new", "b": b"old"}


@pytest.mark.parametrize(
    ("path", "options"),
    [("d", {}), ("d", {"maxdepth": 9}), ("d/**", {}), ("d/*", {}), ("d/*/*/x", {"maxdepth": 9})],
)
def test_a_key_cannot_lead_a_download_out_of_its_folder(fs, model, tmp_path, path, options):
    model.write({"d/../../x": b"1", "d/e/f/x": b"2"})
    with pytest.raises(tidegate.InvalidArgumentError, match=r"\.\."):
        fs.get(f"{BUCKET}/{path}", tmp_path / "a/b/out", recursive=True, **options)
    assert all(name.startswith("a/b/out/") for name in read_tree(tmp_path))
    assert b"1" not in read_tree(tmp_path).values()


def test_headers_and_tags_go_along_between_buckets(bucket, s3):
    other = f"{bucket.name}-other"
    s3.create_bucket(Bucket=other)
    headers = {"ContentEncoding": "gzip", "CacheControl": "no-cache", "Metadata": {"by": "me"}}
    extra = {"Tagging": "keep=1", "StorageClass": "REDUCED_REDUNDANCY"}
    s3.put_object(Bucket=bucket.name, Key="a", Body=b"1", **headers, **extra)
    filesystem(endpoint=bucket.endpoint).mv(f"s3/{bucket.name}/a", f"s3/{other}/a")
    head = s3.head_object(Bucket=other, Key="a")
    assert {name: head[name] for name in headers} == headers
    assert head["StorageClass"] == "REDUCED_REDUNDANCY"
    assert s3.get_object_tagging(Bucket=other, Key="a")["TagSet"] == [{"Key": "keep", "Value": "1"}]
    assert bucket.keys() == []


def test_a_local_move_keeps_the_modes(fs, disk, tmp_path):
    write_tree(tmp_path, {"keys/id": b"1"})
    (tmp_path / "keys/id").chmod(0o600)
    (tmp_path / "keys").chmod(0o700)
    fs.mv(f"{disk}/keys", f"{disk}/moved", recursive=True)
    modes = [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in ("moved", "moved/id")]
    assert modes == [0o700, 0o600] and os.listdir(tmp_path) == ["moved"]


@pytest.mark.parametrize(
    ("path", "options"),
    [("keys", {"recursive": True, "maxdepth": 3}), ("keys/**", {}), ("keys/*/*", {})],
)
def test_private_folders_stay_private_when_their_files_are_picked(
    fs, disk, tmp_path, path, options
):
    write_tree(tmp_path, {"keys/a/id": b"1", "keys/b/id": b"2"})
    for name, mode in {"keys": 0o700, "keys/a": 0o700, "keys/b": 0o770}.items():
        (tmp_path / name).chmod(mode)
    fs.mv(f"{disk}/{path}", f"{disk}/moved", **options)
    modes = [stat.S_IMODE((tmp_path / "moved" / name).stat().st_mode) for name in ("", "a", "b")]
    assert modes == [0o700, 0o700, 0o770]


def test_a_name_that_exists_is_no_pattern_on_either_side(fs, model, tmp_path):
    write_tree(tmp_path, {"in[1]/a[1]": b"mine", "in[1]/a1": b"1", "in1/a1": b"other"})
    fs.put(tmp_path / "in[1]/a[1]", f"{BUCKET}/one*")
    fs.put(f"{tmp_path}/in[1]", f"{BUCKET}/d[1]", recursive=True)
    fs.put(f"{tmp_path}/in[1]/*1", f"{BUCKET}/d1/")
    assert model.contents() == {
        "one*": b"mine",
        "d[1]/a[1]": b"mine",
        "d[1]/a1": b"1",
        "d1/a1": b"1",
    }
    fs.get(f"{BUCKET}/d[1]", tmp_path / "out[1]", recursive=True)
    assert read_tree(tmp_path / "out[1]") == read_tree(tmp_path / "in[1]")
    fs.mv(f"{BUCKET}/d[1]/a[1]", f"{BUCKET}/b[1]")
    fs.rm([f"{BUCKET}/d[1]", f"{BUCKET}/one*"], recursive=True)
    assert model.contents() == {"b[1]": b"mine", "d1/a1": b"1"}


def test_arguments_are_honoured_or_refused(fs, model, tmp_path):
    write_tree(tmp_path, {"a": b"new"})
    model.write({"a": b"old", "b": b"other"})
    for send, source in [(fs.put, tmp_path / "a"), (fs.put_file, tmp_path / "a")] + [
        (verb, f"{BUCKET}/b") for verb in (fs.copy, fs.cp_file, fs.mv)
    ]:
        with pytest.raises(FileExistsError):
            send(source, f"{BUCKET}/a", mode="create")
        with pytest.raises(tidegate.InvalidArgumentError, match="ServerSideEncryption"):
            send(source, f"{BUCKET}/c", ServerSideEncryption="aws:kms")
    for verb, target in [(fs.get, [tmp_path / "b"]), (fs.rm, []), (fs.rm_file, [])]:
        with pytest.raises(tidegate.InvalidArgumentError, match="version_id"):
            verb(f"{BUCKET}/a", *target, version_id="1")
    assert model.contents() == {"a": b"old", "b": b"other"}
    fs.put(tmp_path / "a", f"{BUCKET}/c", ContentType="text/x-a", CacheControl="no-cache")
    fs.copy(f"{BUCKET}/c", f"{BUCKET}/d", ContentType="text/x-b")
    headers = model.send("HEAD", "d")[1]
    assert (headers["Content-Type"], headers["Cache-Control"]) == ("text/x-b", "no-cache")


def test_a_missing_source_is_an_error_unless_it_is_to_be_ignored(fs, model):
    model.write({"a": b"1"})
    sources = [f"{BUCKET}/{name}" for name in ("a", "x", "y")]
    with pytest.raises(FileNotFoundError, match=r"bucket/x.*first of 2 failures"):
        fs.copy(sources, f"{BUCKET}/d/")
    fs.copy(sources, f"{BUCKET}/d/", on_error="ignore")
    assert model.keys() == ["a", "d/a"]


class Recorder(fsspec.Callback):
    def __init__(self):
        super().__init__()
        self.branches = {}

    def branched(self, source, target, **_):
        return self.branches.setdefault((source, target), Recorder())


def test_callbacks_count_files_and_their_branches_count_bytes(fs, tmp_path):
    write_tree(tmp_path / "in", {"a": b"1", "d/large": noise(9 * MIB)})
    whole, one = Recorder(), Recorder()
    fs.put(tmp_path / "in", f"{BUCKET}/p", recursive=True, callback=whole)
    assert (whole.size, whole.value) == (2, 2)
    assert sorted((one.size, one.value) for one in whole.branches.values()) == [
        (1, 1),
        (9 * MIB, 9 * MIB),
    ]
    assert (f"{tmp_path}/in/a", f"{BUCKET}/p/a") in whole.branches
    fs.get_file(f"{BUCKET}/p/d/large", tmp_path / "got", callback=one)
    assert (one.size, one.value) == (9 * MIB, 9 * MIB)


def test_a_timeout_ends_a_move_and_keeps_its_source(model, start_server, disk, tmp_path):
    released = threading.Event()

    def answer(asked):
        if asked.method == "PUT":
            released.wait(60)
        return model.relay(asked)

    write_tree(tmp_path, {"a": b"1"})
    fs = filesystem(endpoint=start_server(canned_store, answer).endpoint)
    with pytest.raises(TimeoutError):
        fs.mv(f"{disk}/a", f"{BUCKET}/a", timeout=0.3)
    released.set()
    time.sleep(0.3)
    assert read_tree(tmp_path) == {"a": b"1"}
