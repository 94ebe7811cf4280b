"""An object as a seekable binary file."""

from __future__ import annotations

import io
import operator
from typing import Self

from tidegate import _native, _process
from tidegate._calls import Steps, awaitable, ended, run
from tidegate._errors import Error, InvalidArgumentError
from tidegate._objects import ObjectInfo, condition

# Comes with the opening request, so that a small object needs no other.
FIRST_BLOCK = 128 << 10
# A run of reads this long is taken to go on, and is left to the library's fetching ahead.
_LONG_RUN = 8 << 20


class Reader(io.BufferedIOBase):
    """One revision of an object, from `Store.open_reader`. For one thread or task at a time.

    If the object is replaced meanwhile, a read raises PreconditionFailedError. Reads of a part of
    the object are not checked against the store's checksum.
    """

    mode = "rb"

    def __init__(
        self,
        store: _process.Opened[_native.Store],
        key: str,
        info: ObjectInfo,
        start: bytes,
        timeout: float | None,
        stream: _native.Reader | None = None,
    ) -> None:
        self._store = store
        self._key = key
        self._info = info
        self._timeout = timeout
        self._position = 0
        self._block = start  # The bytes that were fetched last.
        self._block_offset = 0
        self._run = len(start)  # How many were fetched in a row, up to the end of the block.
        self._stream = stream  # It goes on at the end of the block.
        self._stream_process = _process.current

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
        if position == 0 and end == self._info.size > len(self._block) and self._stream is None:
            # Only a request for the whole object is checked, so its start is fetched again.
            self._block = b""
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
        self._block, self._stream = b"", None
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
        """Makes the block hold `position`. The longer a run of reads, the more is fetched."""
        block_end = self._block_offset + len(self._block)
        if self._block_offset <= position < block_end:
            return
        # A stream whose read fails or is cancelled is at no known place, so it is not put back.
        stream, self._stream = self._stream, None
        if position != block_end:
            stream, self._run = None, 0
        if self._stream_process is not _process.current:
            stream, self._stream_process = None, _process.current
        store, when = self._store(), condition(self._info.revision)
        if stream is None and self._run >= _LONG_RUN > wanted:
            call = store.open_reader(self._key, (position, None), when, self._timeout)
            stream = yield from ended(call)
        if stream is None:
            length = max(wanted, FIRST_BLOCK, min(2 * self._run, _LONG_RUN))
            # The reply to a range may state no checksum, even if the range is all of the object.
            span = (0, None) if position == 0 and length >= self._info.size else (position, length)
            block, _ = yield from ended(store.get(self._key, span, when, self._timeout))
        else:
            block = yield from ended(stream.read(self._timeout))
        if not block:
            raise Error(f"read {self._key}: it ends at {position}, not at {self._info.size}")
        self._block, self._block_offset, self._stream = block, position, stream
        self._run += len(block)
