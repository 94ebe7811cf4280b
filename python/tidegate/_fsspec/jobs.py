"""Running a job of the engine, and telling fsspec's callbacks how it goes."""

from __future__ import annotations

import asyncio
import contextlib
import logging

from fsspec.callbacks import DEFAULT_CALLBACK, Callback

from tidegate import _native, _process
from tidegate._calls import conversation_async
from tidegate._errors import unwrap
from tidegate._fsspec.naming import Pair

_logger = logging.getLogger("tidegate")


class Reporter(contextlib.ExitStack):
    """Hears of a job's progress, unless its callback is fsspec's default, which does nothing."""

    def __init__(self, callback: Callback = DEFAULT_CALLBACK) -> None:
        super().__init__()
        self.listener = callback or DEFAULT_CALLBACK
        self.only_pair: Pair | None = None

    def begin(self) -> None:
        self.listener.relative_update(0)

    def count(self, files: int) -> None:
        pass

    def progress(self, files: int, size: int, done: int) -> None:
        pass

    def copied(self, source: str, target: str, size: int) -> None:
        pass


class BytesReporter(Reporter):
    """For the callback of one file."""

    _size: int | None = None
    _done = 0

    def progress(self, files: int, size: int, done: int) -> None:
        if files and size != self._size:
            self._size = size
            self.listener.set_size(size)
        if done > self._done:
            self.listener.relative_update(done - self._done)
            self._done = done

    def copied(self, source: str, target: str, size: int) -> None:
        self.progress(1, size, size)


class FilesReporter(Reporter):
    """For a callback that counts files, and has a branch that counts the bytes of each.

    The branch of a single file is told as the bytes move, and any other when its file is done.
    """

    _branch: BytesReporter | None = None
    _files = 0
    _copied = 0

    def progress(self, files: int, size: int, done: int) -> None:
        if self.only_pair and files == 1 and not self._copied:
            self.count(1)
            source, target = self.only_pair
            self._branch_for(source.path, target.path).progress(1, size, done)

    def copied(self, source: str, target: str, size: int) -> None:
        self._copied += 1
        self._branch_for(source, target).copied(source, target, size)
        self._branch = None
        self.close()
        self.listener.relative_update(1)

    def count(self, files: int) -> None:
        if files > self._files:
            self._files = files
            self.listener.set_size(files)

    def _branch_for(self, source: str, target: str) -> BytesReporter:
        if self._branch is None:
            self._branch = BytesReporter(self.enter_context(self.listener.branched(source, target)))
        return self._branch


async def run(
    job: _native.Job,
    sources: list[_native.Endpoint],
    targets: list[_native.Endpoint],
    reporter: Reporter,
) -> None:
    """Raises the job's first failure. However this ends, the job has ended too."""
    if not sources:
        return
    if reporter.listener is not DEFAULT_CALLBACK:
        job.report_progress()
        reporter.begin()

    def start(address: _native.Address) -> _native.Call[None]:
        return job.start(_process.current.client(), sources, targets, address)

    with _process.writing(), reporter, conversation_async(start) as (call, messages):
        try:
            while (message := await messages.get()) is not None:
                match message:
                    case "warning", text:
                        _logger.warning("%s", text, extra={"kind": "warning"})
                    case "progress", files, size, done:
                        reporter.progress(files, size, done)
                    case "copied", source, target, size, files:
                        reporter.count(files)
                        reporter.copied(source, target, size)
        except (Exception, asyncio.CancelledError):
            call.cancel()
            while await messages.get() is not None:
                pass
            raise
        unwrap(call.outcome())
