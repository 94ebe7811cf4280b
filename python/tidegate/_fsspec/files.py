"""Readers and writers in the shapes that fsspec and its users expect."""

from __future__ import annotations

import io
import sys
import threading
from types import TracebackType
from typing import IO, TYPE_CHECKING, Any, Self

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from tidegate._errors import InvalidArgumentError
from tidegate._reader import Reader
from tidegate._unwinding import exception_ending_a_block
from tidegate._writer import Writer

if TYPE_CHECKING:
    from typing_extensions import Buffer


class ReadFile(AbstractBufferedFile):  # type: ignore[misc]
    """One revision of an object. The reader fetches ahead, so by default fsspec caches nothing."""

    loc: int

    def __init__(
        self,
        fs: AbstractFileSystem,
        path: str,
        reader: Reader,
        block_size: int | None,
        cache_type: str | None,
        cache_options: dict[str, Any] | None,
    ) -> None:
        self._reader = reader
        self._lock = threading.Lock()  # Some of fsspec's caches fetch from a thread of their own.
        super().__init__(
            fs,
            path,
            block_size=block_size,
            cache_type=cache_type or "none",
            cache_options=cache_options,
            size=reader.info.size,
        )

    def _fetch_range(self, start: int, end: int) -> bytes:
        with self._lock:
            self._reader.seek(start)
            return self._reader.read(max(end - start, 0))

    def readline(self, size: int | None = -1, /) -> bytes:
        with self._lock:
            self._reader.seek(self.loc)
            line = self._reader.readline(size)
        self.loc += len(line)
        return line

    def close(self) -> None:
        self._reader.close()
        super().close()


class WriteFile(io.BufferedIOBase):
    """A new object, which `close` publishes, or in a transaction `commit`."""

    def __init__(
        self, fs: AbstractFileSystem, path: str, mode: str, writer: Writer, autocommit: bool
    ) -> None:
        self.fs = fs
        self.path = path
        self.mode = mode
        self._writer = writer
        self._autocommit = autocommit
        self._closed = False
        self._handled_before = sys.exception()

    def __repr__(self) -> str:
        return f"<tidegate file {self.path!r}>"

    @property
    def closed(self) -> bool:
        return self._closed

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._writer.tell()

    def write(self, data: Buffer, /) -> int:
        if self._closed:
            raise ValueError("I/O operation on closed file")
        return self._writer.write(data)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        exception = exception_ending_a_block(self.path, self._handled_before)
        self._handled_before = None
        if exception is not None:
            self._writer.__exit__(type(exception), exception, None)
        elif self._autocommit:
            self.commit()

    def commit(self) -> None:
        if not self._closed:
            # A wrapper may still hold bytes of it.
            self.discard()
            raise InvalidArgumentError(f"{self.path} is not published: it was never closed")
        self._writer.__exit__(None, None, None)

    def discard(self) -> None:
        self._closed = True
        self._writer.abort()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if exception is not None:
            self._closed = True
            self._writer.__exit__(kind, exception, traceback)
        self.close()

    def __del__(self) -> None:
        self._dealloc_warn(self)

    def _dealloc_warn(self, wrapper: object) -> None:
        """A wrapper from `io` calls this when it is dropped, and then `close`."""
        if not self._closed:
            self._closed = True
            self._writer._dealloc_warn(wrapper)


class CompressedFile(io.BufferedIOBase):
    """A compressor that closes its file. Those of fsspec leave that to the garbage collector."""

    def __init__(self, file: WriteFile, compressor: IO[bytes]) -> None:
        self._file = file
        self._compressor = compressor

    @property
    def closed(self) -> bool:
        return self._file.closed

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._compressor.tell()

    def write(self, data: Buffer, /) -> int:
        return self._compressor.write(data)

    def close(self) -> None:
        if not self.closed:
            with self._file:
                self._compressor.close()

    def __del__(self) -> None:
        self._dealloc_warn(self)

    def _dealloc_warn(self, wrapper: object) -> None:
        self._file._dealloc_warn(wrapper)


class AsyncReadFile:
    """From `open_async`."""

    def __init__(self, reader: Reader) -> None:
        self.size = reader.info.size
        self.read = reader.read_async
        self.seek = reader.seek
        self.tell = reader.tell
        self._reader = reader

    async def close(self) -> None:
        self._reader.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class AsyncWriteFile:
    """From `open_async`."""

    def __init__(self, writer: Writer) -> None:
        self.write = writer.write_async
        self.tell = writer.tell
        self.close = writer.close_async
        self._writer = writer

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self._writer.__aexit__(kind, exception, traceback)
