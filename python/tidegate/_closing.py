"""When a file that is being written is published.

Text wrappers, compressors, `fsspec.open`, pandas and `finally` clauses all end a failed write with
a plain `close`. So there is one rule: a close while an exception raised since opening is being
handled publishes nothing, and raises that exception again with a note.
"""

from __future__ import annotations

import contextlib
import io
import logging
import sys
from collections.abc import Coroutine
from types import TracebackType
from typing import Any, Self

from tidegate._calls import Steps, run, run_async
from tidegate._errors import Error

_logger = logging.getLogger("tidegate")


def _being_handled() -> list[tuple[BaseException, TracebackType | None]]:
    """The exceptions that are being handled now, each with how far it has come."""
    found: dict[int, tuple[BaseException, TracebackType | None]] = {}
    exception = sys.exception()
    while exception is not None and id(exception) not in found:
        found[id(exception)] = exception, exception.__traceback__
        exception = exception.__context__
    return [*found.values()]


class PublishedOnClose(io.BufferedIOBase):
    """A file that follows the rule. A subclass has `closed`, and the three ways to end."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._older_exceptions = _being_handled()
        self._in_block = False
        self._ignore_close = False  # The next one only.

    def _publish(self) -> Steps[None]:
        """Closes the file, and makes it the object."""
        raise NotImplementedError

    def _abort(self) -> Steps[None]:
        """Closes the file without publishing it, and removes its parts from the store."""
        raise NotImplementedError

    def _drop(self) -> bool:
        """As `_abort`, with no wait. False if the file is another process's to publish."""
        raise NotImplementedError

    def writable(self) -> bool:
        return True

    def publish(self) -> None:
        """Closes the file and publishes it, even while an exception is being handled."""
        run(self._publish())

    async def publish_async(self) -> None:
        """As `publish`."""
        await run_async(self._publish())

    def close(self) -> None:
        """Publishes the object. If that fails, the upload is aborted.

        While an exception raised since opening is being handled, it publishes nothing and raises
        that exception again.
        """
        if self._ignore_close:
            self._ignore_close = False
            return
        exception = self._newer_exception()
        run(self._end(exception))
        if exception is not None:
            raise exception

    def close_async(self) -> Coroutine[Any, Any, None]:
        """As `close`. The exception that counts is the caller's, whichever task awaits this."""
        exception = self._newer_exception()

        async def close() -> None:
            await run_async(self._end(exception))
            if exception is not None:
                raise exception

        return close()

    def __enter__(self) -> Self:
        self._in_block = True
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._in_block = self._ignore_close = False
        if exception is None:
            self.close()
        else:
            run(self._end(exception))

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._in_block = self._ignore_close = False
        if exception is None:
            await self.close_async()
        else:
            await run_async(self._end(exception))

    def _newer_exception(self) -> BaseException | None:
        exception = sys.exception()
        if exception is None or self.closed:
            return None
        # An older one that has been raised again has a longer traceback.
        for older, traceback in self._older_exceptions:
            if exception is older and exception.__traceback__ is traceback:
                return None
        return exception

    def _end(self, exception: BaseException | None) -> Steps[None]:
        if self.closed:
            return
        self._older_exceptions = []
        if exception is None:
            yield from self._publish()
            return
        with contextlib.suppress(AttributeError):  # A frozen dataclass takes no note.
            exception.add_note(
                f"{self._name!r} is not published: it was closed while this exception was being "
                "handled. To publish it all the same, call its publish()."
            )
        # The exception may yet be swallowed, as GeneratorExit always is.
        message = "%r is not published: it was closed while %s was being handled"
        _logger.warning(message, self._name, type(exception).__name__)
        if isinstance(exception, Exception):
            with contextlib.suppress(Error):
                yield from self._abort()
        else:
            # An interrupt or a cancellation does not wait for the store.
            self._drop()

    def __del__(self) -> None:
        if not self.closed and self._drop():
            _logger.warning("%r is not published: it was dropped without being closed", self._name)

    def _dealloc_warn(self, wrapper: object) -> None:
        """A wrapper from `io` calls this when it is dropped, and then `close`."""
        if self._in_block:
            self._ignore_close = True  # The end of the block decides.
        else:
            self.__del__()
