"""Which reads notice that an object's bytes differ from its checksum."""

import asyncio
import base64
import hashlib
import io
import random
import zlib

import fsspec
import pandas
import pytest

import tidegate
from canned_store import canned_store, ranged, relay

KIB, MIB = 1 << 10, 1 << 20
URL = "tidegate://s3/bucket/a"


class Served:
    """One object on an S3 server that states no checksum in the reply to a range."""

    def __init__(self, start_server, size, etag='"one"'):
        self.etag = etag
        self.modified = "Wed, 01 Jan 2020 00:00:00 GMT"
        self.replace(random.Random(size).randbytes(size))
        self.ranges = []
        endpoint = start_server(canned_store, self._answer).endpoint
        settings = {"endpoint": endpoint, "part_size": "5MiB", "conditional_put": "trust"}
        tidegate.register()
        self.store = tidegate.open("s3://bucket", settings)
        self.fs = fsspec.filesystem("tidegate", skip_instance_cache=True, **settings)

    def replace(self, content):
        self.content = content
        self._stated = base64.b64encode(zlib.crc32(content).to_bytes(4, "big")).decode()

    def damage(self):
        self.content = bytes([self.content[0] ^ 1]) + self.content[1:]

    def _answer(self, asked):
        self.ranges.append(asked.headers.get("range"))
        status, headers, body = ranged(asked, self.content, self.etag)
        headers = {name: text for name, text in headers.items() if text}
        headers["Last-Modified"] = self.modified
        stated = {} if status == 206 else {"x-amz-checksum-crc32": self._stated}
        return status, headers | stated, body


@pytest.mark.parametrize("size", [9, 300 * KIB, 6 * MIB])
@pytest.mark.parametrize("verb", ["get_file", "cp_file", "mv"])
def test_a_damaged_object_is_not_transferred(start_server, tmp_path, verb, size):
    served = Served(start_server, size)
    path = tmp_path / "copy"
    served.fs.get_file(URL, str(path))
    sound = served.content
    assert path.read_bytes() == sound
    served.damage()
    target = str(path) if verb == "get_file" else f"tidegate://file{path}"
    with pytest.raises(tidegate.Error, match="damaged"):
        getattr(served.fs, verb)(URL, target)
    assert path.read_bytes() == sound


def test_a_damaged_object_is_not_appended_to(start_server):
    served = Served(start_server, 300 * KIB)
    served.damage()
    with pytest.raises(tidegate.Error, match="damaged"):
        served.fs.open(URL, "ab")


@pytest.mark.parametrize("by_fsspec", [False, True])
def test_one_read_of_a_whole_file_is_checked_at_no_further_request(start_server, by_fsspec):
    served = Served(start_server, 300 * KIB)

    def read():
        with served.fs.open(URL) if by_fsspec else served.store.open_reader("a") as file:
            file.read(4)
            file.seek(0)
            return file.read()

    assert read() == served.content
    assert served.ranges == [f"bytes=0-{128 * KIB - 1}", None]
    served.damage()
    with pytest.raises(tidegate.Error, match="damaged"):
        read()


def in_pieces(file):
    while piece := file.read(100_000):
        yield piece


def into_a_buffer(file):
    buffer = bytearray(MIB)
    while count := file.readinto(buffer):
        yield buffer[:count]


def after_a_peek(file):
    file.read(200_000)
    file.seek(0)
    return in_pieces(file)


def after_the_tail(file):
    file.seek(file.seek(0, io.SEEK_END) - 8)
    file.read(4)
    file.seek(0)
    return in_pieces(file)


def check_reads(served, opened, pieces):
    with opened() as file:
        assert b"".join(pieces(file)) == served.content
    served.damage()
    given = 0
    with pytest.raises(tidegate.Error, match="damaged"), opened() as file:
        for piece in pieces(file):
            given += len(piece)
    assert given < len(served.content)


@pytest.mark.parametrize("size", [9, 300 * KIB, 3 * MIB])
@pytest.mark.parametrize("pieces", [in_pieces, into_a_buffer, iter, after_a_peek, after_the_tail])
def test_a_file_read_in_pieces_is_checked(start_server, size, pieces):
    served = Served(start_server, size)
    check_reads(served, lambda: served.store.open_reader("a"), pieces)


def test_a_file_long_enough_to_be_read_ahead_is_checked(start_server):
    served = Served(start_server, 45 * MIB)
    check_reads(served, lambda: served.store.open_reader("a"), after_the_tail)
    assert len(served.ranges) < 2 * 15


def test_a_second_pass_is_checked_though_the_first_broke_off(start_server):
    served = Served(start_server, 20 * MIB)
    with served.store.open_reader("a") as file:
        file.read(10 * MIB)
        file.seek(0)
        served.content = served.content[:MIB] + bytes(8) + served.content[MIB + 8 :]
        with pytest.raises(tidegate.Error, match="damaged"):
            list(in_pieces(file))


@pytest.mark.parametrize(
    "cache", [None, "readahead", "bytes", "blockcache", "background", "first", "mmap", "all"]
)
def test_every_cache_of_fsspec_is_checked(start_server, cache):
    served = Served(start_server, 3 * MIB + 1)
    check_reads(served, lambda: served.fs.open(URL, cache_type=cache, block_size=MIB), in_pieces)


def test_an_async_read_is_checked_and_the_error_stays(start_server):
    async def read():
        file = await served.fs.open_async(URL)
        with pytest.raises(tidegate.Error, match="damaged"):
            while await file.read(100_000):
                pass
        with pytest.raises(tidegate.Error, match="damaged"):
            await file.read()

    served = Served(start_server, 3 * MIB)
    served.damage()
    asyncio.run(read())


@pytest.mark.parametrize("size", [9, 2 * MIB])
@pytest.mark.parametrize(
    "read",
    [
        lambda s, n: s.store.get("a", length=n + 1),
        lambda s, n: s.fs.cat_file(URL, 0, n),
        lambda s, n: s.fs.cat_file(URL, -n, n),
        lambda s, n: s.store.get_ranges("a", [(0, n)])[0],
        lambda s, n: b"".join(s.store.get_ranges("a", [(4, None), (0, 4)])[::-1]),
    ],
)
def test_ranges_that_cover_the_object_are_checked(start_server, size, read):
    served = Served(start_server, size)
    assert read(served, size) == served.content
    served.damage()
    with pytest.raises(tidegate.Error, match="damaged"):
        read(served, size)


def test_random_access_asks_for_no_checksum(start_server):
    served = Served(start_server, 6 * MIB)
    with served.store.open_reader("a") as file:
        for offset, length in [(6 * MIB - 8, 8), (4, MIB), (3 * MIB, MIB)]:
            file.seek(offset)
            assert file.read(length) == served.content[offset : offset + length]
    assert len(served.ranges) == 4 and all(served.ranges)


@pytest.mark.parametrize("etag", ["md5", '"5e0be100-9"'])
def test_a_small_file_takes_one_request(start_server, etag):
    served = Served(start_server, 9, etag)
    if etag == "md5":
        served.etag = f'"{hashlib.md5(served.content).hexdigest()}"'
    with served.fs.open(URL) as file:
        assert file.read() == served.content
    assert len(served.ranges) == 1


@pytest.mark.parametrize("rows", [10, 200_000])
def test_pandas_notices_a_bit_flipped_on_the_way_from_minio(start_server, bucket, s3, rows):
    def flip(asked):
        status, headers, body = relay(asked, bucket.endpoint)
        return status, headers, body.replace(b"\n7\n", b"\n6\n")

    text = "n\n" + "".join(f"{n}\n" for n in range(rows))
    s3.put_object(Bucket=bucket.name, Key="a.csv", Body=text.encode(), ChecksumAlgorithm="CRC32")
    tidegate.register()
    url = f"tidegate://s3/{bucket.name}/a.csv"
    assert len(pandas.read_csv(url, storage_options={"endpoint": bucket.endpoint})) == rows
    with pytest.raises(tidegate.Error, match="damaged"):
        pandas.read_csv(
            url, storage_options={"endpoint": start_server(canned_store, flip).endpoint}
        )


def test_a_store_with_no_etag_can_be_read_but_not_appended_to(start_server):
    served = Served(start_server, 3 * MIB, etag="")
    assert served.store.open_reader("a").read() == served.content
    assert b"".join(in_pieces(served.fs.open(URL))) == served.content
    assert served.fs.cat_file(URL, -MIB - 9, -MIB) == served.content[-MIB - 9 : -MIB]
    with pytest.raises(tidegate.UnsupportedError, match="no ETag"):
        served.fs.open(URL, "ab")


@pytest.mark.parametrize(("before", "after"), [(0, -1), (0, MIB), (MIB, -1)])
@pytest.mark.parametrize("change", ["size", "time"])
def test_a_replacement_is_noticed_with_no_etag(start_server, change, before, after):
    served = Served(start_server, 3 * MIB, etag="")
    with served.store.open_reader("a") as file:
        file.read(before)
        if change == "size":
            served.replace(served.content + b"!")
        else:
            served.modified = served.modified.replace(":00 GMT", ":01 GMT")
        with pytest.raises(tidegate.PreconditionFailedError):
            file.read(after)
