"""The verbs that fill the filesystem's InfoCache, and those that may answer from it."""

from __future__ import annotations

from datetime import datetime

from fsspec.utils import tokenize

from tidegate._fsspec.folders import Entry
from tidegate._fsspec.info_cache import FileInfo, InfoCache, Snapshot
from tidegate._fsspec.paths import Place
from tidegate._fsspec.transfers import TransferringFileSystem
from tidegate._objects import ObjectInfo
from tidegate._reader import Reader


class CachingFileSystem(TransferringFileSystem):
    """Nothing is cached of the local disk, where a look is cheap and any code may write."""

    _known: InfoCache

    def _resolve(self, path: str) -> Place:
        """`path` has no protocol."""
        raise NotImplementedError

    def _place(self, path: str) -> Place:
        """Also forgets the path: the caller asks the store, and no older answer may follow that."""
        path = self._strip_protocol(path)
        self._known.forget(path)
        return self._resolve(path)

    def invalidate_cache(self, path: str | None = None) -> None:
        """Forgets every path, which includes those at or below `path`."""
        self._known.clear()

    async def _below(self, place: Place, depth: int | None, stem: str = "") -> dict[str, Entry]:
        if place.is_local:
            return await super()._below(place, depth, stem)
        listing = self._known.begin_listing(place.path_of(place.key))
        found = await super()._below(place, depth, stem)
        self._known.end_listing(listing, found)
        return found

    def _open_reader(
        self,
        path: str,
        refresh: bool,
        if_unchanged: str | None = None,
        timeout: float | None = None,
    ) -> tuple[Reader, Snapshot | None]:
        """`size` and `modified` may answer from the snapshot while the caller keeps it."""
        path = self._strip_protocol(path)
        listed = None if refresh else self._known.trusted(path)
        # Only a read on the condition of a revision would notice that the listing is out of date.
        if listed and listed.size and listed.revision and if_unchanged in (None, listed.revision):
            store, _, key = self._resolve(path)
            info = ObjectInfo(key, listed.size, listed.modified, listed.revision, "", {})
            return Reader(store._handle, key, info, b"", timeout), None
        place, snapshot = self._place(path), Snapshot(path)
        reader = place.store.open_reader(place.key, if_unchanged=if_unchanged, timeout=timeout)
        if not place.is_local:
            info = reader.info
            snapshot.files[path] = FileInfo(info.size, info.modified, info.revision)
            self._known.add_open_file(snapshot)
        return reader, snapshot

    async def _isfile(self, path: str) -> bool:
        return self._known.take_listed(self._strip_protocol(path)) or await super()._isfile(path)

    async def _size(self, path: str) -> int:
        known = self._known.opened_or_trusted(self._strip_protocol(path))
        return known.size if known else int((await self._info(path))["size"])

    def modified(self, path: str) -> datetime:
        known = self._known.opened_or_trusted(self._strip_protocol(path))
        return known.modified if known else super().modified(path)

    def checksum(self, path: str, refresh: bool = False) -> int:
        """The same from a listing and from `info`, whose times differ in their precision."""
        path = self._strip_protocol(path)
        listed = None if refresh else self._known.trusted(path)
        info = listed._asdict() if listed and listed.revision else self.info(path)
        return int(tokenize(path, info["size"], info.get("revision") or info), 16)
