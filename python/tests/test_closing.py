"""Which `close` publishes a file that knows nothing of the `with` block around it."""

import asyncio
import bz2
import contextlib
import dataclasses
import gzip
import io
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

import tidegate


def fail(*_):
    raise KeyError


def raise_in_block(opened):
    with opened() as file:
        file.write("text")
        fail()


def raise_on_the_line_of_the_with(opened):
    with opened() as file: file.write("text"), fail()  # noqa: E701 # fmt: skip


def raise_in_a_later_item(opened):
    with (
        opened(),
        fail(),
    ):
        pass


def raise_again(opened):
    with opened():
        try:
            fail()
        except KeyError:
            raise


def raise_an_older_exception(opened):
    try:
        fail()
    except KeyError as error:
        older = error
    with opened():
        raise older


def raise_while_handling_another(opened):
    try:
        raise ValueError
    except ValueError:
        raise_in_block(opened)


def raise_in_exit_stack(opened):
    with contextlib.ExitStack() as stack:
        stack.enter_context(opened())
        fail()


def raise_in_async_exit_stack(opened):
    async def block():
        async with contextlib.AsyncExitStack() as stack:
            stack.enter_context(opened())
            stack.push_async_callback(asyncio.sleep, 0)
            await asyncio.to_thread(fail)

    asyncio.run(block())


def raise_through_a_generator(opened):
    @contextlib.contextmanager
    def managed():
        file = opened().__enter__()
        try:
            yield
        finally:
            file.close()

    with managed():
        fail()


def whole_block_in_except(opened):
    try:
        fail()
    except KeyError:
        with opened() as file:
            file.write("text")


def whole_block_in_the_exit_of_another(opened):
    def report():
        with opened() as file:
            file.write("text")

    with contextlib.suppress(KeyError), contextlib.ExitStack() as stack:
        stack.callback(report)
        fail()


def close_in_except(opened):
    file = opened().__enter__()
    try:
        file.write("text")
        fail()
    except KeyError:
        file.close()


def close_after_another_block_has_failed(opened):
    def failing_block():
        with contextlib.nullcontext():
            fail()

    with contextlib.ExitStack() as stack:
        stack.enter_context(opened()).write("text")
        try:
            failing_block()
        except KeyError:
            stack.close()


def close_in_finally(opened):
    file = opened().__enter__()
    try:
        file.write("text")
        fail()
    finally:
        file.close()


def close_on_another_thread(opened):
    file = opened().__enter__()
    with ThreadPoolExecutor() as pool:
        pool.submit(close_in_except, lambda: contextlib.nullcontext(file)).result()


def raise_the_exception_of_the_opening_again(opened):
    try:
        fail()
    except KeyError as error:
        with opened():
            raise error


def close_in_an_older_except(opened):
    try:
        fail()
    except KeyError:
        try:
            raise ValueError
        except ValueError:
            file = opened().__enter__()
        file.write("text")
        file.close()


def catch_inside_the_block(opened):
    with opened() as file:
        with contextlib.suppress(KeyError):
            fail()
        file.write("text")


@pytest.fixture
def store(memory_url):
    store = tidegate.open(memory_url)
    store.put("a", b"old")
    return store


@pytest.fixture(params=["fsspec.open", "fs.open", "open_writer"])
def opened(request, store):
    tidegate.register()
    url = f"tidegate://{store.url.replace('://', '/').rstrip('/')}/a"
    return {
        "fsspec.open": lambda: fsspec.open(url, "w"),
        "fs.open": lambda: fsspec.filesystem("tidegate").open(url, "w"),
        "open_writer": lambda: io.TextIOWrapper(store.open_writer("a"), "utf-8"),
    }[request.param]


@pytest.mark.parametrize(
    "use",
    [
        raise_in_block,
        raise_on_the_line_of_the_with,
        raise_in_a_later_item,
        raise_again,
        raise_an_older_exception,
        raise_while_handling_another,
        raise_in_exit_stack,
        raise_in_async_exit_stack,
        raise_through_a_generator,
        close_in_except,
        close_after_another_block_has_failed,
        close_in_finally,
        close_on_another_thread,
        raise_the_exception_of_the_opening_again,
    ],
)
def test_an_exception_that_ends_the_block_publishes_nothing(store, opened, use):
    with pytest.raises(KeyError) as raised:
        use(opened)
    assert ["is not published" in note for note in raised.value.__notes__] == [True]
    assert store.get("a") == b"old"


def test_a_close_that_publishes_nothing_says_so_though_the_exception_is_swallowed(store, caplog):
    with contextlib.suppress(KeyError):
        raise_through_a_generator(lambda: contextlib.nullcontext(store.open_writer("a")))
    assert "'a' is not published" in caplog.text


@pytest.mark.parametrize(
    "use",
    [
        whole_block_in_except,
        whole_block_in_the_exit_of_another,
        close_in_an_older_except,
        catch_inside_the_block,
    ],
)
def test_any_other_exception_holds_nothing_back(store, opened, use):
    use(opened)
    assert store.get("a") == b"text"


@pytest.fixture
def fs():
    tidegate.register()
    return fsspec.filesystem("tidegate", skip_instance_cache=True)


@pytest.fixture
def path(store):
    return store.url.replace("://", "/").rstrip("/") + "/a"


@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt, GeneratorExit, StopIteration])
@pytest.mark.parametrize("compression", [None, "gzip", "bz2", "xz", "zip"])
@pytest.mark.parametrize("mode", ["wb", "w", "ab"])
def test_a_close_in_except_raises_that_exception(fs, path, store, mode, compression, kind):
    file = fs.open(path, mode, compression=compression)
    file.write(b"half" if "b" in mode else "half")
    error = kind()
    with pytest.raises(kind) as raised:
        try:
            raise error
        except kind:
            file.close()
    assert raised.value is error and file.closed
    file.close()
    with pytest.raises(ValueError, match="closed"):
        file.publish()
    assert store.get("a") == b"old"


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("mode", ["wb", "w"])
@pytest.mark.parametrize("in_transaction", [False, True])
def test_publish_publishes_anyway(fs, path, store, mode, compression, in_transaction):
    with fs.transaction if in_transaction else contextlib.nullcontext():
        file = fs.open(path, mode, compression=compression)
        try:
            fail()
        except KeyError:
            file.write(b"new" if "b" in mode else "new")
            file.publish()
            file.close()
        assert (store.get("a") == b"old") == in_transaction
    assert (gzip.decompress if compression else bytes)(store.get("a")) == b"new"


@pytest.mark.parametrize("compression", ["gzip", "bz2", "xz", "zip"])
@pytest.mark.parametrize("mode", ["wb", "w"])
def test_the_compressed_file_from_fsspec_open_follows_the_rule(fs, path, store, mode, compression):
    def opened():
        file = fsspec.open(f"tidegate://{path}", mode, compression=compression).open()
        file.write(b"new" if "b" in mode else "new")
        return file

    opened()
    file = opened()
    with pytest.raises(KeyError):
        try:
            fail()
        finally:
            file.close()
    assert store.get("a") == b"old"
    opened().close()
    with fs.open(path, "rb", compression=compression) as file:
        assert file.read() == b"new"


def test_other_filesystems_keep_their_compressors(fs, path, tmp_path):
    fs.touch(path)
    with fsspec.open(tmp_path / "a", "wb", compression="bz2") as file:
        assert type(file) is bz2.BZ2File


def test_an_exception_that_takes_no_note_is_raised_as_it_is(store):
    @dataclasses.dataclass(frozen=True)
    class FrozenError(Exception):
        pass

    with pytest.raises(FrozenError), store.open_writer("a") as writer:
        raise FrozenError
    assert writer.closed and store.get("a") == b"old"


def test_an_abandoned_generator_publishes_nothing(store, opened):
    def rows():
        file = opened().__enter__()
        try:
            yield file.write("half")
        finally:
            file.close()

    generator = rows()
    next(generator)
    generator.close()
    assert store.get("a") == b"old"


@pytest.mark.parametrize("awaited", [lambda close: close, asyncio.shield, asyncio.create_task])
def test_an_async_close_follows_the_rule_on_any_task(fs, path, store, awaited):
    async def write(end):
        file = await fs.open_async(path, "wb")
        try:
            await file.write(b"new")
            fail()
        except KeyError:
            await awaited(getattr(file, end)())

    with pytest.raises(KeyError):
        asyncio.run(write("close"))
    assert store.get("a") == b"old"
    asyncio.run(write("publish"))
    assert store.get("a") == b"new"


def test_a_wrapper_dropped_inside_a_block_leaves_the_end_to_the_block(fs, path, store):
    with pytest.raises(KeyError), store.open_writer("a") as writer:
        io.TextIOWrapper(writer, "utf-8").write("half")
        fail()
    assert store.get("a") == b"old"
    with fs.open(path, "wb") as file:
        io.TextIOWrapper(file, "utf-8").write("new")
    assert store.get("a") == b"new"


def test_a_transaction_with_an_open_file_publishes_none(fs, path, store):
    with pytest.raises(ValueError, match="never closed"), fs.transaction:
        fs.write_text(path, "new")
        still_open = fs.open(f"{path}2", "wb")
    assert store.get("a") == b"old" and still_open.closed
    fs.write_text(path, "later")
    assert store.get("a") == b"later"


def test_pipe_waits_for_its_transaction(fs, path, store):
    with pytest.raises(KeyError), fs.transaction:
        fs.pipe(path, b"new")
        fail()
    with fs.transaction:
        fs.pipe(path, b"new")
        assert store.get("a") == b"old"
    assert store.get("a") == b"new"
