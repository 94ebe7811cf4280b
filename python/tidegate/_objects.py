"""What a store says of its objects, and how a call picks them."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tidegate import _native
from tidegate._errors import InvalidArgumentError, PreconditionFailedError


@dataclass(frozen=True, slots=True)
class ObjectInfo:
    """A listing leaves `content_type`, `metadata`, `content_headers` and `has_tags` unset."""

    key: str
    """Relative to the store's URL."""
    size: int
    modified: datetime
    revision: str
    """Opaque; differs when the content differs. For `if_unchanged` and `if_changed`."""
    content_type: str
    metadata: dict[str, str]
    content_headers: dict[str, str] = field(default_factory=dict, kw_only=True)
    """Such as "cache-control" and "content-encoding", by their names in lower case."""
    storage_class: str = field(default="", kw_only=True)
    """In the provider's own word. Empty for its default class."""
    has_tags: bool = field(default=False, kw_only=True)
    """`Store.get_tags` gives them."""


@dataclass(frozen=True, slots=True)
class ListPage:
    objects: list[ObjectInfo]
    prefixes: list[str]
    """With a delimiter: the "folders", each ending in it."""
    next_page: str
    """Empty on the last page only."""


def make_info(fields: _native.InfoFields) -> ObjectInfo:
    key, size, modified, revision, content_type, metadata, headers, kind, has_tags = fields
    time = datetime.fromtimestamp(modified, UTC)
    return ObjectInfo(
        key,
        size,
        time,
        revision,
        content_type,
        metadata,
        content_headers=headers,
        storage_class=kind,
        has_tags=has_tags,
    )


def check_same_revision(opened: ObjectInfo, found: ObjectInfo) -> None:
    """Where a store gives no revision, the size and the time are the best there is."""
    same = (opened.revision, opened.size) == (found.revision, found.size)
    if not same or (not opened.revision and opened.modified != found.modified):
        raise PreconditionFailedError(
            f"read {opened.key}: the object was replaced while it was being read"
        )


def count(name: str, number: int) -> int:
    if operator.index(number) < 0:
        raise InvalidArgumentError(f"{name} must be 0 or more, not {number}")
    return number


def span(offset: int, length: int | None) -> _native.Span:
    return operator.index(offset), None if length is None else count("length", length)


ALWAYS = (_native.When.always, "")


def condition(
    if_unchanged: str | None, *, if_absent: bool = False, if_changed: str | None = None
) -> _native.Condition:
    if if_unchanged is not None:
        if if_absent or if_changed is not None:
            other = "if_absent" if if_absent else "if_changed"
            raise InvalidArgumentError(f"give if_unchanged or {other}, not both")
        return _native.When.unchanged, if_unchanged
    if if_changed is not None:
        return _native.When.changed, if_changed
    return (_native.When.absent, "") if if_absent else ALWAYS
