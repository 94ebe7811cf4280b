"""The log of a Delta table."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from tidegate import _native
from tidegate._arguments import naming_wrong_types
from tidegate._calls import Steps, awaitable, blocking, conversation, conversation_async, ended
from tidegate._checks import CheckRunner
from tidegate._checks import ConflictCheck as ConflictCheck
from tidegate._errors import InvalidArgumentError, unwrap
from tidegate._process import Opened, Setting, settings_as_text
from tidegate._store import open

Actions: TypeAlias = str | bytes | Iterable[Mapping[str, object]]


@dataclass(frozen=True, slots=True)
class AppendResult:
    version: int
    """It may hold other appends of this process too."""
    already_committed: bool
    """Nothing was written, since `version` has this id, or this `txn` or a later one."""


class CommitLog:
    """The `_delta_log` of the table at `url`, which is opened as by `tidegate.open`.

    It is thread-safe, works in a forked child, and pickles as its URL and settings.
    """

    def __init__(
        self,
        url: str | os.PathLike[str],
        storage_options: Mapping[str, Setting] | None = None,
        **settings: Setting,
    ) -> None:
        text = settings_as_text(storage_options, settings)
        self._url = open(url, text).url
        self._handle = Opened(_native.Client.open_commit_log, self._url, text)

    @property
    def url(self) -> str:
        """The table's URL, in its normal form."""
        return self._url

    def __repr__(self) -> str:
        return f"<tidegate.CommitLog {self._url!r}>"

    def __reduce__(self) -> tuple[object, ...]:
        return CommitLog, (self._handle.name, self._handle.settings)

    def _latest(self, *, timeout: float | None = None) -> Steps[int]:
        """Gives the newest version, or -1 if there is no table."""
        return (yield from ended(self._handle().latest(timeout)))

    latest = blocking(_latest)
    latest_async = awaitable(_latest)

    def _read(self, version: int, *, timeout: float | None = None) -> Steps[bytes]:
        """Gives the actions of one version, one JSON object a line."""
        return (yield from ended(self._handle().read(version, timeout)))

    read = blocking(_read)
    read_async = awaitable(_read)

    @naming_wrong_types
    def append(
        self,
        actions: Actions,
        *,
        read_version: int | None = None,
        id: str = "",
        check: ConflictCheck | None = None,
        timeout: float | None = None,
    ) -> AppendResult:
        """Commits `actions` exactly once. They are dicts, or text with one JSON object a line.

        `read_version` is the version that they were made from, or -1 for a new table. Each later
        commit is checked by Delta's rules, and then by `check(version, actions)`, which runs on
        this thread and gives the reason for a conflict, or None. With a `timeout` it runs on a
        thread of its own, so that the call can end on time. An `id` makes it safe to repeat the
        call, and needs `read_version`.

        After OutcomeUnknownError or an interrupt, the actions are in the log once or not at all.
        After any other Error they are not in it.
        """
        start = self._starter(actions, read_version, id, check, timeout)
        runner = CheckRunner(check, detached=timeout is not None)
        with runner, conversation(start) as (call, questions):
            for question in questions:
                runner.ask(*question)
        return AppendResult(*unwrap(call.outcome()))

    async def append_async(
        self,
        actions: Actions,
        *,
        read_version: int | None = None,
        id: str = "",
        check: ConflictCheck | None = None,
        timeout: float | None = None,
    ) -> AppendResult:
        """As `append`. The check is a plain function, and with no `timeout` runs in this task."""
        start = self._starter(actions, read_version, id, check, timeout)
        runner = CheckRunner(check, detached=timeout is not None)
        with runner, conversation_async(start) as (call, questions):
            while question := await questions.get():
                runner.ask(*question)
        return AppendResult(*unwrap(call.outcome()))

    def _starter(
        self,
        actions: Actions,
        read_version: int | None,
        id: str,
        check: ConflictCheck | None,
        timeout: float | None,
    ) -> Callable[[_native.Address], _native.Call[tuple[int, bool]]]:
        log, text = self._handle(), _as_lines(actions)
        return lambda address: log.append(
            text, read_version, id, None if check is None else address, timeout
        )


def _as_lines(actions: Actions) -> str:
    if isinstance(actions, str):
        return actions
    if isinstance(actions, bytes):
        return actions.decode(errors="surrogateescape")
    if isinstance(actions, Mapping):
        raise InvalidArgumentError("give a list of actions, not a single dict")
    # deltalake misreads the escapes of some characters above U+1FFFF.
    return "".join(json.dumps(a, separators=(",", ":"), ensure_ascii=False) + "\n" for a in actions)
