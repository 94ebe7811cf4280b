"""What recent listings and open files have said of objects, to answer without a request.

Clients ask again what they were just told. DuckDB asks five times for the size of a file that it
has open, and pyarrow calls `isfile` before it opens each file of a listing. By default only those
two are answered from memory, and every read still gets the current object. A user who gives
`listings_expiry_time` accepts older answers, so listings are then trusted for sizes and revisions.

Absence is never cached. Any write of this process ends all entries, whatever its key, since one
object can have several paths.
"""

from __future__ import annotations

import itertools
import numbers
import weakref
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from time import monotonic
from typing import Any, NamedTuple

from tidegate import _process
from tidegate._errors import InvalidArgumentError
from tidegate._fsspec.folders import Entry

DEFAULT_EXPIRY_SECONDS = 2.0
DEFAULT_MAX_LISTINGS = 16
MAX_FILES = 100_000  # In all listings together.


class FileInfo(NamedTuple):
    size: int
    modified: datetime
    revision: str


@dataclass
class Snapshot:
    """The files at or below `root`. Make it before the request, so that its age is not too low."""

    root: str
    files: dict[str, FileInfo] = field(default_factory=dict)
    started: float = field(default_factory=lambda: monotonic())
    write_epoch: object = field(default_factory=lambda: _process.current.write_epoch)


class InfoCache:
    """Takes fsspec's options for its cache of listings. Paths have no protocol.

    It is thread-safe with no lock, which a fork could leave held: each change is one operation on
    a container, and loops run over copies.
    """

    def __init__(
        self,
        use_listings_cache: bool | None,
        listings_expiry_time: float | None,
        max_paths: int | None,
    ) -> None:
        if use_listings_cache not in (None, True, False):
            raise InvalidArgumentError("use_listings_cache must be True or False")
        _check_count("listings_expiry_time", listings_expiry_time, numbers.Real)
        _check_count("max_paths", max_paths, numbers.Integral)
        self._trusts_listings = listings_expiry_time is not None
        expiry = DEFAULT_EXPIRY_SECONDS if listings_expiry_time is None else listings_expiry_time
        self._expiry = expiry if use_listings_cache in (None, True) else 0
        # The newest is first.
        self._listings: deque[Snapshot] = deque(maxlen=int(max_paths or DEFAULT_MAX_LISTINGS))
        self._open_files = weakref.WeakValueDictionary[str, Snapshot]()

    def begin_listing(self, root: str) -> Snapshot:
        """From now on it hides what was known below `root`, even if the listing fails."""
        listing = Snapshot(root)
        self._listings.appendleft(listing)
        self._open_files = weakref.WeakValueDictionary()
        return listing

    def end_listing(self, listing: Snapshot, found: Mapping[str, Entry]) -> None:
        if not self._is_fresh(listing):
            return
        files = (entry for entry in found.values() if entry["type"] == "file")
        listing.files = {
            entry["name"]: FileInfo(entry["size"], entry["mtime"], entry["revision"])
            for entry in itertools.islice(files, MAX_FILES)
        }
        room = MAX_FILES
        for kept in self._listings.copy():
            if (room := room - len(kept.files)) < 0:
                kept.files = {}

    def add_open_file(self, snapshot: Snapshot) -> None:
        """The entry lasts only while the caller keeps `snapshot`."""
        self._open_files[snapshot.root] = snapshot

    def take_listed(self, path: str) -> bool:
        """Whether a listing showed this file. One that is not trusted says so only once."""
        if self._listed(path) is None:
            return False
        if not self._trusts_listings:
            self.forget(path)
        return True

    def trusted(self, path: str) -> FileInfo | None:
        """From a listing, if the user has chosen to trust those."""
        return self._listed(path) if self._trusts_listings else None

    def opened_or_trusted(self, path: str) -> FileInfo | None:
        snapshot = self._open_files.get(path)
        if snapshot is not None and self._is_fresh(snapshot):
            return snapshot.files.get(path)
        return self.trusted(path)

    def forget(self, path: str) -> None:
        self._open_files.pop(path, None)
        listings = self._listings.copy()
        if listings and not self._is_fresh(listings[0]):
            self._listings.clear()
        for listing in listings:
            listing.files.pop(path, None)

    def clear(self) -> None:
        self._listings.clear()
        self._open_files = weakref.WeakValueDictionary()

    def _listed(self, path: str) -> FileInfo | None:
        for listing in self._listings.copy():
            if f"{path}/".startswith(f"{listing.root}/"):
                return listing.files.get(path) if self._is_fresh(listing) else None
        return None

    def _is_fresh(self, snapshot: Snapshot) -> bool:
        return (
            snapshot.write_epoch is _process.current.write_epoch
            and monotonic() - snapshot.started < self._expiry
        )


def _check_count(name: str, value: Any, kind: Any) -> None:
    if value is not None and not (isinstance(value, kind) and value >= 0):
        raise InvalidArgumentError(f"{name} must be a number that is 0 or more, not {value!r}")
