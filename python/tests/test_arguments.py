"""Every argument is honoured or refused, and a name that exists is never a pattern."""

import asyncio
import pickle
from datetime import UTC, datetime

import fsspec
import pytest

import tidegate


@pytest.fixture
def fs():
    tidegate.register()
    return fsspec.filesystem("tidegate", skip_instance_cache=True)


@pytest.fixture
def store(memory_url):
    store = tidegate.open(memory_url)
    store.put("a", b"old")
    return store


@pytest.fixture
def top(memory_url):
    return memory_url.replace("://", "/")


async def write_async(fs, path, **options):
    async with await fs.open_async(path, "wb", **options):
        pass


WRITES = {
    "pipe": lambda fs, path, **k: fs.pipe(path, b"", **k),
    "pipe_file": lambda fs, path, **k: fs.pipe_file(path, b"", **k),
    "touch": lambda fs, path, **k: fs.touch(path, **k),
    "write_text": lambda fs, path, **k: fs.write_text(path, "", **k),
    "append": lambda fs, path, **k: fs.open(path, "ab", **k).close(),
    "gzip": lambda fs, path, **k: fs.open(path, "w", compression="gzip", **k).close(),
    "open_async": lambda fs, path, **k: asyncio.run(write_async(fs, path, **k)),
}
READS = {
    "cat": lambda fs, path, **k: fs.cat(path, **k),
    "cat_file": lambda fs, path, **k: fs.cat_file(path, -3, 3, **k),
    "cat_ranges": lambda fs, path, **k: fs.cat_ranges([path], 0, 1, on_error="raise", **k),
    "read_text": lambda fs, path, **k: fs.read_text(path, **k),
    "open_async": lambda fs, path, **k: asyncio.run(fs.open_async(path, **k)),
}
OTHERS = {
    "cat_omit": lambda fs, path, **k: fs.cat([path], on_error="omit", **k),
    "cat_ranges_return": lambda fs, path, **k: fs.cat_ranges([path], 0, 1, **k),
    "walk": lambda fs, path, **k: list(fs.walk(path, on_error="omit", **k)),
} | {
    name: lambda fs, path, name=name, **k: getattr(fs, name)(path, **k)
    for name in ("info", "ls", "find", "glob", "exists", "lexists", "du", "mkdir", "expand_path")
}


def each(verbs):
    return pytest.mark.parametrize("verb", verbs.values(), ids=verbs)


@each({f"write_{name}": verb for name, verb in WRITES.items()} | READS | OTHERS)
def test_hints_pass_and_the_rest_is_refused_by_name(fs, top, store, verb):
    revision = store.head("a").revision
    for name in ("version_id", "ServerSideEncryption", "SSECustomerKey", "GrantRead", "if_absnet"):
        with pytest.raises(tidegate.InvalidArgumentError, match=name) as raised:
            verb(fs, f"{top}/a", **{name: "hidden"})
        assert "hidden" not in str(raised.value)
    assert store.head("a").revision == revision
    verb(fs, f"{top}/a", version_id=None, refresh=True, size=3, acl=False, timeout=30)


@each(READS)
def test_a_read_takes_a_revision_and_no_write_option(fs, top, store, verb):
    revision = store.head("a").revision
    verb(fs, f"{top}/a", if_unchanged=revision)
    store.put("a", b"new")
    with pytest.raises(tidegate.PreconditionFailedError):
        verb(fs, f"{top}/a", if_unchanged=revision)
    with pytest.raises(tidegate.InvalidArgumentError, match="content_type"):
        verb(fs, f"{top}/a", content_type="a/b")


@each(WRITES)
def test_a_write_takes_conditions(fs, top, store, verb):
    stale = store.head("a").revision
    store.put("a", b"new")
    for condition in ({"if_absent": True}, {"IfNoneMatch": "*"}):
        with pytest.raises(FileExistsError):
            verb(fs, f"{top}/a", **condition)
    with pytest.raises(tidegate.PreconditionFailedError):
        verb(fs, f"{top}/a", if_unchanged=stale)
    assert store.get("a") == b"new"


@each(WRITES)
def test_a_write_takes_the_names_of_s3fs(fs, top, store, verb):
    extra = {"CacheControl": "no-cache", "Expires": datetime(2030, 1, 1, tzinfo=UTC)}
    verb(fs, f"{top}/a", ContentType="a/b", Metadata={"by": "me"}, s3_additional_kwargs=extra)
    info = fs.info(f"{top}/a")
    assert (info["content_type"], info["metadata"], info["content_headers"]) == (
        "a/b",
        {"by": "me"},
        {"cache-control": "no-cache", "expires": "Tue, 01 Jan 2030 00:00:00 GMT"},
    )
    with pytest.raises(tidegate.InvalidArgumentError, match="two names"):
        verb(fs, f"{top}/a", ContentType="a/b", content_type="c/d")


def test_tags_and_class_reach_minio_and_survive_an_append(bucket, s3):
    tidegate.register()
    fs = fsspec.filesystem("tidegate", endpoint=bucket.endpoint)
    path, kind = f"s3/{bucket.name}/a", "REDUCED_REDUNDANCY"
    fs.pipe(path, b"1", Tagging="team=a+b", StorageClass=kind, ContentLanguage="de")
    with fs.open(path, "ab", CacheControl="no-cache") as file:
        file.write(b"2")
    head = s3.head_object(Bucket=bucket.name, Key="a")
    assert [head[name] for name in ("StorageClass", "ContentLanguage", "CacheControl")] == [
        kind,
        "de",
        "no-cache",
    ]
    tags = s3.get_object_tagging(Bucket=bucket.name, Key="a")["TagSet"]
    assert (tags, bucket.read("a")) == ([{"Key": "team", "Value": "a b"}], b"12")
    store = tidegate.open(f"s3://{bucket.name}", endpoint=bucket.endpoint)
    store.copy("a", "b", storage_class=kind)
    assert (store.get_tags("b"), store.head("b").storage_class) == ({"team": "a b"}, kind)


def test_an_append_on_a_store_that_keeps_no_type(start_model_store):
    tidegate.register()
    endpoint = start_model_store("--dialect", "hf").endpoint
    fs = fsspec.filesystem("tidegate", endpoint=endpoint, skip_signature=True)
    for piece in (b"1", b"2"):
        with fs.open("hf/owner/repo/a", "ab") as file:
            file.write(piece)
    assert fs.cat("hf/owner/repo/a") == b"12"


def test_what_a_store_cannot_keep_is_refused(start_model_store):
    endpoint = start_model_store("--dialect", "hf").endpoint
    store = tidegate.open("hf://owner/repo", endpoint=endpoint, skip_signature=True)
    for option in ({"content_type": "a/b"}, {"tags": {"a": "b"}}, {"storage_class": "COLD"}):
        with pytest.raises(tidegate.UnsupportedError):
            store.put("a", b"", **option)
    assert list(store.list()) == []


def test_a_conditional_delete(store):
    assert store.supports("delete_if_unchanged")
    stale, current = store.head("a").revision, store.put("a", b"new")
    with pytest.raises(tidegate.PreconditionFailedError):
        store.delete("a", if_unchanged=stale)
    store.delete("a", if_unchanged=current)
    assert list(store.list()) == []


def test_a_setting_under_two_names_must_agree(fs):
    with pytest.raises(tidegate.InvalidArgumentError, match=r"region .* two names"):
        type(fs)(region="a", client_kwargs={"region_name": "b"})


def test_a_pickled_file_keeps_its_revision(fs, top, store):
    pickled = pickle.dumps(fs.open(f"{top}/a"))
    store.put("a", b"new")
    with pytest.raises(tidegate.PreconditionFailedError):
        pickle.loads(pickled)


def test_cat_takes_recursive(fs, top, store):
    store.put("d/e/b", b"b")
    assert fs.cat(top, recursive=True) == {f"{top}/a": b"old", f"{top}/d/e/b": b"b"}
    assert fs.cat(f"{top}/a", recursive=True) == b"old"
    assert fs.cat([f"{top}/d", f"{top}/no"], True, "omit") == {f"{top}/d/e/b": b"b"}
    with pytest.raises(FileNotFoundError):
        fs.cat(f"{top}/no", recursive=True)


@pytest.mark.parametrize("verb", ["mkdir", "makedirs", "mkdirs"])
def test_making_a_folder_takes_exist_ok(fs, top, store, verb):
    store.put("d/b", b"")
    make = getattr(fs, verb)
    make(f"{top}/d")
    make(f"{top}/new", exist_ok=False)
    with pytest.raises(FileExistsError):
        make(f"{top}/d", exist_ok=False)


def test_walk_takes_its_options_at_every_level(fs, top, store):
    for key in ("d/e/b", "f/c"):
        store.put(key, b"")
    assert [files for _, _, files in fs.walk(top, topdown=False)] == [["b"], [], ["c"], ["a"]]
    missed = []
    for path, folders, _ in fs.walk(top, on_error=missed.append):
        if path == top:
            folders.remove("d")
            store.delete("f/c")
    assert [type(error) for error in missed] == [tidegate.NotFoundError]


@pytest.mark.parametrize("name", ["d[1]", "d*", "d?", "d**"])
def test_a_name_that_exists_is_not_a_pattern(fs, top, store, name):
    for key in ("d1/x", "d1/y", f"d1/{name}", f"{name}/d1"):
        store.put(key, b"other")
    for key in (f"{name}/x", f"{name}/{name}"):
        store.put(key, b"mine")
    folder = f"{top}/{name}"
    for path in (f"{folder}/x", f"{folder}/{name}"):
        assert fs.cat(path) == fs.cat_ranges([path], 0, 9)[0] == b"mine"
        assert fs.glob(path) == fs.expand_path(path, recursive=True) == [path]
        assert [file.path for file in fsspec.open_files([f"tidegate://{path}"])] == [path]
        assert fsspec.open(f"tidegate://{path}", expand=True).path == path
    assert fs.cat(f"{folder}/[xy]") == {f"{folder}/x": b"mine"}
    assert fs.du(folder) == 13
    assert len(fs.expand_path(folder, recursive=True)) == 4
    with pytest.raises(FileNotFoundError):
        fs.cat(f"{folder}/y")
    assert fs.glob(f"{top}/d[0-9]/y") == [f"{top}/d1/y"]
