"""An object as a seekable binary file."""

from __future__ import annotations

import io
import operator
from typing import Self

from tidegate import _native, _process
from tidegate._calls import Steps, awaitable, ended, run
from tidegate._errors import Error, InvalidArgumentError
from tidegate._objects import ObjectInfo, check_same_revision, condition, make_info

# Comes with the opening request, so that a small object needs no other. Short reads take this
# much at a time from the library, which does all the reading ahead.
BLOCK = 128 << 10
# The library checks this much of the range that its reader opens, whatever `part_size` is.
_SMALLEST_PART = 5 << 20


class Reader(io.BufferedIOBase):
    """One revision of an object, from `Store.open_reader`. For one thread or task at a time.

    If the object is replaced meanwhile, a read raises PreconditionFailedError. The read that
    completes the object raises Error, and gives no bytes, if the store's checksum does not hold.
    """

    mode = "rb"

    def __init__(
        self,
        store: _process.Opened[_native.Store],
        key: str,
        info: ObjectInfo,
        start: bytes,
        timeout: float | None,
    ) -> None:
        self._store = store
        self._key = key
        self._info = info
        self._timeout = timeout
        self._position = 0
        self._start = start
        self._block = start  # The bytes that were fetched last.
        self._block_offset = 0
        # It checks the pieces that go through it. The first fetch of a piece opens it.
        self._pieces: _native.Reader | None = None
        self._pieces_process = _process.current
        self._has_fetched_start = False

    @property
    def info(self) -> ObjectInfo:
        return self._info

    def __repr__(self) -> str:
        return f"<tidegate.Reader {self._key!r}>"

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        self._check_open()
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self.tell(), io.SEEK_END: self._info.size}
        if whence not in origins:
            raise InvalidArgumentError(f"whence must be 0, 1 or 2, not {whence}")
        position = origins[whence] + operator.index(offset)
        if position < 0:
            raise InvalidArgumentError(f"cannot seek to {position}, before the start")
        self._position = position
        return position

    def _read(self, size: int | None = -1, /) -> Steps[bytes]:
        """Reads `size` bytes, or all the rest. A read that fails does not move the position."""
        position = self.tell()
        end = self._end_of(size)
        if position == 0 and end == self._info.size > len(self._start):
            # This brings the start again, and so saves joining two pieces.
            yield from self._fetch(len(self._start), end)
        pieces = []
        while position < end:
            yield from self._fetch(position, end - position)
            pieces.append(self._block[position - self._block_offset : end - self._block_offset])
            position += len(pieces[-1])
        self._position = position
        return b"".join(pieces)

    def read(self, size: int | None = -1, /) -> bytes:
        return run(self._read(size))

    read_async = awaitable(_read)

    def read1(self, size: int = -1, /) -> bytes:
        start = self._fetch_here()
        left = max(len(self._block) - start, 0)
        return self.read(left if size < 0 else min(size, left))

    def readline(self, size: int | None = -1, /) -> bytes:
        end = self._end_of(size)
        pieces = []
        while self.tell() < end:
            start = self._fetch_here()
            newline = self._block.find(b"\n", start)
            stop = min(len(self._block) if newline < 0 else newline + 1, end - self._block_offset)
            pieces.append(self._block[start:stop])
            self._position += stop - start
            if newline >= 0:
                break
        return b"".join(pieces)

    def close(self) -> None:
        self._start, self._block, self._pieces = b"", b"", None
        super().close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self.closed:
            raise ValueError("I/O operation on closed file")

    def _end_of(self, size: int | None) -> int:
        if size is None or size < 0:
            return self._info.size
        return min(self._position + operator.index(size), self._info.size)

    def _fetch_here(self) -> int:
        """Gives the index of the position in the block."""
        index = self.tell() - self._block_offset
        if not 0 <= index < len(self._block) and self._position < self._info.size:
            run(self._fetch(self._position, 1))
        return self._position - self._block_offset

    def _fetch(self, position: int, wanted: int) -> Steps[None]:
        """Makes the block hold `position`."""
        while not 0 <= position - self._block_offset < len(self._block):
            if position < len(self._start):
                self._block, self._block_offset = self._start, 0
                return
            end = position + max(wanted, BLOCK)
            # The library has to see the start too, if it is to check the whole.
            begin = 0 if position == len(self._start) or self._info.size <= BLOCK else position
            block = yield from self._download(begin, end)
            if not block:
                raise Error(f"read {self._key}: it ends at {position}, not at {self._info.size}")
            if begin == 0 and not self._start.startswith(block[: len(self._start)]):
                raise Error(f"read {self._key}: the bytes are damaged: two reads of them differ")
            self._block, self._block_offset = block, begin

    def _download(self, begin: int, end: int) -> Steps[bytes]:
        """May give less than is asked for."""
        store, when = self._store(), condition(self._info.revision or None)
        if begin == 0 and end >= self._info.size:
            # With no range, the reply itself states the checksum.
            block, info = yield from ended(store.get(self._key, (0, None), when, self._timeout))
            check_same_revision(self._info, make_info(info))
            return block
        if begin == 0:
            if self._has_fetched_start:
                self._pieces = None  # It would not hash again what it has hashed.
            self._has_fetched_start = True
        if self._pieces is not None and self._pieces_process is _process.current:
            return (yield from ended(self._pieces.read_at((begin, end - begin), self._timeout)))
        span = begin, min(end - begin, _SMALLEST_PART)
        pieces = yield from ended(store.open_reader(self._key, span, when, self._timeout))
        check_same_revision(self._info, make_info(pieces.info()))
        self._pieces, self._pieces_process = pieces, _process.current
        parts = []
        while part := (yield from ended(pieces.read(self._timeout))):
            parts.append(part)
        return b"".join(parts)
