"""Which reads notice that an object's bytes differ from its checksum."""

import base64
import random
import zlib

import fsspec
import pytest

import tidegate
from canned_store import canned_store, ranged

KIB, MIB = 1 << 10, 1 << 20
URL = "tidegate://s3/bucket/a"


class Served:
    """One object on an S3 server that states no checksum in the reply to a range."""

    def __init__(self, start_server, size):
        self.content = random.Random(size).randbytes(size)
        self.ranges = []
        self._stated = base64.b64encode(zlib.crc32(self.content).to_bytes(4, "big")).decode()
        endpoint = start_server(canned_store, self._answer).endpoint
        settings = {"endpoint": endpoint, "part_size": "5MiB", "conditional_put": "trust"}
        tidegate.register()
        self.store = tidegate.open("s3://bucket", settings)
        self.fs = fsspec.filesystem("tidegate", skip_instance_cache=True, **settings)

    def damage(self):
        self.content = bytes([self.content[0] ^ 1]) + self.content[1:]

    def _answer(self, asked):
        self.ranges.append(asked.headers.get("range"))
        status, headers, body = ranged(asked, self.content, '"one"')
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
