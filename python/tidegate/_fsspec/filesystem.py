"""fsspec's verbs on a store's verbs."""

from __future__ import annotations

import asyncio
import functools
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import fsspec
from fsspec.asyn import get_loop
from fsspec.core import get_compression

from tidegate import _store
from tidegate._errors import (
    AlreadyExistsError,
    InvalidArgumentError,
    UnsupportedError,
)
from tidegate._fsspec.blocking import add_blocking_methods, end_with_the_call
from tidegate._fsspec.caching import CachingFileSystem
from tidegate._fsspec.files import (
    AsyncReadFile,
    AsyncWriteFile,
    ReadFile,
    TextFile,
    WholeFilesTransaction,
    WriteFile,
    open_to_append,
    wrap_codecs,
)
from tidegate._fsspec.info_cache import InfoCache
from tidegate._fsspec.options import (
    check_choice,
    read_options,
    timeout_of,
    with_defaults,
    without_description,
    write_options,
)
from tidegate._fsspec.paths import REMOTE_SCHEMES, Place, split
from tidegate._fsspec.storage_options import split_storage_options
from tidegate._objects import check_same_revision
from tidegate._reader import BLOCK

Paths: TypeAlias = str | list[str]


class TidegateFileSystem(CachingFileSystem):
    """Every store under one root, as "s3/bucket/key". The keywords are Tidegate's settings.

    The subclass for one scheme, from `register`, has paths such as "bucket/key".
    """

    protocol = "tidegate"
    transaction_type = WholeFilesTransaction
    _scheme = ""

    def __init__(
        self,
        *,
        asynchronous: bool = False,
        loop: asyncio.AbstractEventLoop | None = None,
        batch_size: int | None = None,
        use_listings_cache: bool | None = None,
        listings_expiry_time: float | None = None,
        max_paths: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(asynchronous=asynchronous, loop=loop, batch_size=batch_size)
        self._settings, self._write_defaults = split_storage_options(settings)
        self._known = InfoCache(use_listings_cache, listings_expiry_time, max_paths)
        self._stores: dict[str, _store.Store] = {}
        add_blocking_methods(self)

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, (self._scheme, self.storage_options)

    @property
    def loop(self) -> Any:
        """A forked child does not have its parent's."""
        return self._loop if self._loop and self._pid == os.getpid() else get_loop()

    def _resolve(self, path: str) -> Place:
        url, key = split(f"{self._scheme}/{path}" if self._scheme else path)
        if url not in self._stores:
            self._stores[url] = _store.open(url, self._settings)
        return Place(self._stores[url], path.removesuffix(f"/{key}") if key else path, key)

    # Reading.

    async def _cat_file(
        self, path: str, start: int | None = None, end: int | None = None, **kwargs: Any
    ) -> bytes:
        end_with_the_call()
        options = read_options("cat", kwargs)
        store, _root, key = self._place(path)
        start = start or 0
        if end is None or (start >= 0 and end >= 0):
            length = None if end is None else max(end - start, 0)
            return await store.get_async(key, offset=start, length=length, **options)
        if -BLOCK <= end < 0:  # A few bytes too many cost less than asking for the size.
            return (await store.get_async(key, offset=start, **options))[:end]
        info = await store.head_async(key, timeout=options.get("timeout"))
        start, end, _step = slice(start, end).indices(info.size)
        options.setdefault("if_unchanged", info.revision or None)
        data, found = await store.get_with_info_async(
            key, offset=start, length=max(end - start, 0), **options
        )
        check_same_revision(info, found)
        return data

    # These two may return a file's error, so they look at their arguments first.

    async def _cat(
        self,
        path: Paths,
        recursive: bool = False,
        on_error: str = "raise",
        batch_size: int | None = None,
        *,
        start: int | None = None,
        end: int | None = None,
        **kwargs: Any,
    ) -> Any:
        check_choice("on_error", on_error, "raise", "omit", "return")
        options = read_options("cat", kwargs)
        if recursive:  # fsspec would try to read the folders too.
            files = await self._files_at(path)
            if isinstance(path, list) or files != [self._strip_protocol(path)]:
                path = files
        return await super()._cat(
            path, False, on_error, batch_size, start=start, end=end, **options
        )

    async def _cat_ranges(
        self,
        paths: list[str],
        starts: Iterable[int | None] | int | None,
        ends: Iterable[int | None] | int | None,
        max_gap: int | None = None,
        batch_size: int | None = None,
        on_error: str = "return",
        **kwargs: Any,
    ) -> list[Any]:
        """`max_gap` is a hint."""
        check_choice("on_error", on_error, "raise", "return")
        options = read_options("cat_ranges", kwargs)
        got: list[Any] = await super()._cat_ranges(paths, starts, ends, None, batch_size, **options)
        for piece in got:
            if on_error == "raise" and isinstance(piece, Exception):
                raise piece
        return got

    def sign(
        self, path: str, expiration: int = 100, client_method: str = "get_object", **kwargs: Any
    ) -> str:
        """A presigned URL that lasts `expiration` seconds. "put_object" gives one for a PUT."""
        check_choice("client_method", client_method, "get_object", "put_object")
        timeout = timeout_of("sign", kwargs)
        store, _root, key = self._place(path)
        if client_method == "get_object":
            return store.presign(key, expires_in=expiration, timeout=timeout)
        if self._write_defaults:
            raise UnsupportedError(f"sign {path}: a PUT cannot carry the s3_additional_kwargs")
        return store.presign(key, method="PUT", expires_in=expiration, timeout=timeout)

    # Writing.

    async def _pipe_file(
        self, path: str, value: bytes, mode: str = "overwrite", **kwargs: Any
    ) -> None:
        end_with_the_call()
        options = with_defaults(
            self._write_defaults, write_options("pipe", kwargs | {"mode": mode})
        )
        store, _root, key = self._place(path)
        if not self._intrans:
            await store.put_async(key, value, **options)
            return
        writer = store.open_writer(key, **options)
        file = WriteFile(self, path, "wb", writer, autocommit=False)
        self.transaction.files.append(file)
        await writer.write_async(value)
        await file.publish_async()

    async def _pipe(
        self,
        path: str | Mapping[str, bytes],
        value: bytes | None = None,
        batch_size: int | None = None,
        **kwargs: Any,
    ) -> Any:
        if isinstance(path, Mapping) and value is not None:
            raise InvalidArgumentError("pipe: give a path and a value, or a dict and no value")
        return await super()._pipe(path, value, batch_size, **kwargs)

    def touch(self, path: str, truncate: bool = True, **kwargs: Any) -> None:
        if not truncate:
            if self.exists(path):
                raise UnsupportedError(f"touch {path}: an object's time cannot be changed")
            # A file that appears meanwhile is not to be emptied.
            kwargs.setdefault("if_absent", self._place(path).store.supports("put_if_absent"))
        self.open(path, "wb", **kwargs).close()

    async def _mkdir(
        self, path: str, create_parents: bool = True, exist_ok: bool = True, **kwargs: Any
    ) -> None:
        """A folder comes with its first key. pathlib passes a mode that asks for nothing."""
        timeout_of("mkdir", {n: v for n, v in kwargs.items() if (n, v) != ("mode", 0o777)})
        if not exist_ok and await self._exists(path):
            raise AlreadyExistsError(f"mkdir {path}: it exists already")

    async def _makedirs(self, path: str, exist_ok: bool = True) -> None:
        await self._mkdir(path, exist_ok=exist_ok)

    def mkdirs(self, path: str, exist_ok: bool = True) -> None:
        self.makedirs(path, exist_ok)

    # Files.

    def open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        cache_options: dict[str, Any] | None = None,
        compression: str | None = None,
        **kwargs: Any,
    ) -> Any:
        compression = get_compression(self._strip_protocol(path), compression)
        if "r" in mode or "b" in mode:
            return super().open(path, mode, block_size, cache_options, compression, **kwargs)
        text = {name: kwargs.pop(name, None) for name in ("encoding", "errors", "newline")}
        binary = self.open(path, mode.replace("t", "") + "b", compression=compression, **kwargs)
        return TextFile(binary, **text)

    def _open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        autocommit: bool = True,
        cache_options: dict[str, Any] | None = None,
        cache_type: str | None = None,
        **kwargs: Any,
    ) -> ReadFile | WriteFile:
        if mode == "rb":
            options = read_options("open for reading", kwargs)
            reader, snapshot = self._open_reader(path, bool(kwargs.get("refresh")), **options)
            return ReadFile(self, path, reader, snapshot, block_size, cache_type, cache_options)
        store, _root, key = self._place(path)
        if mode not in ("wb", "xb", "ab"):
            raise UnsupportedError(f"open {path}: the mode must be r, w, x or a, not {mode!r}")
        wrap_codecs()
        options = self._writer_options(mode, kwargs)
        if mode == "xb" and self.isfile(path):
            raise AlreadyExistsError(f"open {path}: it exists already")
        if mode == "ab":
            writer = open_to_append(store, key, options)
        else:
            writer = store.open_writer(key, **options)
        return WriteFile(self, path, mode, writer, autocommit)

    async def open_async(
        self, path: str, mode: str = "rb", *, compression: str | None = None, **kwargs: Any
    ) -> AsyncReadFile | AsyncWriteFile:
        store, _root, key = self._place(path)
        if mode not in ("rb", "wb", "xb") or compression:
            raise UnsupportedError(f"open_async {path}: give rb, wb or xb, and no compression")
        if mode == "rb":
            options = read_options("open for reading", kwargs)
            return AsyncReadFile(await store.open_reader_async(key, **options))
        return AsyncWriteFile(store.open_writer(key, **self._writer_options(mode, kwargs)))

    def _writer_options(self, mode: str, given: dict[str, Any]) -> dict[str, Any]:
        own = write_options("open", given | {"mode": "create" if mode == "xb" else "overwrite"})
        defaults = self._write_defaults
        options = with_defaults(without_description(defaults) if mode == "ab" else defaults, own)
        if mode != "ab" and given.get("size"):
            options["expected_size"] = given["size"]
        return options


@functools.cache
def _class_for(scheme: str) -> type[TidegateFileSystem]:
    if not scheme:
        return TidegateFileSystem
    members = {"protocol": scheme, "_scheme": scheme, "__module__": __name__}
    return type(f"Tidegate{scheme.title()}FileSystem", (TidegateFileSystem,), members)


def _unpickle(scheme: str, options: dict[str, Any]) -> TidegateFileSystem:
    return _class_for(scheme)(**options)


def register(schemes: tuple[str, ...]) -> None:
    for scheme in schemes:
        if scheme not in REMOTE_SCHEMES:
            known = ", ".join(REMOTE_SCHEMES)
            raise InvalidArgumentError(f"cannot register {scheme!r}; give one of {known}")
    for kind in map(_class_for, ("", *schemes)):
        fsspec.register_implementation(kind.protocol, kind, clobber=True)
