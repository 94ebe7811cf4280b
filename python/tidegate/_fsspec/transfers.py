"""The verbs that copy, move and remove. The engine of the `tidegate` command does their work."""

from __future__ import annotations

import asyncio
import functools
import os
from collections.abc import Iterable
from typing import Any, Literal

from fsspec.callbacks import DEFAULT_CALLBACK, Callback
from fsspec.implementations.local import LocalFileSystem

from tidegate import _native, _store
from tidegate._fsspec import jobs, naming
from tidegate._fsspec.blocking import run_on
from tidegate._fsspec.browsing import BrowsingFileSystem, check_depth
from tidegate._fsspec.jobs import BytesReporter, FilesReporter, Reporter
from tidegate._fsspec.naming import Name, Paths
from tidegate._fsspec.options import (
    check_choice,
    timeout_of,
    with_defaults,
    without_description,
    write_options,
)
from tidegate._fsspec.paths import Place
from tidegate._process import settings_as_text


class _Disk(BrowsingFileSystem):
    """The local side of `get` and `put`, with the paths of fsspec's LocalFileSystem."""

    cachable = False

    def __init__(self) -> None:
        super().__init__(asynchronous=True)
        self._store = _store.open("file:///")

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        # A store takes no `.` or `..` in a key. Behind a link, only the disk knows where they lead.
        names = LocalFileSystem._strip_protocol(path).split("/")
        last = max((i for i, name in enumerate(names) if name in ("", ".", "..")), default=0)
        return os.path.join(
            os.path.realpath("/".join(names[: last + 1]) or "/"), *names[last + 1 :]
        )

    def _place(self, path: str) -> Place:
        return Place(self._store, "", path[1:])

    async def _isdir(self, path: str) -> bool:
        return os.path.isdir(path)

    async def _exists(self, path: str, **_: Any) -> bool:
        return os.path.lexists(path)


class TransferringFileSystem(BrowsingFileSystem):
    _settings: dict[str, Any]
    _write_defaults: dict[str, Any]

    @functools.cached_property
    def _disk(self) -> _Disk:
        return _Disk()

    async def _get(
        self,
        rpath: Paths,
        lpath: Paths,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        reporter = FilesReporter(callback)
        await self._transfer("get", rpath, lpath, reporter, kwargs, recursive, maxdepth)

    async def _get_file(
        self, rpath: str, lpath: str, callback: Callback = DEFAULT_CALLBACK, **kwargs: Any
    ) -> None:
        await self._transfer("get", [rpath], [lpath], BytesReporter(callback), kwargs)

    async def _put(
        self,
        lpath: Paths,
        rpath: Paths,
        recursive: bool = False,
        callback: Callback = DEFAULT_CALLBACK,
        batch_size: int | None = None,
        maxdepth: int | None = None,
        **kwargs: Any,
    ) -> None:
        reporter = FilesReporter(callback)
        await self._transfer("put", lpath, rpath, reporter, kwargs, recursive, maxdepth)

    async def _put_file(
        self,
        lpath: str,
        rpath: str,
        mode: str = "overwrite",
        callback: Callback = DEFAULT_CALLBACK,
        **kwargs: Any,
    ) -> None:
        given = kwargs | {"mode": mode}
        await self._transfer("put", [lpath], [rpath], BytesReporter(callback), given)

    async def _copy(
        self,
        path1: Paths,
        path2: Paths,
        recursive: bool = False,
        on_error: str | None = None,
        maxdepth: int | None = None,
        batch_size: int | None = None,
        callback: Callback = DEFAULT_CALLBACK,
        **kwargs: Any,
    ) -> None:
        """By fsspec's default, a recursive copy would pass over a missing source."""
        check_choice("on_error", on_error or "raise", "raise", "ignore")
        reporter, lenient = FilesReporter(callback), on_error == "ignore"
        await self._transfer("copy", path1, path2, reporter, kwargs, recursive, maxdepth, lenient)

    async def _cp_file(
        self, path1: str, path2: str, callback: Callback = DEFAULT_CALLBACK, **kwargs: Any
    ) -> None:
        await self._transfer("copy", [path1], [path2], BytesReporter(callback), kwargs)

    async def _mv(
        self,
        path1: Paths,
        path2: Paths,
        recursive: bool = False,
        maxdepth: int | None = None,
        callback: Callback = DEFAULT_CALLBACK,
        **kwargs: Any,
    ) -> None:
        if path1 != path2:
            reporter = FilesReporter(callback)
            await self._transfer("mv", path1, path2, reporter, kwargs, recursive, maxdepth)

    def mv(self, path1: Paths, path2: Paths, *args: Any, **kwargs: Any) -> None:
        run_on(self.loop, self._mv(path1, path2, *args, **kwargs))

    async def _mv_file(self, path1: str, path2: str, **kwargs: Any) -> None:
        await self._mv([path1], [path2], **kwargs)

    async def _rm(
        self, path: Paths, recursive: bool = False, maxdepth: int | None = None, **kwargs: Any
    ) -> None:
        check_depth(maxdepth)
        async with asyncio.timeout(timeout_of("rm", kwargs)):
            found = [
                await naming.find(self, one, recursive, maxdepth, deletes=True)
                for one in naming.as_list(path)
            ]
            names = {name.path: name for some in found for name in some}
            await self._remove(names.values(), recursive and maxdepth is None)

    async def _rm_file(self, path: str, **kwargs: Any) -> None:
        async with asyncio.timeout(timeout_of("rm_file", kwargs)):
            await self._remove([Name(self._strip_protocol(path))], recursive=False)

    async def _remove(self, names: Iterable[Name], recursive: bool) -> None:
        job = _native.Job(_native.Verb.remove, recursive, not recursive, not recursive)
        job.open_disk_as_store(settings_as_text(self._settings, {}))
        await jobs.run(job, [_endpoint(self, name) for name in names], [], Reporter())

    async def _transfer(
        self,
        verb: Literal["get", "put", "copy", "mv"],
        sources: Paths,
        targets: Paths,
        reporter: Reporter,
        kwargs: dict[str, Any],
        recursive: bool = False,
        maxdepth: int | None = None,
        passes_over_missing: bool = False,
    ) -> None:
        check_depth(maxdepth)
        source_fs = self._disk if verb == "put" else self
        target_fs = self._disk if verb == "get" else self
        own = {} if verb == "get" else write_options(verb, kwargs)
        defaults = self._write_defaults
        if verb != "put":
            defaults = without_description(defaults)
        write = {} if verb == "get" else with_defaults(defaults, own)
        timeout = timeout_of(verb, kwargs) if verb == "get" else write.pop("timeout", None)
        async with asyncio.timeout(timeout or None):
            pairs = await naming.pair_up(
                source_fs, sources, target_fs, targets, recursive, maxdepth, deletes=verb == "mv"
            )
            if source_fs is target_fs and own.keys() <= {"timeout"}:
                pairs = naming.without_those_in_place(self, verb, pairs)
            if recursive:
                pairs = naming.without_those_taken_along(pairs)
            job = _native.Job(
                _native.Verb.move if verb == "mv" else _native.Verb.copy,
                recursive,
                verb != "mv",
                passes_over_missing,
            )
            if source_fs is target_fs:
                job.open_disk_as_store(settings_as_text(self._settings, {}))
            if write:
                for store in {self._place(target.given).store for _, target in pairs}:
                    job.write_with(*store._write_fields(**write))
            if len(pairs) == 1:
                reporter.only_pair = pairs[0]
            await jobs.run(
                job,
                [_endpoint(source_fs, source) for source, _ in pairs],
                [_endpoint(target_fs, target) for _, target in pairs],
                reporter,
            )


def _endpoint(fs: BrowsingFileSystem, name: Name) -> _native.Endpoint:
    store, root, key = fs._place(name.given)
    bucket = None if store.url == "/" else store._handle()
    return bucket, root, key, name.relative, name.size
