"""Waiting for the library's calls, on a thread or in asyncio.

Each verb is written once, as a generator that yields the calls that it needs to have ended.
`blocking` and `awaitable` make its two methods.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import itertools
import weakref
from collections.abc import Callable, Coroutine, Generator, Iterator
from typing import Any, ParamSpec, TypeAlias, TypeVar

from tidegate import _native, _process
from tidegate._arguments import check_types
from tidegate._errors import unwrap

P = ParamSpec("P")
T = TypeVar("T")
Steps: TypeAlias = "Generator[_native.Call[object], None, T]"

# Python runs signal handlers only between the waits.
_WAIT_SECONDS = 0.1


def ended(call: _native.Call[T]) -> Steps[T]:
    """For `yield from`: gives the call's value, or raises its error."""
    yield call
    return unwrap(call.outcome())


def written(call: _native.Call[T]) -> Steps[T]:
    """As `ended`, for a call that may replace or delete an object."""
    with _process.writing():
        return (yield from ended(call))


def run(steps: Steps[T]) -> T:
    call = None
    try:
        while True:
            call = next(steps)
            while not call.wait(_WAIT_SECONDS):
                pass
    except StopIteration as end:
        value: T = end.value
        return value
    except BaseException:
        _break_off(call, steps)
        raise


async def run_async(steps: Steps[T]) -> T:
    call = None
    try:
        while True:
            call = next(steps)
            await _Dispatcher.of_running_loop().when_ended(call)
    except StopIteration as end:
        value: T = end.value
        return value
    except BaseException:
        _break_off(call, steps)
        raise


def _break_off(call: _native.Call[object] | None, steps: Steps[T]) -> None:
    _cancel(call)
    steps.close()


def _cancel(call: _native.Call[object] | None) -> None:
    # A forked child has nothing to cancel.
    with contextlib.suppress(RuntimeError):
        if call is not None:
            call.cancel()


def _name_after(method: Callable[..., object], verb: Callable[..., object], suffix: str) -> None:
    functools.update_wrapper(method, verb)
    method.__name__ = verb.__name__.removeprefix("_") + suffix
    method.__qualname__ = verb.__qualname__.removesuffix(verb.__name__) + method.__name__
    signature = inspect.signature(verb)
    result = signature.return_annotation.removeprefix("Steps[").removesuffix("]")
    method.__dict__["__signature__"] = signature.replace(return_annotation=result)


def blocking(verb: Callable[P, Steps[T]]) -> Callable[P, T]:
    def method(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return run(verb(*args, **kwargs))
        except TypeError:
            check_types(verb, args, kwargs)
            raise

    _name_after(method, verb, "")
    return method


def awaitable(verb: Callable[P, Steps[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    async def method(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await run_async(verb(*args, **kwargs))
        except TypeError:
            check_types(verb, args, kwargs)
            raise

    _name_after(method, verb, "_async")
    return method


@contextlib.contextmanager
def conversation(
    start: Callable[[_native.Address], _native.Call[T]],
) -> Iterator[tuple[_native.Call[T], Iterator[Any]]]:
    """Starts a call that needs its caller's help. Gives it, and its questions until it ends."""
    mailbox = _native.Mailbox()

    def questions() -> Iterator[Any]:
        while True:
            mailbox.wait(_WAIT_SECONDS)
            for _, question in mailbox.take():
                if question is None:
                    return
                yield question

    call = start(mailbox.address(0))
    try:
        call.notify(mailbox.address(0))
        yield call, questions()
    finally:
        _cancel(call)
        # Its sender waits for a question until it is answered or dropped, and a traceback would
        # keep the mailbox.
        mailbox = _native.Mailbox()


@contextlib.contextmanager
def conversation_async(
    start: Callable[[_native.Address], _native.Call[T]],
) -> Iterator[tuple[_native.Call[T], asyncio.Queue[Any]]]:
    """As `conversation`. None in the queue says that the call has ended."""
    dispatcher = _Dispatcher.of_running_loop()
    questions: asyncio.Queue[Any] = asyncio.Queue()
    token, address = dispatcher.listen(questions.put_nowait)
    call = None
    try:
        call = start(address)
        call.notify(address)
        yield call, questions
    finally:
        _cancel(call)
        dispatcher.forget(token)
        while not questions.empty():
            questions.get_nowait()


class _Dispatcher:
    """Hands out the messages for one event loop, which wakes once for all that have piled up."""

    def __init__(self) -> None:
        self._process = _process.current
        self._mailbox = _native.Mailbox()
        self._listeners: dict[int, Callable[[object], None]] = {}
        self._tokens = itertools.count()

    @staticmethod
    def of_running_loop() -> _Dispatcher:
        loop = asyncio.get_running_loop()
        # The loop alone keeps its dispatcher, through the reader.
        known = _dispatchers.get(loop)
        dispatcher = None if known is None else known()
        if dispatcher is None or dispatcher._process is not _process.current:
            dispatcher = _Dispatcher()
            loop.add_reader(dispatcher._mailbox.fileno(), dispatcher._deliver)
            _dispatchers[loop] = weakref.ref(dispatcher)
        return dispatcher

    def listen(self, listener: Callable[[object], None]) -> tuple[int, _native.Address]:
        token = next(self._tokens)
        self._listeners[token] = listener
        return token, self._mailbox.address(token)

    def forget(self, token: int) -> None:
        self._listeners.pop(token, None)

    async def when_ended(self, call: _native.Call[object]) -> None:
        done = asyncio.get_running_loop().create_future()
        token, address = self.listen(lambda _: None if done.done() else done.set_result(None))
        try:
            call.notify(address)
            await done
        finally:
            self.forget(token)

    def _deliver(self) -> None:
        for token, message in self._mailbox.take():
            if listener := self._listeners.get(token):
                listener(message)


_dispatchers: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, weakref.ref[_Dispatcher]] = (
    weakref.WeakKeyDictionary()
)
