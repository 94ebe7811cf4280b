"""A binary file that becomes an object."""

from __future__ import annotations

import contextlib
import io
import logging
import sys
from types import TracebackType
from typing import TYPE_CHECKING, Self

from tidegate import _native, _process
from tidegate._calls import Steps, awaitable, blocking, ended, run, run_async
from tidegate._errors import Error
from tidegate._unwinding import exception_ending_a_block

if TYPE_CHECKING:
    from typing_extensions import Buffer

_logger = logging.getLogger("tidegate")

# Smaller writes are gathered, since each call to the library passes between two threads.
_GATHER = 256 << 10


class Writer(io.BufferedIOBase):
    """A new object, from `Store.open_writer`. For one thread or task at a time.

    Only `close` publishes it. An exception in its `with` block or a wrapper's, a failed write,
    `abort`, dropping it and the end of the process all leave an old object as it was.
    """

    mode = "wb"

    def __init__(self, upload: _native.Writer, key: str) -> None:
        self._upload: _native.Writer | None = upload  # None once closed.
        self._key = key
        self._process = _process.current
        self._gathered = bytearray()
        self._position = 0
        self._broken = False
        self._revision: str | None = None
        self._in_block = False
        self._handled_before = sys.exception()

    @property
    def revision(self) -> str | None:
        """Of the object, once it is published."""
        return self._revision

    @property
    def closed(self) -> bool:
        return self._upload is None

    def __repr__(self) -> str:
        return f"<tidegate.Writer {self._key!r}>"

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def _write(self, data: Buffer, /) -> Steps[int]:
        """Appends `data`, and waits while `max_buffer_bytes` are in use."""
        upload = self._usable()
        with memoryview(data) as view:
            size = view.nbytes
            if size < _GATHER:
                self._gathered += view
        if size >= _GATHER:
            yield from self._send(upload, data)
        elif len(self._gathered) >= _GATHER:
            yield from self._send(upload)
        self._position += size
        return size

    def write(self, data: Buffer, /) -> int:
        return run(self._write(data))

    write_async = awaitable(_write)

    def _close(self) -> Steps[None]:
        """Publishes the object. If that fails, the upload is aborted."""
        if self._upload is None:
            return
        if self._process is not _process.current:
            self._upload = None
            return
        try:
            upload = self._usable()
            yield from self._send(upload)
            self._revision = yield from ended(upload.finish())
        finally:
            self._upload = None

    def close(self) -> None:
        """Publishes the object. If that fails, the upload is aborted."""
        if not self._in_block:
            run(self._leave(exception_ending_a_block(self._key, self._handled_before)))
        # Otherwise only the end of this file's own block shows if the exception is caught in time.
        elif sys.exception() is self._handled_before:
            run(self._close())

    close_async = awaitable(_close)

    def _abort(self) -> Steps[None]:
        """Closes the file without publishing it, and removes its parts from the store."""
        upload, self._upload = self._upload, None
        self._gathered.clear()
        if upload is not None and self._process is _process.current:
            yield from ended(upload.abort())

    abort = blocking(_abort)
    abort_async = awaitable(_abort)

    def __enter__(self) -> Self:
        self._in_block, self._handled_before = True, sys.exception()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        run(self._leave(exception))

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await run_async(self._leave(exception))

    def _leave(self, exception: BaseException | None) -> Steps[None]:
        self._in_block, self._handled_before = False, None
        if exception is None:
            yield from self._close()
        elif isinstance(exception, Exception):
            with contextlib.suppress(Error):
                yield from self._abort()
        else:
            # An interrupt or a cancellation does not wait for the store.
            self._drop()

    def _drop(self) -> None:
        """The library aborts the upload in the background."""
        self._upload = None

    def __del__(self) -> None:
        self._dealloc_warn(self)

    def _dealloc_warn(self, wrapper: object) -> None:
        """A wrapper from `io` calls this when it is dropped, and then `close`."""
        if self._in_block or self._upload is None:
            return
        self._drop()
        if self._process is _process.current:
            _logger.warning("%r is not published: it was dropped without being closed", self._key)

    def _usable(self) -> _native.Writer:
        if self._upload is None:
            raise ValueError("I/O operation on closed file")
        if self._process is not _process.current:
            raise Error(f"write {self._key}: it was opened before a fork, and is the parent's")
        if self._broken:
            raise Error(f"write {self._key}: an earlier write failed, so nothing is published")
        return self._upload

    def _send(self, upload: _native.Writer, data: Buffer | None = None) -> Steps[None]:
        # An interrupt may come between two calls, where the library would not notice the gap.
        self._broken = True
        if self._gathered:
            call = upload.write(self._gathered)
            self._gathered.clear()
            yield from ended(call)
        if data is not None:
            yield from ended(upload.write(data))
        self._broken = False
