"""Runs the conflict check of a commit."""

from __future__ import annotations

import contextlib
import contextvars
import threading
from collections.abc import Callable
from typing import TypeAlias

from tidegate import _native

ConflictCheck: TypeAlias = Callable[[int, str], str | None]


class CheckRunner:
    """Answers the questions of one append, and on exit raises what the check has raised.

    Python cannot interrupt a function. So with `detached`, the check runs on a thread of its own,
    in the caller's context, and the caller can leave without it.
    """

    def __init__(self, check: ConflictCheck | None, *, detached: bool) -> None:
        self._check = check
        self._detached = detached
        self._unanswered: list[_native.Verdict] = []
        self._raised: BaseException | None = None

    def __enter__(self) -> CheckRunner:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        raised = self._raised
        # A thread of the library waits for the verdict, and would hold up the program's exit.
        self._give("the append has ended")
        if kind is None and raised is not None:
            raise raised

    def ask(self, version: int, actions: str, verdict: _native.Verdict) -> None:
        self._unanswered.append(verdict)
        if not (self._detached and self._start_thread(version, actions)):
            self._give(self._reason(version, actions))

    def _start_thread(self, version: int, actions: str) -> bool:
        def answer() -> None:
            try:
                self._give(self._reason(version, actions))
            except BaseException as exception:
                self._raised = exception
                self._give("the conflict check raised an exception")

        run = contextvars.copy_context().run
        try:
            threading.Thread(target=run, args=[answer], name="tidegate-check", daemon=True).start()
        except RuntimeError:
            # No thread can start while Python shuts down.
            return False
        return True

    def _reason(self, version: int, actions: str) -> str | None:
        reason = None if self._check is None else self._check(version, actions)
        if not isinstance(reason, str | None):
            raise TypeError(f"a conflict check gives a str or None, not a {type(reason).__name__}")
        return reason

    def _give(self, reason: str | None) -> None:
        # Of two threads, only one gets the verdict. A forked child has nobody to give it to.
        with contextlib.suppress(IndexError, RuntimeError):
            self._unanswered.pop().give(reason)
