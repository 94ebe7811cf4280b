"""The library's pacing and retries, around a call of the user's."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from tidegate import _native
from tidegate._arguments import naming_wrong_types
from tidegate._calls import conversation, conversation_async
from tidegate._errors import unwrap
from tidegate._process import Opened, Setting, settings_as_text

T = TypeVar("T")


class Gate:
    """Puts a store's pacing, retries and time limits around calls of your own.

    A call makes one attempt each time that it is invoked, and must be safe to repeat. It returns
    its result, or raises Gate.Throttled or Gate.Temporary to be retried. Any other exception
    passes through. Gates of one name share one limit within a process.
    """

    @dataclass(frozen=True, slots=True)
    class Attempt:
        number: int
        """1 for the first, 2 for the first retry."""
        timeout: float
        """The seconds that were left until the deadline when it was let in."""

    class Throttled(Exception):
        """Lowers the rate, and is retried no sooner than `retry_after` seconds."""

        def __init__(self, message: str = "throttled", retry_after: float | None = None) -> None:
            super().__init__(message)
            self.retry_after = None if retry_after is None else float(retry_after)

    class Temporary(Exception):
        """Is retried up to `client_max_retries` times."""

    @naming_wrong_types
    def __init__(
        self, name: str, storage_options: Mapping[str, Setting] | None = None, **settings: Setting
    ) -> None:
        text = settings_as_text(storage_options, settings)
        self._handle = Opened(_native.Client.open_gate, name, text)

    @property
    def name(self) -> str:
        return self._handle.name

    def __repr__(self) -> str:
        return f"<tidegate.Gate {self.name!r}>"

    def __reduce__(self) -> tuple[object, ...]:
        return Gate, (self.name, self._handle.settings)

    @naming_wrong_types
    def run(self, call: Callable[[Gate.Attempt], T], *, timeout: float | None = None) -> T:
        """Runs each attempt on this thread. Nothing interrupts one, and a late success counts."""
        gate = self._handle()
        values: list[T] = []
        with conversation(lambda address: gate.start(address, timeout)) as (whole, attempts):
            for number, left, report in attempts:
                with _reporting(report):
                    value = call(Gate.Attempt(number, left))
                    if inspect.iscoroutine(value):
                        value.close()
                        raise TypeError("the call is asynchronous: use run_async")
                    values.append(value)
            return _result(whole, values)

    async def run_async(
        self, call: Callable[[Gate.Attempt], Awaitable[T]], *, timeout: float | None = None
    ) -> T:
        """Awaits each attempt in this task, and cancels one that is still going at the deadline."""
        gate = self._handle()
        values: list[T] = []
        with conversation_async(lambda address: gate.start(address, timeout)) as (whole, attempts):
            while attempt := await attempts.get():
                number, left, report = attempt
                deadline = asyncio.timeout(left)
                with _reporting(report, deadline):
                    async with deadline:
                        values.append(await call(Gate.Attempt(number, left)))
            return _result(whole, values)


def _result(whole: _native.Call[None], values: list[T]) -> T:
    """A success counts even if the deadline has passed meanwhile."""
    if not values:
        unwrap(whole.outcome())
    return values[0]


@contextlib.contextmanager
def _reporting(report: _native.Report, deadline: asyncio.Timeout | None = None) -> Iterator[None]:
    """Tells the library how an attempt went. It swallows the exceptions that the library judges."""
    try:
        yield
    except Gate.Throttled as throttled:
        report.throttled(str(throttled), throttled.retry_after)
    except Gate.Temporary as temporary:
        report.temporary(str(temporary))
    except Exception as exception:
        # The library's own deadline came first, and has ended the call.
        if isinstance(exception, TimeoutError) and deadline is not None and deadline.expired():
            return
        report.permanent(type(exception).__name__)
        raise
    else:
        report.ok()
