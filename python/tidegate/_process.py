"""The one client of this process, and what is opened through it."""

from __future__ import annotations

import atexit
import contextlib
import logging
import numbers
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Generic, TypeAlias, TypeVar, cast

from tidegate import _native
from tidegate._arguments import check_texts
from tidegate._errors import InvalidArgumentError, make_error, unwrap

T = TypeVar("T")
Setting: TypeAlias = str | int | float | bool | os.PathLike[str] | None

_logger = logging.getLogger("tidegate")
_LEVELS = {"retry": logging.DEBUG, "rate": logging.INFO, "warning": logging.WARNING}


class Process:
    """A forked child has one of its own, since the parent's threads do not come along."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._client: _native.Client | None = None
        self._events = _native.Mailbox()
        self._logging = threading.Lock()
        # Replaced by `writing`. What was learned of a store under another epoch may be stale.
        self.write_epoch = object()

    def client(self) -> _native.Client:
        with self._lock:
            if self._client is None:
                self._client = _native.Client(self._events.address(0))
                # No thread can start while Python shuts down. Calls still work then.
                with contextlib.suppress(RuntimeError):
                    threading.Thread(target=self._log_events, name="tidegate", daemon=True).start()
            return self._client

    def _log_events(self) -> None:
        while True:
            if self._events.wait(3600):
                with self._logging:
                    self._log_waiting_events()

    def _log_waiting_events(self) -> None:
        for _, event in self._events.take():
            kind, message, fields, delay, rate = cast("_native.EventFields", event)
            if _logger.isEnabledFor(_LEVELS[kind]):
                error = None if fields is None else make_error(fields)
                extra = {"kind": kind, "error": error, "delay": delay, "rate": rate}
                # A handler or filter that fails must not end all logging.
                with contextlib.suppress(Exception):
                    _logger.log(_LEVELS[kind], "%s", message, extra=extra)

    def stop_logging(self) -> None:
        """Python aborts its exit if a daemon thread is in the middle of writing to stderr."""
        if self._logging.acquire(timeout=1):
            self._log_waiting_events()


current = Process()


def _start_afresh() -> None:
    global current
    current = Process()


os.register_at_fork(after_in_child=_start_afresh)
atexit.register(lambda: current.stop_logging())


@contextlib.contextmanager
def writing() -> Iterator[None]:
    """Goes around whatever may replace or delete an object. One that fails may have done so too."""
    current.write_epoch = object()
    try:
        yield
    finally:
        current.write_epoch = object()


class Opened(Generic[T]):
    """A handle of the library, which a forked child opens again."""

    def __init__(
        self,
        opener: Callable[[_native.Client, str, dict[str, str]], _native.Result[T]],
        name: str,
        settings: dict[str, str],
    ) -> None:
        self.name = name
        self.settings = settings
        self._opener = opener
        self._open()

    def _open(self) -> None:
        self._handle = unwrap(self._opener(current.client(), self.name, self.settings))
        self._process = current

    def __call__(self) -> T:
        if self._process is not current:
            self._open()
        return self._handle


def url_as_text(url: str | os.PathLike[str]) -> str:
    """A path may start with `~`, as in pandas and deltalake."""
    return os.path.expanduser(os.fsdecode(url))


def absolute_url(url: str | os.PathLike[str], normal_form: str) -> str:
    """`url`, such that it means the same in a process with another current folder."""
    is_relative_path = "://" not in normal_form and not os.path.isabs(normal_form)
    return os.path.join(os.getcwd(), normal_form) if is_relative_path else os.fspath(url)


def settings_as_text(
    storage_options: Mapping[str, Setting] | None, settings: Mapping[str, Setting]
) -> dict[str, str]:
    """Keywords beat `storage_options`, and None leaves a setting unset."""
    if not isinstance(storage_options, Mapping | None):
        kind = type(storage_options).__name__
        raise TypeError(f"storage_options must be a dict of settings, not {kind}")
    check_texts("the names of settings", [*(storage_options or {})])
    keywords = {name.lower() for name in settings}
    options = {n: v for n, v in (storage_options or {}).items() if n.lower() not in keywords}
    given = {**options, **settings}
    return {name: _as_text(name, value) for name, value in given.items() if value is not None}


def _as_text(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, str):
        return value
    if isinstance(value, numbers.Real):
        return str(value)
    kind = type(value).__name__
    raise InvalidArgumentError(f"setting {name}: give text, a number or a bool, not a {kind}")
