"""A binary file that becomes an object."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tidegate import _native, _process
from tidegate._calls import Steps, awaitable, blocking, ended, run, written
from tidegate._closing import PublishedOnClose
from tidegate._errors import Error

if TYPE_CHECKING:
    from typing_extensions import Buffer

# Smaller writes are gathered, since each call to the library passes between two threads.
_GATHER = 256 << 10


class Writer(PublishedOnClose):
    """A new object, from `Store.open_writer`. For one thread or task at a time.

    Only `close` and `publish` publish it. A close while a newer exception is being handled, a
    failed write, `abort`, dropping it and the end of the process all leave an old object as it was.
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
        super().__init__(key)

    @property
    def revision(self) -> str | None:
        """Of the object, once it is published."""
        return self._revision

    @property
    def closed(self) -> bool:
        return self._upload is None

    def __repr__(self) -> str:
        return f"<tidegate.Writer {self._key!r}>"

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

    def _publish(self) -> Steps[None]:
        if self._revision is not None:
            return
        try:
            upload = self._usable()
            yield from self._send(upload)
            self._revision = yield from written(upload.finish())
        finally:
            self._upload = None

    def _end(self, exception: BaseException | None) -> Steps[None]:
        # A forked child leaves the `with` blocks of its parent too.
        if self._process is not _process.current:
            self._upload = None
        return super()._end(exception)

    def _abort(self) -> Steps[None]:
        """Closes the file without publishing it, and removes its parts from the store."""
        upload, self._upload = self._upload, None
        self._gathered.clear()
        if upload is not None and self._process is _process.current:
            yield from ended(upload.abort())

    abort = blocking(_abort)
    abort_async = awaitable(_abort)

    def _drop(self) -> bool:
        """The library aborts the upload in the background."""
        self._upload = None
        return self._process is _process.current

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
