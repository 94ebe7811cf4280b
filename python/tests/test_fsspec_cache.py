"""What the filesystem answers from memory, and that it still notices every change."""

import asyncio
import os
import pickle

import pytest

import servers
import tidegate
from shared_folder import TRUSTING, Folder
from tidegate._fsspec import info_cache

LARGE = 300 << 10  # More than comes with the request that opens a file.


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The cache's time, which stands still until a test adds to `clock[0]`."""
    now = [0.0]
    monkeypatch.setattr(info_cache, "monotonic", lambda: now[0])
    return now


@pytest.fixture(scope="module")
def model(tmp_path_factory, build_dir):
    with servers.model_store(tmp_path_factory.mktemp("model"), build_dir / "tidegate") as server:
        yield server


@pytest.fixture
def folder(model):
    folder = Folder(model)
    folder.write_outside("a", b"old")
    return folder


@pytest.mark.parametrize(
    ("dialect", "root"),
    [("gcs", "gs/bucket"), ("azure", "az/bucket"), ("cos", "cos/bucket"), ("hf", "hf/owner/repo")],
)
def test_other_providers_list_the_revision_that_they_read(start_model_store, dialect, root):
    server = start_model_store("--dialect", dialect)
    fs = Folder(server).fs(skip_signature=True, **TRUSTING)
    fs.pipe(f"{root}/a", b"old")
    fs.ls(root)
    checksum, early = fs.checksum(f"{root}/a"), fs.open(f"{root}/a")
    assert fs.open(f"{root}/a").read() == b"old"
    assert checksum == fs.checksum(f"{root}/a", refresh=True)
    fs.pipe(f"{root}/a", b"new")
    with pytest.raises(tidegate.PreconditionFailedError):
        early.read()


def write_file(fs, path, mode="wb", content=b"newer"):
    with fs.open(path, mode) as file:
        file.write(content)


def write_in_transaction(fs, folder):
    with fs.transaction:
        write_file(fs, folder.a)
        fs.ls(folder.path)
        assert fs.size(folder.a) == 3


def write_across_a_listing(fs, folder):
    with folder.store().open_writer("a") as writer:
        writer.write(b"newer")
        fs.ls(folder.path)


async def write_async_file(fs, folder):
    async with await fs.open_async(folder.a, "wb") as file:
        await file.write(b"newer")


def write_in_parts(fs, folder):
    upload = folder.store().begin_upload("a")
    part = upload.put_part(1, b"newer")
    fs.ls(folder.path)
    upload.complete([part])


# Each leaves "a" with these bytes. The folder has "b", and the current folder "local".
OWN_WRITES = {
    "pipe": (b"newer", lambda fs, f: fs.pipe(f.a, b"newer")),
    "open": (b"newer", lambda fs, f: write_file(fs, f.a)),
    "append": (b"older", lambda fs, f: write_file(fs, f.a, "ab", b"er")),
    "touch": (b"", lambda fs, f: fs.touch(f.a)),
    "put": (b"newer", lambda fs, f: fs.put("local", f.a)),
    "cp": (b"newer", lambda fs, f: fs.cp(f"{f.path}/b", f.a)),
    "mv onto": (b"newer", lambda fs, f: fs.mv(f"{f.path}/b", f.a)),
    "mv away": (None, lambda fs, f: fs.mv(f.path, f"{f.path}-moved", recursive=True)),
    "rm": (None, lambda fs, f: fs.rm(f.a)),
    "rm folder": (None, lambda fs, f: fs.rm(f.path, recursive=True)),
    "transaction": (b"newer", write_in_transaction),
    "async pipe": (b"newer", lambda fs, f: asyncio.run(fs._pipe_file(f.a, b"newer"))),
    "async file": (b"newer", lambda fs, f: asyncio.run(write_async_file(fs, f))),
    "async rm": (None, lambda fs, f: asyncio.run(fs._rm(f.path, recursive=True))),
    "another's pipe": (b"newer", lambda _, f: f.fs().pipe(f.a, b"newer")),
    "another's rm": (None, lambda _, f: f.fs().rm(f.a)),
    "Store.put": (b"newer", lambda _, f: f.store().put("a", b"newer")),
    "Store.copy": (b"newer", lambda _, f: f.store().copy("b", "a")),
    "Store.delete": (None, lambda _, f: f.store().delete("a")),
    "Store.delete_many": (None, lambda _, f: f.store().delete_many(["a"])),
    "Store.open_writer": (b"newer", write_across_a_listing),
    "Store.begin_upload": (b"newer", write_in_parts),
}


@pytest.mark.parametrize("options", [{}, TRUSTING])
@pytest.mark.parametrize("name", OWN_WRITES)
def test_nothing_is_stale_after_a_write_of_this_process(
    folder, name, options, tmp_path, monkeypatch
):
    content, write = OWN_WRITES[name]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "local").write_bytes(b"newer")
    folder.write_outside("b", b"newer")
    fs = folder.fs(**options)
    fs.ls(folder.path)
    if content is None:
        write(fs, folder)
        assert not fs.isfile(folder.a)
        return
    with fs.open(folder.a):
        write(fs, folder)
        assert fs.size(folder.a) == len(content)
        assert fs.open(folder.a).read() == content


def test_a_write_that_fails_may_have_been_applied(start_model_store):
    server = start_model_store("--fault", "op=delete,effect=apply_then_refuse,status=403")
    folder = Folder(server)
    folder.write_outside("a", b"old")
    fs = folder.fs(**TRUSTING)
    fs.ls(folder.path)
    with pytest.raises(tidegate.Error):
        folder.store().delete("a")
    assert not fs.isfile(folder.a)


def test_a_listing_that_a_write_overtakes_is_not_kept(folder, monkeypatch):
    list_page = tidegate.Store.list_page_async

    async def overtaken(*args, **kwargs):
        page = await list_page(*args, **kwargs)
        await folder.store().put_async("a", b"newer")
        return page

    monkeypatch.setattr(tidegate.Store, "list_page_async", overtaken)
    fs = folder.fs(**TRUSTING)
    assert fs.du(folder.path) == 3
    assert fs.size(folder.a) == 5


def outcome(verb, *args):
    try:
        return verb(*args)
    except FileNotFoundError:
        return None


@pytest.mark.parametrize("content", [b"new", b"longer", b"s", None])
def test_by_default_a_listing_hides_no_change_of_another_writer(folder, content):
    fs = folder.fs()
    verbs = [fs.exists, fs.info, fs.size, fs.modified, fs.checksum, fs.cat, fs.ls, fs.find]
    for verb in [*verbs, lambda path: fs.open(path).read()]:
        folder.write_outside("a", b"old")
        fs.ls(folder.path)
        folder.write_outside("a", content)
        first = outcome(verb, folder.a)
        assert fs.isfile(folder.a) == (content is not None)
        fs.invalidate_cache()
        assert first == outcome(verb, folder.a)
    assert first == content


@pytest.mark.parametrize("options", [{}, TRUSTING])
def test_absence_is_never_cached(folder, options):
    fs, added = folder.fs(**options), f"{folder.path}/b"
    assert (fs.isfile(added), fs.ls(folder.path)) == (False, [folder.a])
    folder.write_outside("b", b"1")
    assert fs.isfile(added)
    assert fs.ls(folder.path) == [folder.a, added]


def test_by_default_a_listing_answers_isfile_once(folder):
    fs = folder.fs()
    fs.ls(folder.path)
    folder.write_outside("a", None)
    assert [fs.isfile(folder.a), fs.isfile(folder.a)] == [True, False]


@pytest.mark.parametrize("options", [{}, TRUSTING])
def test_no_older_answer_follows_a_newer_one(folder, options):
    fs = folder.fs(**options)
    for look in (
        lambda: fs.exists(folder.a),
        lambda: outcome(fs.ls, folder.path),
        lambda: fs.glob(f"{folder.path}/*"),
        lambda: outcome(fs.cat, folder.a),
    ):
        folder.write_outside("a", b"old")
        fs.ls(folder.path)
        with fs.open(folder.a):
            folder.write_outside("a", None)
            assert not look()
            assert (outcome(fs.size, folder.a), fs.isfile(folder.a)) == (None, False)


def test_creating_a_file_does_not_go_by_a_listing(folder):
    fs = folder.fs(**TRUSTING)
    fs.ls(folder.path)
    folder.write_outside("a", None)
    write_file(fs, folder.a, "xb")
    assert fs.cat(folder.a) == b"newer"


def test_an_open_file_answers_for_its_size_until_it_is_closed_or_old(folder, clock):
    fs = folder.fs()
    with fs.open(folder.a) as first:
        folder.write_outside("a", b"four")
        assert fs.size(folder.a) == len(first.read()) == 3
    assert fs.size(folder.a) == 4
    with fs.open(folder.a):
        folder.write_outside("a", b"newer")
        with fs.open(folder.a) as again:
            assert fs.size(folder.a) == len(again.read()) == 5
            folder.write_outside("a", b"newest")
            clock[0] += 2
            assert fs.size(folder.a) == 6


@pytest.mark.parametrize("start", [0, 2])
@pytest.mark.parametrize("size", [3, LARGE])
@pytest.mark.parametrize("change", ["replaced", "grown", "shrunk", "deleted"])
def test_a_file_from_an_outdated_listing_gives_no_bytes(folder, change, size, start):
    new = {"replaced": b"n" * size, "grown": b"o" * (size + 1), "shrunk": b"o"}.get(change)
    folder.write_outside("a", b"o" * size)
    fs = folder.fs(**TRUSTING)
    fs.ls(folder.path)
    folder.write_outside("a", new)
    with fs.open(folder.a) as file:
        file.seek(start)
        with pytest.raises((tidegate.PreconditionFailedError, FileNotFoundError)):
            file.read()
        assert outcome(lambda: fs.open(folder.a).read()) == new


def test_an_empty_file_is_not_opened_from_a_listing(folder):
    folder.write_outside("a", b"")
    fs = folder.fs(**TRUSTING)
    fs.ls(folder.path)
    folder.write_outside("a", b"grown")
    assert fs.open(folder.a).read() == b"grown"


def test_the_arguments_of_open_beat_a_listing(folder):
    fs = folder.fs(**TRUSTING)
    for content in (b"refreshed", b"pinned"):
        fs.ls(folder.path)
        folder.write_outside("a", content)
        revision = folder.store().head("a").revision
        given = {"refresh": True} if content == b"refreshed" else {"if_unchanged": revision}
        assert fs.open(folder.a, **given).read() == content


@pytest.mark.parametrize(
    ("options", "seconds", "is_cached"),
    [
        ({}, 1.9, True),
        ({}, 2, False),
        (TRUSTING, 59, True),
        (TRUSTING, 60, False),
        ({"listings_expiry_time": 0}, 0, False),
        ({"use_listings_cache": False}, 0, False),
        ({"use_listings_cache": False} | TRUSTING, 0, False),
    ],
)
def test_expiry(folder, clock, options, seconds, is_cached):
    folder.write_outside("b", b"old")
    fs = folder.fs(**options)
    fs.ls(folder.path)
    with fs.open(f"{folder.path}/b"):
        folder.write_outside("a", None)
        folder.write_outside("b", b"newer")
        clock[0] += seconds
        assert fs.size(f"{folder.path}/b") == (3 if is_cached else 5)
        assert fs.isfile(folder.a) == is_cached


def test_invalidate_cache(folder):
    fs = folder.fs(**TRUSTING)
    for size, path in enumerate([None, folder.a, f"tidegate://{folder.path}"], 4):
        fs.ls(folder.path)
        with fs.open(folder.a, refresh=path is None):
            folder.write_outside("a", b"x" * size)
            assert fs.size(folder.a) == size - 1
            fs.invalidate_cache(path)
            assert fs.size(folder.a) == size


@pytest.mark.parametrize(("max_paths", "max_files"), [(2, 100), (None, 2)])
def test_the_oldest_listings_make_room(folder, monkeypatch, max_paths, max_files):
    monkeypatch.setattr(info_cache, "MAX_FILES", max_files)
    fs = folder.fs(max_paths=max_paths, **TRUSTING)
    for name in "xyz":
        folder.write_outside(f"{name}/a", b"old")
        fs.ls(f"{folder.path}/{name}")
        folder.write_outside(f"{name}/a", b"newer")
    assert [fs.size(f"{folder.path}/{name}/a") for name in "xyz"] == [5, 3, 3]


@pytest.mark.parametrize(
    "options",
    [
        {"use_listings_cache": "no"},
        {"listings_expiry_time": -1},
        {"listings_expiry_time": "1m"},
        {"max_paths": 1.5},
    ],
)
def test_a_wrong_option_is_refused(folder, options):
    with pytest.raises(tidegate.InvalidArgumentError, match=next(iter(options))):
        folder.fs(**options)


def test_the_local_disk_is_not_cached(folder, tmp_path):
    fs, path = folder.fs(**TRUSTING), f"file{tmp_path}/a"
    (tmp_path / "a").write_bytes(b"old")
    fs.ls(f"file{tmp_path}")
    with fs.open(path):
        (tmp_path / "a").write_bytes(b"newer")
        assert fs.size(path) == 5


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_pickle_and_a_forked_child_start_with_nothing(folder):
    fs = folder.fs(**TRUSTING)
    fs.ls(folder.path)
    folder.write_outside("a", b"newer")
    copy = pickle.loads(pickle.dumps(fs))
    assert (copy.size(folder.a), copy.storage_options) == (5, fs.storage_options)
    if (child := os.fork()) == 0:
        try:
            os._exit(fs.size(folder.a))
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 5
    assert fs.size(folder.a) == 3
