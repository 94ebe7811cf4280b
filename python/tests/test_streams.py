"""Readers and writers, as Python's own files behave and as other libraries use them."""

import asyncio
import gc
import io
import random
import time
import zipfile

import pytest

import tidegate
from watching import limits_of, open_uploads, wait_until

MIB = 1 << 20


@pytest.fixture
def store(memory_url):
    return tidegate.open(memory_url, part_size="5MiB")


def test_a_reader_behaves_as_bytes_io_does(store):
    chance = random.Random(7)
    content = chance.randbytes(MIB) + b"no newline" * 30_000
    store.put("a", content)
    model = io.BytesIO(content)
    with store.open_reader("a") as reader:
        assert reader.info.size == len(content)
        for _ in range(2000):
            size = chance.choice([0, 1, 100, 5000, 200_000, -1])
            place = chance.randrange(len(content) + 10)
            verb, arguments = chance.choice(
                [
                    ("read", [size]),
                    ("readline", [size]),
                    ("readinto", [bytearray(abs(size))]),
                    ("seek", [place]),
                    ("seek", [-place // 2, io.SEEK_END]),
                    ("seek", [abs(size), io.SEEK_CUR]),
                ]
            )
            assert getattr(reader, verb)(*arguments) == getattr(model, verb)(*arguments)
            assert reader.tell() == model.tell()
    with pytest.raises(ValueError, match="closed"):
        reader.read()


def test_a_long_run_of_small_reads_takes_few_requests(model_store):
    store = tidegate.open("s3://bucket", endpoint=model_store.endpoint)
    content = random.Random(1).randbytes(30 * MIB)
    store.put("a", content)
    with store.open_reader("a") as reader:
        assert b"".join(iter(lambda: reader.read(10_000), b"")) == content
        reader.seek(5)
        assert reader.read(5) == content[5:10]
    [reads] = [limit for limit in limits_of(model_store) if limit.request_class == "read"]
    assert reads.attempts < 15


def test_a_reader_never_mixes_revisions(store):
    store.put("a", b"1" * MIB)
    reader = store.open_reader("a")
    store.put("a", b"2" * MIB)
    with pytest.raises(tidegate.PreconditionFailedError):
        reader.read()
    assert reader.tell() == 0


def test_text_and_zip_files(store):
    with store.open_writer("a.txt") as writer, io.TextIOWrapper(writer, "utf-8") as text:
        text.write("é\n" * 100_000)
    assert list(io.TextIOWrapper(store.open_reader("a.txt"), "utf-8")) == ["é\n"] * 100_000
    with store.open_writer("a.zip") as writer, zipfile.ZipFile(writer, "w") as archive:
        archive.writestr("inside", "text")
    assert zipfile.ZipFile(store.open_reader("a.zip")).read("inside") == b"text"


def test_closing_publishes_writes_of_all_sizes_in_order(store):
    pieces = [random.Random(size).randbytes(size) for size in (3, 6 * MIB, 0, 200_000, 100_000, 1)]
    writer = store.open_writer("a", content_type="a/b", metadata={"by": "me"})
    assert [writer.write(piece) for piece in pieces] == [len(piece) for piece in pieces]
    assert writer.tell() == sum(map(len, pieces))
    writer.flush()
    assert list(store.list()) == []
    writer.close()
    data, info = store.get_with_info("a")
    assert data == b"".join(pieces)
    assert (info.revision, info.content_type, info.metadata) == (
        writer.revision,
        "a/b",
        {"by": "me"},
    )
    with pytest.raises(ValueError, match="closed"):
        writer.write(b"more")


def test_a_condition_is_checked_on_closing(store):
    with pytest.raises(FileExistsError), store.open_writer("a", if_absent=True) as writer:
        writer.write(b"second")
        store.put("a", b"first")
    assert store.get("a") == b"first"


def raise_in_block(writer):
    with pytest.raises(KeyError), writer:
        raise KeyError


def interrupt_block(writer):
    with pytest.raises(KeyboardInterrupt), writer:
        raise KeyboardInterrupt


def raise_in_wrapper(writer):
    with pytest.raises(KeyError), writer, io.TextIOWrapper(writer, "utf-8") as text:
        text.write("half")
        raise KeyError


def raise_in_wrapper_alone(writer):
    with pytest.raises(KeyError), io.TextIOWrapper(writer, "utf-8") as text:
        text.write("half")
        raise KeyError


def raise_in_async_block(writer):
    async def block():
        async with writer:
            raise KeyError

    with pytest.raises(KeyError):
        asyncio.run(block())


def drop(writer):
    """The caller keeps no reference."""


def drop_wrapper(writer):
    io.TextIOWrapper(writer, "utf-8").write("half")


def abort(writer):
    with writer:
        writer.abort()


@pytest.mark.parametrize(
    "give_up",
    [
        raise_in_block,
        interrupt_block,
        raise_in_wrapper,
        raise_in_wrapper_alone,
        raise_in_async_block,
        drop,
        drop_wrapper,
        abort,
    ],
)
def test_giving_up_publishes_nothing_and_leaves_no_parts(model_store, give_up):
    store = tidegate.open("s3://bucket", endpoint=model_store.endpoint, part_size="5MiB")
    store.put("a", b"old")
    writer = store.open_writer("a")
    writer.write(bytes(6 * MIB))
    wait_until(lambda: open_uploads(model_store) == 1)
    give_up(writer)
    del writer
    gc.collect()
    wait_until(lambda: open_uploads(model_store) == 0)
    assert store.get("a") == b"old"


def test_publish_works_while_an_exception_is_handled(store):
    with store.open_writer("a") as writer:
        try:
            raise KeyError
        except KeyError:
            writer.write(b"whole")
            writer.publish()
    assert store.get("a") == b"whole"


def test_closing_after_a_failed_write_raises(start_model_store):
    server = start_model_store("--fault", "op=upload_part,status=403,code=AccessDenied")
    store = tidegate.open("s3://bucket", endpoint=server.endpoint, part_size="5MiB")
    writer = store.open_writer("a")
    with pytest.raises(PermissionError):
        writer.write(bytes(6 * MIB))
        for _ in range(500):
            writer.write(bytes(MIB // 4))
            time.sleep(0.02)
    with pytest.raises(tidegate.Error, match="an earlier write failed"):
        writer.close()
    assert writer.closed and list(store.list()) == []


def test_streams_in_asyncio(store):
    async def copy():
        async with await store.open_reader_async("a") as reader, store.open_writer("b") as writer:
            while chunk := await reader.read_async(300_000):
                await writer.write_async(chunk)

    content = random.Random(2).randbytes(20 * MIB)
    store.put("a", content)
    asyncio.run(copy())
    assert store.get("b") == content
