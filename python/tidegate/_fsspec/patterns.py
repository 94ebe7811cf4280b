"""Paths with `*`, `?` or `[`. A name that exists as it is written is never a pattern."""

from __future__ import annotations

import glob
import re
from typing import TYPE_CHECKING

from fsspec.utils import glob_translate

from tidegate._errors import InvalidArgumentError, PermissionDeniedError
from tidegate._fsspec import folders
from tidegate._fsspec.folders import Entry
from tidegate._fsspec.paths import refuse_signed

if TYPE_CHECKING:
    from tidegate._fsspec.browsing import BrowsingFileSystem


async def exists_as_written(fs: BrowsingFileSystem, path: str) -> bool:
    try:
        return bool(await fs._exists(path))
    except InvalidArgumentError:  # The store allows no such key.
        return False
    except PermissionDeniedError:  # A pattern needs only the right to list.
        parent, _, name = path.rpartition("/")
        return path in await folders.below(fs._place(parent), 1, name)


async def split(fs: BrowsingFileSystem, path: str) -> tuple[str, str]:
    """Gives the literal start of `path`, and the pattern below it, which may be empty."""
    refuse_signed(path)
    if not glob.has_magic(path) or await exists_as_written(fs, path):
        return path, ""
    names = path.split("/")
    for index, name in enumerate(names):
        if glob.has_magic(name) and not (
            index + 1 < len(names) and await _is_folder(fs, "/".join(names[: index + 1]))
        ):
            return "/".join(names[:index]), "/".join(names[index:])
    return path, ""


async def _is_folder(fs: BrowsingFileSystem, path: str) -> bool:
    try:
        return await folders.is_folder(fs._place(path))
    except InvalidArgumentError:
        return False


async def matches(
    fs: BrowsingFileSystem, root: str, pattern: str, maxdepth: int | None
) -> dict[str, Entry]:
    """By path, in order. `maxdepth` limits `**`. A slash at the end matches only folders."""
    above, stars, _ = pattern.partition("**")
    depth: int | None = pattern.rstrip("/").count("/") + 1
    if stars:
        depth = None if maxdepth is None else above.count("/") + maxdepth
    stem = re.split(r"[*?[]", pattern)[0]
    found = await fs._entries(root, depth, stem)
    whole = f"{glob.escape(root)}/{pattern}"
    regex = re.compile(glob_translate(whole))
    slash = "/" if whole.endswith(("/", "/**")) else ""
    return {
        path: entry
        for path, entry in sorted(found.items())
        if regex.match(path + slash if entry["type"] == "directory" else path)
    }


async def expand(
    fs: BrowsingFileSystem, root: str, pattern: str, recursive: bool, maxdepth: int | None
) -> set[str]:
    """What `expand_path` makes of one path. The names that a pattern matches are literal."""
    if not pattern:
        return set(await fs._entries(root, maxdepth)) if recursive else {root}
    found = set(await matches(fs, root, pattern, maxdepth))
    if recursive and maxdepth != 1:
        for path in sorted(found):
            found.update(await fs._entries(path, None if maxdepth is None else maxdepth - 1))
    return found
