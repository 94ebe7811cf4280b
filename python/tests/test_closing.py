"""Which `close` publishes a file that knows nothing of the `with` block around it."""

import asyncio
import contextlib
import io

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
    with contextlib.suppress(KeyError):
        try:
            file.write("text")
            fail()
        finally:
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
    ],
)
def test_an_exception_that_ends_the_block_publishes_nothing(store, opened, use):
    with pytest.raises(KeyError):
        use(opened)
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
        close_in_except,
        close_after_another_block_has_failed,
        close_in_finally,
        catch_inside_the_block,
    ],
)
def test_any_other_exception_holds_nothing_back(store, opened, use):
    use(opened)
    assert store.get("a") == b"text"
