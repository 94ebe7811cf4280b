"""Each verb, in its blocking and its asyncio form."""

import array
import asyncio
import errno
import inspect
import os
import pickle
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

import tidegate


class Awaiting:
    """A store whose verbs go through their `_async` forms."""

    def __init__(self, store):
        self.store = store

    def __getattr__(self, verb):
        method = getattr(self.store, f"{verb}_async")
        return lambda *arguments, **options: asyncio.run(method(*arguments, **options))

    def list(self, *arguments, **options):
        async def collect():
            return [info async for info in self.store.list_async(*arguments, **options)]

        return asyncio.run(collect())


@pytest.fixture(params=["blocking", "async"])
def store(request, memory_url):
    store = tidegate.open(memory_url)
    return store if request.param == "blocking" else Awaiting(store)


def test_put_head_and_get(store):
    revision = store.put("a b/ü?#%", b"hello", content_type="text/plain", metadata={"by": "é"})
    info = store.head("a b/ü?#%")
    assert (info.key, info.size, info.revision) == ("a b/ü?#%", 5, revision)
    assert (info.content_type, info.metadata) == ("text/plain", {"by": "é"})
    assert abs(datetime.now(UTC) - info.modified) < timedelta(minutes=5)
    assert store.get("a b/ü?#%") == b"hello"
    assert store.get_with_info("a b/ü?#%", length=2) == (b"he", info)


def test_ranges(store):
    store.put("a", b"0123456789")
    assert store.get("a", offset=2, length=3) == b"234"
    assert store.get("a", offset=-3) == b"789"
    assert store.get("a", offset=20) == b""
    assert store.get_ranges("a", [(8, None), (0, 2), (-4, 1)]) == [b"89", b"01", b"6"]


def test_conditions(store):
    first = store.put("a", b"1", if_absent=True)
    with pytest.raises(FileExistsError):
        store.put("a", b"2", if_absent=True)
    with pytest.raises(tidegate.NotModifiedError):
        store.get("a", if_changed=first)
    store.put("a", b"3", if_unchanged=first)
    with pytest.raises(tidegate.PreconditionFailedError):
        store.put("a", b"4", if_unchanged=first)
    with pytest.raises(tidegate.PreconditionFailedError):
        store.get("a", if_unchanged=first)
    assert store.get("a", if_changed=first) == b"3"
    assert store.supports("put_if_absent") and store.supports("put_if_unchanged")


def test_copy_and_delete(store):
    store.put("a", b"1")
    assert store.copy("a", "b") == store.head("b").revision
    with pytest.raises(FileExistsError):
        store.copy("a", "b", if_absent=True)
    store.delete("a")
    assert [info.key for info in store.list()] == ["b"]
    assert store.delete_many(iter(["b", "missing"])) == {}
    assert list(store.list()) == []


def test_a_copy_from_another_store(store, memory_url):
    other = tidegate.open(f"{memory_url}-other")
    other.put("a", b"1")
    assert store.copy("a", "a", source_store=other) == store.head("a").revision
    assert store.get("a") == b"1"
    with pytest.raises(FileExistsError):
        store.copy("a", "a", source_store=other, if_absent=True)
    with pytest.raises(TypeError, match="source_store must be a Store"):
        store.copy("a", "b", source_store=other.url)


def test_a_failed_key_of_delete_many_is_never_silent(store):
    store.put("a", b"1")
    with pytest.raises(ValueError, match="1 of 2 keys failed"):
        store.delete_many(["", "a"])
    assert list(store.list()) == []
    errors = store.delete_many(["", "a"], return_errors=True)
    assert {key: error.code for key, error in errors.items()} == {"": "invalid_argument"}


def test_listing(store, memory_url):
    keys = [f"d/{number:04}" for number in range(1001)]
    for key in [*keys, "e"]:
        tidegate.open(memory_url).put(key, b"")
    assert [info.key for info in store.list("d/")] == keys
    assert [info.key for info in store.list(start_after="d/0999")] == ["d/1000", "e"]
    page = store.list_page(delimiter="/")
    assert ([info.key for info in page.objects], page.prefixes) == (["e"], ["d/"])
    second = store.list_page(page_size=2, page=store.list_page(page_size=2).next_page)
    assert [info.key for info in second.objects] == keys[2:4]


def test_any_buffer_is_taken_as_it_was(store):
    data = bytearray(b"x" * 2_000_000)
    store.put("a", data)
    data[0] = 0
    assert store.get("a") == b"x" * 2_000_000
    store.put("a", array.array("H", [0x4141]))
    assert store.get("a") == b"AA"


def test_bytes_are_let_go_after_a_put(tmp_path):
    data = os.urandom(1000)
    before = sys.getrefcount(data)
    tidegate.open(tmp_path).put("a", data)
    assert sys.getrefcount(data) == before


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda store: store.get("a", length=-1), ValueError, "length must be 0 or more"),
        (lambda store: store.get("a", timeout=float("nan")), ValueError, "not nan"),
        (lambda store: store.put("a", "text"), TypeError, "bytes-like"),
        (lambda store: store.put("a", b"", if_absent=True, if_unchanged="1"), ValueError, "both"),
        (lambda store: store.delete_many("abc"), ValueError, "list of keys"),
        (lambda store: store.supports("if_absent"), ValueError, "put_if_absent, put_if_unchanged"),
    ],
)
def test_bad_arguments(store, call, kind, words):
    with pytest.raises(kind, match=words):
        call(store)


def test_settings(memory_url):
    options = {"CLIENT_MAX_RETRIES": "bad", "timeout": 2.5, "part_size": 8e6, "io_threads": None}
    assert tidegate.open(memory_url, options, client_max_retries=5).credential_source() == ""
    assert tidegate.open("s3://bucket", skip_signature=True).credential_source() == ""
    assert "environment" in tidegate.open("s3://bucket", skip_signature=False).credential_source()
    with pytest.raises(ValueError, match="client_max_retries"):
        tidegate.open(memory_url, client_max_retrys=5)
    with pytest.raises(ValueError, match=r"setting timeout: .* not a list"):
        tidegate.open(memory_url, timeout=[1])


@pytest.mark.parametrize(
    ("fault", "kind", "code"),
    [
        ("status=404,code=NoSuchKey", FileNotFoundError, "not_found"),
        ("status=404,code=NoSuchBucket", FileNotFoundError, "bucket_not_found"),
        ("status=403,code=AccessDenied", PermissionError, "permission_denied"),
        ("status=403,code=InvalidAccessKeyId", PermissionError, "unauthenticated"),
        ("status=500,code=InternalError", ConnectionError, "unavailable"),
        ("status=503,code=SlowDown", tidegate.ThrottledError, "throttled"),
    ],
)
def test_errors_carry_their_fields_through_a_pickle(start_model_store, fault, kind, code):
    server = start_model_store("--fault", f"op=get,{fault}")
    with pytest.raises(kind) as raised:
        tidegate.open("s3://bucket", endpoint=server.endpoint, client_max_retries=0).get("a")
    error = pickle.loads(pickle.dumps(raised.value))
    assert type(error) is type(raised.value) and isinstance(error, tidegate.Error)
    assert f"status={error.http_status},code={error.provider_code}" == fault
    assert (error.code, error.attempts, error.maybe_applied) == (code, 1, False)
    assert error.request_id and str(error).startswith("get s3://bucket/a: ")
    assert (error.errno == errno.ENOENT) == (kind is FileNotFoundError)


def test_a_timeout_names_its_cause(start_model_store):
    server = start_model_store("--fault", "op=put,status=500,times=1", "--fault", "effect=hang")
    with pytest.raises(TimeoutError) as raised:
        tidegate.open("s3://bucket", endpoint=server.endpoint).put("a", b"", timeout=1)
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.maybe_applied and error.cause.http_status == 500


def test_help_shows_the_real_signature():
    assert inspect.iscoroutinefunction(tidegate.Store.head_async)
    assert tidegate.Store.head.__qualname__ == "Store.head"
    assert inspect.signature(tidegate.Store.head).return_annotation == "ObjectInfo"


def test_another_process_adds_a_part_to_an_upload(tmp_path):
    store = tidegate.open(tmp_path)
    upload = store.begin_upload("d/a")
    last = upload.put_part(2, b"two")
    script = "import pickle, sys; pickle.load(sys.stdin.buffer).put_part(1, b'one ')"
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(upload), check=True)
    (listed,) = store.list_uploads("d/")
    resumed = store.resume_upload(listed.key, listed.id)
    parts = asyncio.run(resumed.list_parts_async())
    assert resumed == upload and parts[1] == last and not list(store.list())

    store.put("d/a", b"old")
    with pytest.raises(tidegate.AlreadyExistsError):
        resumed.complete(parts, if_absent=True)
    assert resumed.complete(parts) == store.head("d/a").revision
    assert store.get("d/a") == b"one two"
    store.begin_upload("e/b").abort()
    assert [path.name for path in tmp_path.rglob("*")] == ["d", "a"]
