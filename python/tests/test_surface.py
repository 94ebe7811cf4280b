"""The public names, and what a newcomer's slips lead to."""

import asyncio
import io
from pathlib import Path

import pyarrow as pa
import pytest

import tidegate
from tidegate import delta


def public(thing):
    return {name for name in vars(thing) if not name.startswith("_")}


def test_a_star_import_leaves_the_built_in_open_alone():
    names = {}
    exec("from tidegate import *", names)
    assert "Store" in names and "open" not in names


def test_no_other_name_looks_public():
    assert public(tidegate) == {*tidegate.__all__, "open", "delta"}
    assert public(delta) == set(delta.__all__)
    assert public(delta.Files) == set()


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda s: tidegate.Store(s.url), r"comes from tidegate\.open"),
        (lambda s: tidegate.open(s.url, "rb"), "storage_options must be a dict .* not str"),
        (lambda s: tidegate.open(s.url, {1: 2}), "names of settings must be str, not int"),
        (lambda s: s.get(Path("a")), "key must be a str, not PosixPath"),
        (lambda s: asyncio.run(s.get_async(b"a")), "key must be a str, not bytes"),
        (lambda s: s.get("a", length=None, timeout="3"), "timeout must be a number .* not str"),
        (lambda s: s.get("a", if_unchanged=True), "if_unchanged must be a str, not bool"),
        (lambda s: s.get("a", offset=0.5), "offset must be an int, not float"),
        (lambda s: s.get("a", start=1), "unexpected keyword argument 'start'"),
        (lambda s: s.put("a", "text"), "bytes-like"),
        (lambda s: s.put("a", b"", metadata={"n": 1}), "values of metadata must be str, not int"),
        (lambda s: next(s.list(None)), "prefix must be a str, not NoneType"),
        (lambda s: s.delete_many([1]), "keys must be str, not int"),
        (lambda s: s.open_writer(None), "key must be a str, not NoneType"),
        (lambda s: tidegate.CommitLog(s.url).append([], id=7), "id must be a str, not int"),
        (lambda s: tidegate.Gateway(s.url), r"comes from tidegate\.gateway"),
        (lambda s: tidegate.gateway(s.url), "buckets must be a dict .* not str"),
        (lambda s: tidegate.gateway({1: s.url}), "names of buckets must be str, not int"),
        (lambda s: tidegate.gateway({"lake": s}), "expected str, .* not Store"),
        (lambda s: tidegate.Gate(7), "name must be a str, not int"),
        (lambda s: tidegate.Gate("a").run(print, timeout="3"), "timeout must be a number"),
    ],
)
def test_a_wrong_type_is_named(memory_url, slip, message):
    with pytest.raises(TypeError, match=message):
        slip(tidegate.open(memory_url))


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    tidegate.open("~/store").put("a", b"1")
    delta.append("~/table", pa.table({"id": [1]}))
    made = {str(path.relative_to(tmp_path)) for path in tmp_path.glob("*/*")}
    assert made == {"home/store", "home/table"}


def test_a_writer_that_was_never_closed_is_reported(memory_url, caplog):
    store = tidegate.open(memory_url)
    store.open_writer("binary").write(b"1")
    io.TextIOWrapper(store.open_writer("text"), "utf-8").write("1")
    store.open_writer("aborted").abort()
    store.open_writer("closed").close()
    assert caplog.messages == [
        f"{key!r} is not published: it was dropped without being closed"
        for key in ("binary", "text")
    ]
