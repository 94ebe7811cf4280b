"""What the fsspec filesystem promises beyond fsspec's own suite."""

import asyncio
import gc
import gzip
import os
import pickle
import threading
import tomllib
import uuid
from pathlib import Path

import fsspec
import pytest

import goosefs_support
import servers
import tidegate


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory, build_dir):
    with servers.model_store(tmp_path_factory.mktemp("model"), build_dir / "tidegate") as server:
        yield server.endpoint


def filesystem(**settings):
    tidegate.register()
    return fsspec.filesystem("tidegate", skip_instance_cache=True, **settings)


@pytest.fixture
def fs(endpoint):
    return filesystem(endpoint=endpoint)


@pytest.fixture
def top():
    return f"s3/bucket/{uuid.uuid4().hex}"


@pytest.fixture
def store(endpoint, top):
    """The objects below `top`, without fsspec."""
    return tidegate.open(top.replace("/", "://", 1), endpoint=endpoint)


def contents(store):
    return {info.key: store.get(info.key) for info in store.list()}


def test_the_package_works_without_fsspec(run_python):
    script = """
        import sys
        sys.modules["fsspec"] = None
        import tidegate
        tidegate.open("memory://a").put("a", b"")
        try:
            tidegate.register("s3")
        except ImportError as error:
            print(error)
    """
    assert "fsspec" in run_python(script)


def test_the_entry_point_is_enough(run_python, tmp_path):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    ((name, target),) = project["entry-points"]["fsspec.specs"].items()
    installed = tmp_path / "tidegate-0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: tidegate\nVersion: 0\n")
    (installed / "entry_points.txt").write_text(f"[fsspec.specs]\n{name} = {target}\n")
    script = """
        import fsspec, sys
        with fsspec.open(f"tidegate://file{sys.argv[1]}", "w") as file:
            file.write("text")
    """
    run_python(script, tmp_path / "a")
    assert (tmp_path / "a").read_text() == "text"


def test_a_registered_scheme_pickles_and_forks(run_python, endpoint, store, tmp_path):
    script = """
        import fsspec, os, pickle, sys, tidegate, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        tidegate.register("s3")
        fs, top = fsspec.url_to_fs(sys.argv[1], endpoint=sys.argv[2])
        fs.pipe(f"{top}/parent", b"1")
        if os.fork() == 0:
            fs.pipe(f"{top}/child", fs.cat(f"{top}/parent") + b"2")
            os._exit(0)
        assert os.wait()[1] == 0
        assert fs.ls(top) == [f"{top}/child", f"{top}/parent"] and top.startswith("bucket/")
        with open("pickle", "wb") as file:
            pickle.dump((fs, top), file)
    """
    run_python(script, store.url, endpoint)
    fs, top = pickle.loads((tmp_path / "pickle").read_bytes())  # Nothing is registered here.
    assert fs.cat(f"s3://{top}/child") == b"12"
    assert contents(store) == {"child": b"12", "parent": b"1"}


@pytest.mark.parametrize("scheme", ["file", "s4", "s3://"])
def test_only_a_remote_scheme_can_be_registered(scheme):
    with pytest.raises(tidegate.InvalidArgumentError, match=r"give one of .*s3"):
        tidegate.register(scheme)


@pytest.mark.parametrize(
    ("dialect", "root"),
    [
        ("gcs", "gs/bucket"),
        ("gcs", "gcs/bucket"),
        ("adls", "az/bucket"),
        ("adls", "wasbs/bucket"),
        ("hf", "hf/owner/repo"),
        ("hf", "hf/datasets/owner/repo@main"),
    ],
)
def test_other_providers(start_model_store, dialect, root):
    endpoint = start_model_store("--dialect", dialect).endpoint
    fs = filesystem(endpoint=endpoint, skip_signature=True)
    fs.pipe(f"tidegate://{root}/d/a", b"1")
    assert fs.find(root, withdirs=True) == [root, f"{root}/d", f"{root}/d/a"]
    url = root.replace("/", "://", 1)
    assert tidegate.open(url, endpoint=endpoint, skip_signature=True).get("d/a") == b"1"
    fs.rm(f"{root}/d", recursive=True)
    assert fs.find(root) == []


def test_goosefs_paths_start_with_the_master(start_server, build_dir):
    cluster = start_server(goosefs_support.model_cluster, build_dir / "tidegate")
    root = cluster.url.replace("://", "/")
    fs = filesystem()
    fs.pipe(f"tidegate://{root}d/a", b"1")
    assert fs.find(root) == [f"{root}d/a"]
    assert tidegate.open(cluster.url).get("d/a") == b"1"
    fs.rm(f"{root}d", recursive=True)
    assert not fs.exists(f"{root}d")


@pytest.mark.parametrize("path", ["", "s3", "s3://bucket/a", "bucket/d/a", "hf/datasets/owner"])
def test_a_path_needs_a_bucket(fs, path):
    with pytest.raises(tidegate.InvalidArgumentError, match="tidegate://s3/bucket/key"):
        fs.ls(f"tidegate://{path}")


def test_the_options_of_s3fs(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    client = {"endpoint_url": bucket.endpoint, "region_name": servers.REGION}
    keys = {"key": servers.ACCESS_KEY, "secret": servers.SECRET_KEY, "token": None}
    filesystem(anon=False, client_kwargs=client, **keys).pipe(f"s3/{bucket.name}/a", b"1")
    assert bucket.read("a") == b"1"
    with pytest.raises(tidegate.InvalidArgumentError, match="api_version"):
        filesystem(client_kwargs={"api_version": "2006-03-01"}).exists("s3/bucket/a")


def test_a_misspelt_setting_is_named():
    with pytest.raises(tidegate.InvalidArgumentError, match="client_max_retries"):
        filesystem(client_max_retrys=1).exists("s3/bucket/a")


@pytest.mark.parametrize("key", ["a?", "a[1]", "a*", "a#b", "a%31", "a+ é"])
def test_keys_are_literal(fs, top, store, key, tmp_path):
    store.put("a1", b"other")
    path = f"tidegate://{top}/{key}"
    with fs.open(path, "wb") as file:
        file.write(b"mine")
    assert store.get(key) == fs.cat(path) == b"mine"
    fs.get(path, str(tmp_path / "got"))
    assert (tmp_path / "got").read_bytes() == b"mine"
    fs.copy(path, f"{top}/copy")
    fs.rm(path)
    assert contents(store) == {"a1": b"other", "copy": b"mine"}


def test_folders(fs, top, store):
    for key in ("d/a", "d/e/b", "d/empty/", "d_sibling/c"):
        store.put(key, b"")
    assert [(entry["name"], entry["type"]) for entry in fs.ls(f"{top}/d", detail=True)] == [
        (f"{top}/d/a", "file"),
        (f"{top}/d/e", "directory"),
        (f"{top}/d/empty", "directory"),
    ]
    assert fs.ls(f"{top}/d/empty") == []
    assert fs.ls(f"{top}/d/a") == fs.find(f"{top}/d", maxdepth=1) == [f"{top}/d/a"]
    assert fs.glob(f"{top}/d*/*/b") == [f"{top}/d/e/b"]
    assert [files for _, _, files in fs.walk(f"{top}/d")] == [["a"], ["b"], []]
    fs.rm(f"{top}/d", recursive=True)
    assert list(contents(store)) == ["d_sibling/c"]
    for verb in (fs.ls, fs.info, fs.cat, fs.open, lambda path: fs.rm(path, recursive=True)):
        with pytest.raises(FileNotFoundError):
            verb(f"{top}/d")


def test_a_failure_is_not_taken_for_absence(start_model_store):
    endpoint = start_model_store("--limit", "rate=0").endpoint
    fs = filesystem(endpoint=endpoint, client_max_retries=0)
    for verb in (fs.exists, fs.isfile, fs.isdir, fs.find, fs.glob, lambda p: list(fs.walk(p))):
        with pytest.raises(tidegate.ThrottledError):
            verb("s3/bucket/a")
    with pytest.raises(tidegate.TimedOutError):
        filesystem(endpoint=endpoint, client_retry_timeout=0.05).cat("s3/bucket/a")


def test_ranges_are_slices(fs, top):
    data = b"0123456789"
    fs.pipe(f"{top}/a", data)
    bounds = [None, -20, -3, 0, 4, 10, 20]
    starts, ends = zip(*((start, end) for start in bounds for end in bounds), strict=True)
    got = fs.cat_ranges([f"{top}/a"] * len(starts), starts, ends)
    assert got == [data[start:end] for start, end in zip(starts, ends, strict=True)]


@pytest.mark.parametrize("cache_type", [None, "readahead", "background"])
def test_a_file_is_one_revision(fs, top, cache_type):
    data = b"one\ntwo\n" + os.urandom(1 << 20)
    fs.pipe(f"{top}/a", data)
    with fs.open(f"{top}/a", cache_type=cache_type, block_size=1000) as file:
        assert (file.readline(), file.read(2), next(file)) == (b"one\n", b"tw", b"o\n")
        file.seek(-5, os.SEEK_END)
        assert pickle.loads(pickle.dumps(file)).read() == file.read() == data[-5:]
        fs.pipe(f"{top}/a", data[::-1])
        file.seek(500_000)
        with pytest.raises(tidegate.PreconditionFailedError):
            file.read(1)


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("mode", ["wb", "w", "ab"])
@pytest.mark.parametrize("opener", [lambda fs, *a, **k: fs.open(*a, **k), fsspec.core.OpenFile])
def test_an_exception_publishes_nothing(fs, top, store, opener, mode, compression):
    store.put("a", b"old")
    with pytest.raises(KeyError), opener(fs, f"{top}/a", mode, compression=compression) as file:
        file.write(b"new" if "b" in mode else "new")
        raise KeyError
    del file
    gc.collect(0)
    assert contents(store) == {"a": b"old"}


def test_a_handled_exception_does_not_hold_a_file_back(fs, top, store):
    early = fs.open(f"{top}/early", "w")
    try:
        raise KeyError
    except KeyError:
        early.write("1")
        early.publish()
        with fs.open(f"{top}/late.gz", "wb", compression="infer") as late:
            late.write(b"2")
    assert (store.get("early"), gzip.decompress(store.get("late.gz"))) == (b"1", b"2")


def test_a_dropped_file_publishes_nothing(fs, top, store, caplog):
    fs.open(f"{top}/binary", "wb").write(b"1")
    fs.open(f"{top}/text", "w").write("1")
    fs.open(f"{top}/packed", "w", compression="gzip").write("1")
    assert contents(store) == {}
    assert caplog.text.count("dropped without being closed") == 3


def test_a_transaction_publishes_at_its_end(fs, top, store):
    with pytest.raises(KeyError), fs.transaction:
        fs.write_text(f"{top}/discarded", "1")
        raise KeyError
    with fs.transaction:
        fs.write_text(f"{top}/a", "1")
        with pytest.raises(KeyError), fs.open(f"{top}/failed", "w"):
            raise KeyError
        assert contents(store) == {}
    assert contents(store) == {"a": b"1"}


def test_a_transaction_publishes_no_file_that_was_not_closed(fs, top, store):
    store.put("a", b"old")
    with fs.transaction:
        fs.open(f"{top}/a", "w").write("dropped")
    with pytest.raises(ValueError, match="never closed"), fs.transaction:
        still_open = fs.open(f"{top}/a", "w")
        still_open.write("held")
    assert contents(store) == {"a": b"old"}


def test_a_copy_into_a_missing_bucket_fails(fs, top):
    fs.pipe(f"{top}/d/a", b"1")
    with pytest.raises(FileNotFoundError):
        fs.copy(f"{top}/d", "s3/missing/d", recursive=True)


def test_a_timeout_ends_the_writes_of_a_call(fs, top, monkeypatch):
    ended = threading.Event()

    async def hang(*_, **__):
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    monkeypatch.setattr(tidegate.Store, "put_async", hang)
    with pytest.raises(TimeoutError):
        fs.pipe(f"{top}/a", b"1", timeout=0.5)
    assert ended.wait(10)


def test_appending_and_creating_lose_no_other_write(fs, top, store):
    for piece in (b"1", b"2"):
        with fs.open(f"{top}/a", "ab") as file:
            file.write(piece)
    assert store.get("a") == b"12"
    appender, creator = fs.open(f"{top}/a", "ab"), fs.open(f"{top}/b", "xb")
    fs.pipe({f"{top}/a": b"rival", f"{top}/b": b"rival"})
    with pytest.raises(tidegate.PreconditionFailedError):
        appender.close()
    with pytest.raises(FileExistsError):
        creator.close()
    assert contents(store) == {"a": b"rival", "b": b"rival"}


def test_moving(fs, top, store, memory_url):
    fs.pipe({f"{top}/d/a": b"1", f"{top}/d/e/b": b"2"}, metadata={"by": "me"})
    fs.mv(f"{top}/d/a", f"tidegate://{top}/d/")  # Onto itself.
    fs.mv(f"{top}/d", f"{top}/beside", recursive=True)
    assert contents(store) == {"beside/a": b"1", "beside/e/b": b"2"}
    fs.mv(f"{top}/beside", memory_url.replace("://", "/") + "/new", recursive=True)
    other = tidegate.open(memory_url)
    assert (contents(store), contents(other)) == ({}, {"new/a": b"1", "new/e/b": b"2"})
    assert other.head("new/a").metadata == {"by": "me"}


def test_a_failed_download_keeps_the_old_file(fs, top, tmp_path):
    class Interrupter(fsspec.Callback):
        def relative_update(self, inc=1):
            raise KeyError

    fs.pipe(f"{top}/a", b"new")
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(KeyError):
        fs.get_file(f"{top}/a", tmp_path / "a", callback=Interrupter())
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


def test_asyncio(endpoint, top, store):
    async def main():
        fs = filesystem(endpoint=endpoint, asynchronous=True)
        async with await fs.open_async(f"{top}/a", "wb") as file:
            await file.write(b"123")
        with pytest.raises(KeyError):
            async with await fs.open_async(f"{top}/a", "wb") as file:
                raise KeyError
        async with await fs.open_async(f"{top}/a") as file:
            await fs._pipe(f"{top}/b", await file.read(2))
        return await fs._cat(f"{top}/*")

    assert asyncio.run(main()) == {f"{top}/a": b"123", f"{top}/b": b"12"}
