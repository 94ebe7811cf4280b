"""fsspec's verbs on a store's verbs."""

from __future__ import annotations

import asyncio
import functools
import os
import posixpath
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import datetime
from glob import has_magic
from typing import Any, TypeAlias

import fsspec
from fsspec.asyn import AsyncFileSystem, get_loop
from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.compression import compr
from fsspec.core import get_compression

from tidegate import _store
from tidegate._errors import (
    AlreadyExistsError,
    InvalidArgumentError,
    NotFoundError,
    PermissionDeniedError,
    UnsupportedError,
)
from tidegate._fsspec import folders, transfers
from tidegate._fsspec.blocking import add_blocking_methods, end_with_the_call, run_on
from tidegate._fsspec.files import (
    AsyncReadFile,
    AsyncWriteFile,
    CompressedFile,
    ReadFile,
    WriteFile,
)
from tidegate._fsspec.folders import Entry
from tidegate._fsspec.options import as_settings
from tidegate._fsspec.paths import REMOTE_SCHEMES, Place, split

Paths: TypeAlias = str | list[str]


class TidegateFileSystem(AsyncFileSystem):  # type: ignore[misc]
    """Every store under one root, as "s3/bucket/key". The keywords are Tidegate's settings.

    The subclass for one scheme, from `register`, has paths such as "bucket/key".
    """

    protocol = "tidegate"
    _scheme = ""

    def __init__(
        self,
        *,
        asynchronous: bool = False,
        loop: asyncio.AbstractEventLoop | None = None,
        batch_size: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(asynchronous=asynchronous, loop=loop, batch_size=batch_size)
        self._settings = as_settings(settings)
        self._stores: dict[str, _store.Store] = {}
        add_blocking_methods(self)

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickle, (self._scheme, self.storage_options)

    @property
    def loop(self) -> Any:
        """A forked child does not have its parent's."""
        return self._loop if self._loop and self._pid == os.getpid() else get_loop()

    def _place(self, path: str) -> Place:
        path = self._strip_protocol(path)
        url, key = split(f"{self._scheme}/{path}" if self._scheme else path)
        if url not in self._stores:
            self._stores[url] = _store.open(url, self._settings)
        return Place(self._stores[url], path.removesuffix(f"/{key}") if key else path, key)

    @functools.cached_property
    def _disk(self) -> _store.Store:
        return _store.open("file:///")

    def _on_disk(self, path: str) -> Place:
        return Place(self._disk, "", os.path.realpath(path)[1:])

    # Looking. fsspec's own versions take any error, even a throttle, to mean "not there".

    async def _info(self, path: str, **_: Any) -> Entry:
        end_with_the_call()
        return await folders.describe(self._place(path))

    async def _isfile(self, path: str) -> bool:
        store, _, key = self._place(path)
        try:
            return bool(key and await store.head_async(key))
        except FileNotFoundError:
            return False

    async def _isdir(self, path: str) -> bool:
        try:
            return bool((await self._info(path))["type"] == "directory")
        # `put` asks this first, and has to work with the right to write alone.
        except (FileNotFoundError, PermissionDeniedError):
            return False

    async def _ls(self, path: str, detail: bool = False, **_: Any) -> list[Entry] | list[str]:
        place = self._place(path)
        found = await folders.below(place, 1)
        if not found and (own := await folders.describe(place))["type"] == "file":
            found[own["name"]] = own
        return [found[name] for name in sorted(found)] if detail else sorted(found)

    async def _find(
        self,
        path: str,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        prefix: str = "",
        **_: Any,
    ) -> dict[str, Entry] | list[str]:
        if maxdepth is not None and maxdepth < 1:
            raise InvalidArgumentError("maxdepth must be at least 1")
        place = self._place(path)
        path = place.path_of(place.key)
        found = await folders.below(place, maxdepth, prefix)
        try:
            found[path] = folders.folder_entry(path) if found else await folders.describe(place)
        except NotFoundError:
            found = {}
        names = sorted(name for name in found if withdirs or found[name]["type"] == "file")
        return {name: found[name] for name in names} if detail else names

    async def _walk(
        self, path: str, *args: Any, on_error: str | Callable[[OSError], None] = "", **kwargs: Any
    ) -> AsyncIterator[Any]:
        on_error = on_error or _raise_unless_missing
        async for level in super()._walk(path, *args, on_error=on_error, **kwargs):
            yield level

    def walk(
        self, path: str, *args: Any, on_error: str | Callable[[OSError], None] = "", **kwargs: Any
    ) -> Any:
        """Before 2026.7, fsspec does not make this from `_walk`."""
        return super().walk(path, *args, on_error=on_error or _raise_unless_missing, **kwargs)

    def modified(self, path: str) -> datetime:
        store, _, key = self._place(path)
        return store.head(key).modified

    async def _expand_path(
        self, path: Paths, recursive: bool = False, maxdepth: int | None = None, **kwargs: Any
    ) -> list[str]:
        """A path that exists as it is written is not a pattern."""
        literal: list[str] = []
        others: list[str] = []
        for one in self._strip_protocol(path if isinstance(path, list) else [path]):
            is_literal = has_magic(one) and not kwargs and await self._is_literal(one)
            (literal if is_literal else others).append(one)
        found: set[str] = set()
        for one in literal:
            found.update(await self._find(one, maxdepth, withdirs=True) if recursive else [one])
        if others or not found:
            found.update(await super()._expand_path(others, recursive, maxdepth, **kwargs))
        return sorted(found)

    async def _is_literal(self, path: str) -> bool:
        try:
            return bool(await self._exists(path))
        except InvalidArgumentError:  # The store allows no such key.
            return False

    # Reading.

    async def _cat_file(
        self, path: str, start: int | None = None, end: int | None = None, **_: Any
    ) -> bytes:
        end_with_the_call()
        store, _root, key = self._place(path)
        start, revision = start or 0, None
        if end is not None and (start < 0 or end < 0):
            info = await store.head_async(key)
            start, end, _step = slice(start, end).indices(info.size)
            revision = info.revision
        length = None if end is None else max(end - start, 0)
        return await store.get_async(key, offset=start, length=length, if_unchanged=revision)

    async def _get(self, rpath: Paths, lpath: Paths, *args: Any, **kwargs: Any) -> Any:
        if isinstance(rpath, str) and await self._is_file_like_a_pattern(rpath):
            target = lpath[0] if isinstance(lpath, list) else os.fspath(lpath)
            lpath = [os.path.abspath(_into(target, os.path.isdir(target), rpath))]
            rpath = [rpath]
        return await super()._get(rpath, lpath, *args, **kwargs)

    async def _is_file_like_a_pattern(self, path: str) -> bool:
        """fsspec would take the destination of such a file for a folder."""
        return has_magic(path) and await self._is_literal(path) and await self._isfile(path)

    async def _get_file(
        self, rpath: str, lpath: str, callback: Callback = DEFAULT_CALLBACK, **_: Any
    ) -> None:
        end_with_the_call()
        source = self._place(rpath)
        if not await transfers.unless_folder(
            source, transfers.stream, self._on_disk(lpath), callback
        ):
            os.makedirs(lpath, exist_ok=True)

    # Writing.

    async def _pipe_file(
        self,
        path: str,
        value: bytes,
        mode: str = "overwrite",
        content_type: str = "",
        metadata: Mapping[str, str] | None = None,
        **_: Any,
    ) -> None:
        end_with_the_call()
        store, _root, key = self._place(path)
        await store.put_async(
            key, value, if_absent=_creates(mode), content_type=content_type, metadata=metadata
        )

    async def _put_file(
        self,
        lpath: str,
        rpath: str,
        mode: str = "overwrite",
        callback: Callback = DEFAULT_CALLBACK,
        content_type: str = "",
        metadata: Mapping[str, str] | None = None,
        **_: Any,
    ) -> None:
        end_with_the_call()
        if not os.path.isdir(lpath):
            await transfers.stream(
                self._on_disk(lpath),
                self._place(rpath),
                callback,
                if_absent=_creates(mode),
                content_type=content_type,
                metadata=metadata,
            )

    async def _copy(
        self,
        path1: Paths,
        path2: Paths,
        recursive: bool = False,
        on_error: str = "raise",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """By fsspec's default, a recursive copy would pass over a missing bucket."""
        if isinstance(path1, str) and await self._is_file_like_a_pattern(path1):
            target = path2[0] if isinstance(path2, list) else path2
            path2 = [_into(target, await self._isdir(target), path1)]
            path1 = [path1]
        await super()._copy(path1, path2, recursive, on_error, *args, **kwargs)

    async def _cp_file(
        self, path1: str, path2: str, _copied: list[tuple[Place, Place]] | None = None, **_: Any
    ) -> None:
        end_with_the_call()
        source, target = self._place(path1), self._place(path2)
        if await transfers.unless_folder(source, transfers.copy, target) and _copied is not None:
            _copied.append((source, target))

    async def _mv(
        self, path1: Paths, path2: Paths, recursive: bool = False, maxdepth: int | None = None
    ) -> None:
        """Deletes what it has copied and no more, once all is copied."""
        if path1 == path2:
            return
        copied: list[tuple[Place, Place]] = []
        await self._copy(path1, path2, recursive, "raise", maxdepth, _copied=copied)
        written = {(target.store.url, target.key) for _, target in copied}
        if len(written) < len(copied):
            raise InvalidArgumentError("mv: two files have one destination, so none is deleted")
        await transfers.delete(old for old, _ in copied if (old.store.url, old.key) not in written)

    def mv(
        self,
        path1: Paths,
        path2: Paths,
        recursive: bool = False,
        maxdepth: int | None = None,
        **_: Any,
    ) -> None:
        run_on(self.loop, self._mv(path1, path2, recursive, maxdepth))

    async def _mv_file(self, path1: str, path2: str) -> None:
        await self._mv([path1], [path2])

    async def _rm_file(self, path: str, **_: Any) -> None:
        store, _root, key = self._place(path)
        await store.delete_async(key)

    async def _rm(
        self, path: Paths, recursive: bool = False, maxdepth: int | None = None, **_: Any
    ) -> None:
        if path == []:
            return
        if not recursive or maxdepth is not None:
            await transfers.delete(
                map(self._place, await self._expand_path(path, recursive, maxdepth))
            )
            return
        for place in map(self._place, await self._expand_path(path)):
            # Straight from the listing, which also has the keys that mark folders.
            keys = [info.key async for info in place.store.list_async(place.folder)]
            if not keys or await self._isfile(place.path_of(place.key)):
                await folders.describe(place)  # Raises if nothing is there.
                keys.append(place.key)
            await transfers.delete(place._replace(key=key) for key in keys)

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
        # For text, fsspec comes back here with a binary mode.
        if compression is None or "r" in mode or "b" not in mode:
            return super().open(path, mode, block_size, cache_options, compression, **kwargs)
        file = super().open(path, mode, **kwargs)
        return CompressedFile(file, compr[compression](file, mode=mode[0]))

    def _open(
        self,
        path: str,
        mode: str = "rb",
        block_size: int | None = None,
        autocommit: bool = True,
        cache_options: dict[str, Any] | None = None,
        cache_type: str | None = None,
        content_type: str = "",
        metadata: Mapping[str, str] | None = None,
        **_: Any,
    ) -> ReadFile | WriteFile:
        store, _root, key = self._place(path)
        if mode == "rb":
            reader = store.open_reader(key)
            return ReadFile(self, path, reader, block_size, cache_type, cache_options)
        if mode not in ("wb", "xb", "ab"):
            raise UnsupportedError(f"open {path}: the mode must be r, w, x or a, not {mode!r}")
        if mode == "xb" and self.isfile(path):
            raise AlreadyExistsError(f"open {path}: it exists already")
        if mode == "ab" and self.isfile(path):
            writer = transfers.open_to_append(store, key, content_type, metadata)
        else:
            writer = store.open_writer(
                key, if_absent=mode != "wb", content_type=content_type, metadata=metadata
            )
        return WriteFile(self, path, mode, writer, autocommit)

    async def open_async(
        self,
        path: str,
        mode: str = "rb",
        content_type: str = "",
        metadata: Mapping[str, str] | None = None,
        compression: str | None = None,
        **_: Any,
    ) -> AsyncReadFile | AsyncWriteFile:
        store, _root, key = self._place(path)
        if mode not in ("rb", "wb", "xb") or compression:
            raise UnsupportedError(f"open_async {path}: give rb, wb or xb, and no compression")
        if mode == "rb":
            return AsyncReadFile(await store.open_reader_async(key))
        writer = store.open_writer(
            key, if_absent=mode == "xb", content_type=content_type, metadata=metadata
        )
        return AsyncWriteFile(writer)


def _raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, NotFoundError):
        raise error


def _creates(mode: str) -> bool:
    if mode not in ("create", "overwrite"):
        raise InvalidArgumentError(f"mode must be 'create' or 'overwrite', not {mode!r}")
    return mode == "create"


def _into(target: str, is_folder: bool, source: str) -> str:
    if is_folder or target.endswith("/"):
        return posixpath.join(target, posixpath.basename(source))
    return target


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
