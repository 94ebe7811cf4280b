"""An object that is written in numbered parts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from tidegate import _native
from tidegate._calls import Steps, awaitable, blocking, ended, written
from tidegate._errors import unwrap
from tidegate._objects import condition

if TYPE_CHECKING:
    from typing_extensions import Buffer

    from tidegate._store import Store


@dataclass(frozen=True, slots=True)
class UploadedPart:
    """The receipt for a part that the store holds."""

    number: int
    size: int
    tag: str
    """Opaque."""


@dataclass(frozen=True, slots=True)
class UploadInfo:
    """An upload that has been neither completed nor aborted."""

    key: str
    id: str
    """For `Store.resume_upload`. On S3, this one serves only to list the parts and to abort."""
    started: datetime


@dataclass(frozen=True)
class MultipartUpload:
    """An upload from `Store.begin_upload` or `Store.resume_upload`.

    It is thread-safe, and pickles, so that other processes can add parts. Dropping it changes
    nothing: the store keeps the parts until `complete` or `abort`.
    """

    _store: Store = field(compare=False)
    key: str
    id: str = field(repr=False)

    def _handle(self) -> _native.Upload:
        return unwrap(self._store._handle().resume_upload(self.key, self.id))

    def _put_part(
        self, number: int, data: Buffer, *, timeout: float | None = None
    ) -> Steps[UploadedPart]:
        """Stores a part, in place of any earlier one of its number. Numbers start at 1."""
        return UploadedPart(*(yield from ended(self._handle().put_part(number, data, timeout))))

    put_part = blocking(_put_part)
    put_part_async = awaitable(_put_part)

    def _list_parts(self, *, timeout: float | None = None) -> Steps[list[UploadedPart]]:
        """Gives the parts that the store holds, by rising number."""
        found = yield from ended(self._handle().list_parts(timeout))
        return [UploadedPart(*fields) for fields in found]

    list_parts = blocking(_list_parts)
    list_parts_async = awaitable(_list_parts)

    def _complete(
        self,
        parts: Iterable[UploadedPart],
        *,
        if_absent: bool = False,
        if_unchanged: str | None = None,
        timeout: float | None = None,
    ) -> Steps[str]:
        """Publishes `parts`, joined by rising number, and gives the revision.

        If the condition does not hold, the upload stays open.
        """
        when = condition(if_unchanged, if_absent=if_absent)
        fields = [astuple(part) for part in parts]
        return (yield from written(self._handle().complete(fields, when, timeout)))

    complete = blocking(_complete)
    complete_async = awaitable(_complete)

    def _abort(self, *, timeout: float | None = None) -> Steps[None]:
        """Removes the parts, and never an object. An upload that is gone is a success."""
        yield from ended(self._handle().abort(timeout))

    abort = blocking(_abort)
    abort_async = awaitable(_abort)
