"""The verbs of fsspec that only look at names and sizes."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import datetime
from typing import Any, cast

from fsspec.asyn import AsyncFileSystem

from tidegate._errors import InvalidArgumentError, NotFoundError, PermissionDeniedError
from tidegate._fsspec import folders, patterns
from tidegate._fsspec.blocking import end_with_the_call, run_on
from tidegate._fsspec.folders import Entry
from tidegate._fsspec.options import check_choice, timeout_of
from tidegate._fsspec.paths import Place


class BrowsingFileSystem(AsyncFileSystem):  # type: ignore[misc]
    """fsspec's own versions of these take any error, even a throttle, for absence."""

    def _place(self, path: str) -> Place:
        raise NotImplementedError

    async def _below(self, place: Place, depth: int | None, stem: str = "") -> dict[str, Entry]:
        return await folders.below(place, depth, stem)

    async def _info(self, path: str, **kwargs: Any) -> Entry:
        end_with_the_call()
        async with asyncio.timeout(timeout_of("info", kwargs)):
            return await folders.describe(self._place(path))

    def lexists(self, path: str, **kwargs: Any) -> bool:
        return bool(self.exists(path, **kwargs))

    async def _isfile(self, path: str) -> bool:
        store, _, key = self._place(path)
        try:
            return bool(key and await store.head_async(key))
        except FileNotFoundError:
            return False
        except PermissionDeniedError:
            return bool((await self._info(path))["type"] == "file")

    async def _isdir(self, path: str) -> bool:
        try:
            return bool((await self._info(path))["type"] == "directory")
        # `put` asks this first, and has to work with the right to write alone.
        except (FileNotFoundError, PermissionDeniedError):
            return False

    async def _ls(self, path: str, detail: bool = False, **kwargs: Any) -> list[Entry] | list[str]:
        place = self._place(path)
        async with asyncio.timeout(timeout_of("ls", kwargs)):
            found = await self._below(place, 1)
            if not found and (own := await folders.describe(place))["type"] == "file":
                found[own["name"]] = own
        return [found[name] for name in sorted(found)] if detail else sorted(found)

    async def _entries(self, path: str, depth: int | None, stem: str = "") -> dict[str, Entry]:
        """`path` and what is below it, by path. Empty if nothing is there."""
        place = self._place(path)
        path = place.path_of(place.key)
        found = await self._below(place, depth, stem)
        try:
            found[path] = folders.folder_entry(path) if found else await folders.describe(place)
        except NotFoundError:
            return {}
        return found

    async def _find(
        self,
        path: str,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        prefix: str = "",
        **kwargs: Any,
    ) -> dict[str, Entry] | list[str]:
        check_depth(maxdepth)
        async with asyncio.timeout(timeout_of("find", kwargs)):
            found = await self._entries(path, maxdepth, prefix)
        return _selected(found, withdirs, detail)

    async def _du(
        self,
        path: str,
        total: bool = True,
        maxdepth: int | None = None,
        withdirs: bool = False,
        **kwargs: Any,
    ) -> int | dict[str, int]:
        """fsspec's own asks again for the size of each file that it has listed."""
        found = await self._find(path, maxdepth, withdirs, detail=True, **kwargs)
        sizes = {name: entry["size"] for name, entry in cast("dict[str, Entry]", found).items()}
        return sum(sizes.values()) if total else sizes

    async def _glob(
        self,
        path: str,
        maxdepth: int | None = None,
        *,
        withdirs: bool = True,
        detail: bool = False,
        **kwargs: Any,
    ) -> dict[str, Entry] | list[str]:
        check_depth(maxdepth)
        slash = "/" if os.fspath(path).endswith("/") else ""
        async with asyncio.timeout(timeout_of("glob", kwargs)):
            root, pattern = await patterns.split(self, self._strip_protocol(path))
            try:
                if pattern:
                    found = await patterns.matches(self, root, pattern + slash, maxdepth)
                else:
                    found = {root: await self._info(root)}
            except FileNotFoundError:
                if pattern:  # The bucket is missing.
                    raise
                found = {}
        return _selected(found, withdirs, detail)

    async def _walk(
        self,
        path: str,
        maxdepth: int | None = None,
        topdown: bool = True,
        on_error: str | Callable[[OSError], None] = "",
        detail: bool = False,
        **kwargs: Any,
    ) -> AsyncIterator[Any]:
        """fsspec's own forgets `on_error` below the first level, and before 2026 `topdown`."""
        check_depth(maxdepth)
        timeout = timeout_of("walk", kwargs)
        if not callable(on_error):
            check_choice("on_error", on_error or "raise", "omit", "raise")
        path = self._strip_protocol(path)
        try:
            entries = cast("list[Entry]", await self._ls(path, detail=True, timeout=timeout))
        except OSError as error:
            if callable(on_error):
                on_error(error)
            elif on_error == "raise" or not (on_error or isinstance(error, NotFoundError)):
                raise
            return
        named = {entry["name"][len(path) + 1 :]: entry for entry in entries}
        dirs, files = (
            {name: entry for name, entry in named.items() if entry["type"] == kind}
            for kind in ("directory", "file")
        )
        level = (path, dirs, files) if detail else (path, [*dirs], [*files])
        if topdown:
            yield level
        # The caller may have pruned the folders.
        for name in level[1] if maxdepth != 1 else ():
            depth = None if maxdepth is None else maxdepth - 1
            below = self._walk(f"{path}/{name}", depth, topdown, on_error, detail, timeout=timeout)
            async for deeper in below:
                yield deeper
        if not topdown:
            yield level

    def walk(self, path: str, *args: Any, **kwargs: Any) -> Iterator[Any]:
        levels = self._walk(path, *args, **kwargs)

        async def advance() -> Any:
            return await anext(levels, None)

        while (level := run_on(self.loop, advance())) is not None:
            yield level

    def modified(self, path: str) -> datetime:
        store, _, key = self._place(path)
        return store.head(key).modified

    async def _expand_path(
        self,
        path: str | list[str],
        recursive: bool = False,
        maxdepth: int | None = None,
        assume_literal: bool = False,
        **kwargs: Any,
    ) -> list[str]:
        check_depth(maxdepth)
        found: set[str] = set()
        async with asyncio.timeout(timeout_of("expand_path", kwargs)):
            for one in [path] if isinstance(path, str | os.PathLike) else path:
                name = self._strip_protocol(one)
                root, pattern = (name, "") if assume_literal else await patterns.split(self, name)
                found |= await patterns.expand(self, root, pattern, recursive, maxdepth)
        if not found:
            raise NotFoundError(f"nothing is at {path}")
        return sorted(found)

    async def _files_at(self, path: str | list[str]) -> list[str]:
        """The files that `path` names or matches, and those in such folders."""
        found: dict[str, Entry] = {}
        for one in await self._expand_path(path):
            # A missing name stays, for the caller's `on_error`.
            found |= await self._entries(one, None) or {one: {"type": "file"}}
        return sorted(name for name in found if found[name]["type"] == "file")


def _selected(
    found: dict[str, Entry], withdirs: bool, detail: bool
) -> dict[str, Entry] | list[str]:
    names = sorted(name for name in found if withdirs or found[name]["type"] == "file")
    return {name: found[name] for name in names} if detail else names


def check_depth(maxdepth: int | None) -> None:
    if maxdepth is not None and maxdepth < 1:
        raise InvalidArgumentError("maxdepth must be at least 1")
