"""What a process remembers of a table between calls."""

from __future__ import annotations

import contextlib
import functools
import logging
import os
import threading
from collections.abc import Mapping
from dataclasses import replace

from tidegate._commit_log import CommitLog
from tidegate._errors import Error
from tidegate._process import Setting, settings_as_text, url_as_text
from tidegate._store import open
from tidegate.delta._checkpoints import is_due, write_checkpoint
from tidegate.delta._log import commit_key
from tidegate.delta._state import State, newest_state

_MOST_TABLES = 64


class Table:
    """Thread-safe. Its lock is never held while data is written or committed."""

    def __init__(self, url: str, settings: Mapping[str, str]) -> None:
        self.store = open(url, settings)
        self.log = CommitLog(url, settings)
        self.url = self.store.url.rstrip("/").removeprefix("file://")
        self._lock = threading.Lock()
        # By whether their transactions are complete. The other one skips the commits that were
        # checked for conflicts, so that a busy log is not read twice.
        self._states: dict[bool, State | None] = {True: None, False: None}
        self._looks_begun = 0
        self._last_look = {True: 0, False: 0}
        self._last_commit = ""

    def current(self, with_transactions: bool = False) -> State | None:
        """The table as of now, or None. Threads that wait here share the next look at the log."""
        begun = self._looks_begun
        with self._lock:
            if self._last_look[with_transactions] <= begun:
                self._looks_begun += 1
                state = newest_state(self.store, self._states[with_transactions])
                for kind in {with_transactions, False}:
                    self._states[kind], self._last_look[kind] = state, self._looks_begun
            return self._states[with_transactions]

    def after_commit(self, added_to: State, version: int) -> None:
        """Remembers our version, and writes a checkpoint if one is due. It raises no failure."""
        # No commit since `added_to` changed the protocol or metadata, or ours would have failed.
        with self._lock, contextlib.suppress(Error):
            # Each thread that shares the version comes here.
            name = f"{added_to.metadata.get('id')}/{version}"
            if name == self._last_commit:
                return
            self._last_commit = name
            known = self._states[False]
            if known is None or known.version < version:
                revision = self.store.head(commit_key(version)).revision
                self._states[False] = replace(added_to, version=version, revision=revision)
        try:
            if is_due(version, added_to.properties):
                write_checkpoint(self.store, version, added_to.properties)
        except Exception as error:
            message = "version %d of %s is committed, but has no checkpoint: %s"
            logging.getLogger("tidegate").warning(message, version, self.url, error)


def table_at(url: str | os.PathLike[str], storage_options: Mapping[str, Setting] | None) -> Table:
    text = url_as_text(url)
    if text and "://" not in text:
        text = os.path.join(os.getcwd(), text)
    settings = tuple(sorted(settings_as_text(storage_options, {}).items()))
    # Not `items`, which raises if another thread removes a variable.
    environment = frozenset((name, os.environ.get(name)) for name in os.environ)
    return _remembered(text, settings, environment)


@functools.lru_cache(maxsize=_MOST_TABLES)
def _remembered(url: str, settings: tuple[tuple[str, str], ...], _environment: object) -> Table:
    """The environment is a part of the key, since it may name another endpoint or bar commits."""
    return Table(url, dict(settings))


# Another thread of the parent may have held a table's lock.
os.register_at_fork(after_in_child=_remembered.cache_clear)
