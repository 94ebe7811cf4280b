"""Readers and writers in the shapes that fsspec and its users expect."""

from __future__ import annotations

import contextlib
import io
import shutil
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import TracebackType
from typing import IO, TYPE_CHECKING, Any, Self, cast

from fsspec.compression import compr
from fsspec.spec import AbstractBufferedFile, AbstractFileSystem
from fsspec.transaction import Transaction

from tidegate._calls import Steps, run
from tidegate._closing import PublishedOnClose
from tidegate._errors import Error, InvalidArgumentError, NotFoundError, UnsupportedError
from tidegate._fsspec.info_cache import Snapshot
from tidegate._reader import Reader
from tidegate._store import Store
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
        snapshot: Snapshot | None,
        block_size: int | None,
        cache_type: str | None,
        cache_options: dict[str, Any] | None,
    ) -> None:
        self._reader = reader
        self._snapshot = snapshot  # Keeps the file's entry in the filesystem's cache.
        self._lock = threading.Lock()  # Some of fsspec's caches fetch from a thread of their own.
        super().__init__(
            fs,
            path,
            block_size=block_size,
            cache_type=cache_type or "none",
            cache_options=cache_options,
            size=reader.info.size,
            if_unchanged=reader.info.revision or None,  # For a pickle, which opens it again.
        )

    def _fetch_range(self, start: int, end: int) -> bytes:
        return self._read_at(start, self._reader.read, max(end - start, 0))

    def readline(self, size: int | None = -1, /) -> bytes:
        line = self._read_at(self.loc, self._reader.readline, size)
        self.loc += len(line)
        return line

    def _read_at(self, start: int, read: Callable[[int | None], bytes], size: int | None) -> bytes:
        with self._lock:
            self._reader.seek(start)
            try:
                return read(size)
            except Error:
                # The object may have changed, and opening it again must find the new one.
                self.fs.invalidate_cache(self.path)
                raise

    def close(self) -> None:
        self._snapshot = None
        super().close()  # First, since a cache may still be fetching.
        self._reader.close()


def open_to_append(store: Store, key: str, options: dict[str, Any]) -> Writer:
    """A writer that has the object's bytes already, and fails if another writer comes first.

    `options` are those of `open_writer`. What they do not give stays as the object has it.
    """
    revision, timeout = options.get("if_unchanged"), options.get("timeout")
    if options.get("if_absent"):
        return store.open_writer(key, **options)
    try:
        old = store.open_reader(key, if_unchanged=revision, timeout=timeout)
    except NotFoundError:
        options = options | {"if_absent": revision is None}
        return store.open_writer(key, **options)
    with old:
        info = old.info
        if not info.revision:
            raise UnsupportedError(
                f"append to {key}: the store gives no ETag, so another writer's bytes could be lost"
            )
        kept: dict[str, Any] = {
            "content_type": info.content_type,
            "metadata": info.metadata,
            "storage_class": info.storage_class,
        }
        if info.has_tags and "tags" not in options:
            kept["tags"] = store.get_tags(key, timeout=timeout)
        merged = {
            "if_unchanged": info.revision,
            "content_headers": info.content_headers | options.get("content_headers", {}),
        }
        writer = store.open_writer(key, **kept | options | merged)
        try:
            shutil.copyfileobj(old, writer, 1 << 20)
        except BaseException:
            writer._drop()
            raise
    return writer


class WriteFile(PublishedOnClose):
    """A new object. In a transaction, closing only readies it for `commit`."""

    def __init__(
        self, fs: AbstractFileSystem, path: str, mode: str, writer: Writer, autocommit: bool
    ) -> None:
        self.fs = fs
        self.path = path
        self.mode = mode
        self._writer = writer
        self._autocommit = autocommit
        self._ready = False
        super().__init__(path)

    def __repr__(self) -> str:
        return f"<tidegate file {self.path!r}>"

    @property
    def closed(self) -> bool:
        return self._ready or self._writer.closed

    def tell(self) -> int:
        return self._writer.tell()

    def write(self, data: Buffer, /) -> int:
        if self._ready:
            raise ValueError("I/O operation on closed file")
        return self._writer.write(data)

    def _publish(self) -> Steps[None]:
        if self._writer.closed:
            yield from self._writer._publish()  # Raises unless it is published already.
        self._ready = True
        if self._autocommit:
            yield from self._writer._end(None)

    def _abort(self) -> Steps[None]:
        return self._writer._abort()

    def _drop(self) -> bool:
        return self._writer._drop()

    def check_closed(self) -> None:
        """A wrapper may still hold bytes of a file that is open."""
        if not self.closed:
            self.discard()
            raise InvalidArgumentError(f"{self.path} is not published: it was never closed")

    def commit(self) -> None:
        self.check_closed()
        run(self._writer._end(None))

    def discard(self) -> None:
        self._writer.abort()


class WholeFilesTransaction(Transaction):  # type: ignore[misc]
    """Publishes none of its files if one is still open, and always ends."""

    def complete(self, commit: bool = True) -> None:
        files = [*self.files]
        self.files.clear()
        try:
            if commit:
                for file in files:
                    file.check_closed()
                while files:
                    files.pop(0).commit()
        finally:
            super().complete(commit=False)
            for file in files:
                with contextlib.suppress(Error):
                    file.discard()


class CompressedFile(PublishedOnClose):
    """A compressor that closes its file. Those of fsspec leave that to the garbage collector."""

    def __init__(self, file: WriteFile, compressor: IO[bytes]) -> None:
        self._file = file
        self._compressor = compressor
        super().__init__(file.path)

    @property
    def closed(self) -> bool:
        return self._file.closed

    def tell(self) -> int:
        return self._compressor.tell()

    def write(self, data: Buffer, /) -> int:
        return self._compressor.write(data)

    def _publish(self) -> Steps[None]:
        if not self.closed:
            # Some compressors close their file, and that close must not decide.
            self._file._ignore_close = True
            try:
                self._compressor.close()
            except BaseException:
                self._file._drop()
                raise
        yield from self._file._publish()

    def _abort(self) -> Steps[None]:
        try:
            yield from self._file._abort()
        finally:
            self._end_compressor()

    def _drop(self) -> bool:
        ours = self._file._drop()
        self._end_compressor()
        return ours

    def _end_compressor(self) -> None:
        """Left to the garbage collector, it would complain that its file is closed."""
        for _ in range(2):  # With zip, the first close fails at the entry and leaves the archive.
            with contextlib.suppress(Exception):
                self._compressor.close()


@dataclass(frozen=True)
class _WrappedCodec:
    codec: Callable[..., IO[bytes]]

    def __call__(self, file: object, *args: Any, **kwargs: Any) -> object:
        stream = self.codec(file, *args, **kwargs)
        return CompressedFile(file, stream) if isinstance(file, WriteFile) else stream


def wrap_codecs() -> None:
    """Makes fsspec's codecs give a CompressedFile for a WriteFile. Other files see no change.

    `fsspec.open` applies a codec itself, so its table of codecs is the only place to step in.
    """
    for name, codec in [*compr.items()]:
        if name is not None and not isinstance(codec, _WrappedCodec):
            compr[name] = _WrappedCodec(codec)


class TextFile(io.TextIOWrapper):
    """Text for a file that is being written."""

    def __init__(self, file: PublishedOnClose, **options: Any) -> None:
        super().__init__(cast("IO[bytes]", file), **options)
        self._file = file

    def publish(self) -> None:
        """Closes the file and publishes it, even while an exception is being handled."""
        if not self.closed:
            self.flush()
        self._file.publish()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if exception is None:
            self.close()
        else:
            self._file.__exit__(kind, exception, traceback)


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
        self.publish = writer.publish_async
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
