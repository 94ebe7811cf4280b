"""fsspec's rules for what a call's paths name, and for what each copy is called."""

from __future__ import annotations

import functools
import os
import posixpath
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from fsspec.utils import common_prefix

from tidegate._errors import InvalidArgumentError, NotFoundError
from tidegate._fsspec import patterns
from tidegate._fsspec.browsing import BrowsingFileSystem
from tidegate._fsspec.folders import Entry
from tidegate._fsspec.paths import Place

Path: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = Path | Iterable[Path]


class Name(NamedTuple):
    """A path in two parts, since a name that came from a store is trusted less than the user."""

    given: str
    relative: str | None = None
    """What a listing or a pattern added, inside `given`."""
    size: int | None = None
    """Set if it is known to be a file."""

    @property
    def path(self) -> str:
        if self.relative is None:
            return self.given
        return f"{self.given.rstrip('/')}/{self.relative}"


Pair: TypeAlias = tuple[Name, Name]


def is_one(paths: Paths) -> bool:
    return isinstance(paths, str | os.PathLike)


def as_list(paths: Paths) -> list[str]:
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths]


async def find(
    fs: BrowsingFileSystem,
    path: str,
    recursive: bool,
    maxdepth: int | None,
    *,
    deletes: bool,
    files: bool = False,
) -> list[Name]:
    """What one path names. With `files` or a `maxdepth`, a folder gives way to its files.

    For a verb that `deletes`, a link never does, or the engine would not know of it.
    """
    root, pattern = await patterns.split(fs, fs._strip_protocol(path))
    opens_folders = recursive and (files or maxdepth is not None)
    if not pattern and (not opens_folders or (deletes and _is_link(fs._place(root)))):
        return [Name(root)]
    if pattern:
        found = await patterns.matches(fs, root, pattern, maxdepth)
    else:
        found = await fs._entries(root, maxdepth)
    if not found:
        raise NotFoundError(f"nothing is at {path}")
    if recursive and not opens_folders:
        return [_inside(root, match) for match in _outermost(found)]
    if pattern and recursive and maxdepth != 1:
        for folder in [match for match, entry in found.items() if not _is_file(entry)]:
            found |= await fs._entries(folder, None if maxdepth is None else maxdepth - 1)
    return [
        _inside(root, match, entry["size"])
        for match, entry in sorted(found.items())
        if _is_file(entry)
    ]


async def pair_up(
    source_fs: BrowsingFileSystem,
    sources: Paths,
    target_fs: BrowsingFileSystem,
    targets: Paths,
    recursive: bool,
    maxdepth: int | None,
    *,
    deletes: bool,
) -> list[Pair]:
    """Each source with its destination. A destination is never a pattern."""
    paths, ends = as_list(sources), as_list(targets)
    named = functools.partial(
        find, source_fs, recursive=recursive, maxdepth=maxdepth, deletes=deletes
    )
    if not is_one(targets):
        if is_one(sources):
            names = await named(paths[0], files=len(ends) > 1)
        elif maxdepth is None:
            names = [Name(source_fs._strip_protocol(path)) for path in paths]
        else:
            raise InvalidArgumentError("two lists name each file themselves, so give no maxdepth")
        return _in_step(names, [Name(target_fs._strip_protocol(end)) for end in ends])
    target = target_fs._strip_protocol(ends[0])
    if not is_one(sources):
        # As everywhere in fsspec, the files of a list lose their folders.
        found = [await named(path, files=True) for path in paths]
        flat = {name.path: name for names in found for name in names}
        return [(name, Name(target, posixpath.basename(path))) for path, name in flat.items()]
    names = await named(paths[0])
    if not names:
        return []
    source = source_fs._strip_protocol(paths[0])
    if names[0].given != source:
        top = await _top_of_matches(source_fs, names)
    elif _keeps_its_name(paths[0]) and (ends[0].endswith("/") or await target_fs._isdir(target)):
        top = posixpath.dirname(source)
    else:
        top = source
    return [(name, Name(target, name.path[len(top) :].removeprefix("/") or None)) for name in names]


def without_those_taken_along(pairs: list[Pair]) -> list[Pair]:
    """A list from `find(withdirs=True)` names both a folder and what goes with it anyway."""
    outer = {(source.path, target.path) for source, target in pairs if source.size is None}

    def is_taken_along(source: str, target: str) -> bool:
        rests = (source[len(above) :] for above in _folders_above(source))
        return any(
            (source.removesuffix(rest), target.removesuffix(rest)) in outer
            for rest in rests
            if target.endswith(rest)
        )

    return [pair for pair in pairs if not is_taken_along(pair[0].path, pair[1].path)]


def without_those_in_place(fs: BrowsingFileSystem, verb: str, pairs: list[Pair]) -> list[Pair]:
    """In fsspec, a file that is sent to its very own path is there already."""
    staying = [source for source, target in pairs if source.path == target.path]
    if not staying:
        return pairs
    others = [(source, target) for source, target in pairs if source.path != target.path]
    # The engine guards only the files that it is told of.
    targets = {_spot(fs._place(target.path)) for _, target in others}
    above_targets = {above for spot in targets for above in _folders_above(spot)}
    for name in staying:
        spot = _spot(fs._place(name.path))
        if spot in above_targets or not targets.isdisjoint([spot, *_folders_above(spot)]):
            raise InvalidArgumentError(f"{verb}: two files have one destination, {name.path}")
    return others


def _spot(place: Place) -> str:
    """The same for all names of one file. Any two buckets may be one, so they are left out."""
    if place.is_local:
        return "disk" + os.path.realpath(f"/{place.key}").rstrip("/")
    return f"bucket/{place.key}".rstrip("/")


def _is_file(entry: Entry) -> bool:
    return bool(entry["type"] == "file")


def _is_link(place: Place) -> bool:
    return place.is_local and os.path.islink(f"/{place.key}")


def _inside(root: str, path: str, size: int | None = None) -> Name:
    return Name(root) if path == root else Name(root, path[len(root.rstrip("/")) + 1 :], size)


def _folders_above(path: str) -> Iterable[str]:
    while path := path.rpartition("/")[0]:
        yield path


def _outermost(paths: dict[str, Entry]) -> list[str]:
    return [path for path in paths if not any(above in paths for above in _folders_above(path))]


def _in_step(sources: list[Name], targets: list[Name]) -> list[Pair]:
    if len(sources) != len(targets):
        raise InvalidArgumentError(f"there are {len(sources)} sources for {len(targets)} targets")
    return list(zip(sources, targets, strict=True))


def _keeps_its_name(source: str) -> bool:
    """With a slash at its end, a folder stands for what is inside it."""
    return posixpath.basename(source) not in ("", ".", "..")


async def _top_of_matches(fs: BrowsingFileSystem, names: list[Name]) -> str:
    """The path that the target stands for: all that the matches have in common."""
    top: str = common_prefix([name.path for name in names])
    is_file = len(names) == 1 and (names[0].size is not None or await fs._isfile(top))
    return posixpath.dirname(top) if is_file else top
