"""The exceptions. Each is an Error, and also the built-in exception that means the same."""

from __future__ import annotations

import errno
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from tidegate._native import ErrorFields, Result

T = TypeVar("T")


class Error(OSError):
    """A call has failed, after all the retries that were worth making. No field holds a secret."""

    code: str = "failed"
    """Why, such as "not_found". Later releases may add codes."""
    http_status: int = 0
    """Of the last reply, as are `provider_code` and `request_id`. 0 if there was none."""
    provider_code: str = ""
    request_id: str = ""
    attempts: int = 0
    retry_after: float | None = None
    """The delay that the store last asked for, in seconds."""
    maybe_applied: bool = False
    """A write or delete may have taken effect, or may still do so."""
    cause: Error | None = None
    """The error behind this one, such as the last throttle before a timeout."""
    commit_id: str = ""
    """With `read_version`, it resumes an append whose outcome is unknown."""
    read_version: int | None = None
    winning_version: int | None = None
    """The commit that caused a conflict."""

    _errno: int | None = None

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        if self._errno is not None:
            self.errno = self._errno


class InvalidArgumentError(Error, ValueError):
    """A bad URL, setting, key or option."""

    code = "invalid_argument"


class NotFoundError(Error, FileNotFoundError):
    """The object does not exist."""

    code = "not_found"
    _errno = errno.ENOENT


class BucketNotFoundError(Error, FileNotFoundError):
    """The bucket itself does not exist."""

    code = "bucket_not_found"
    _errno = errno.ENOENT


class AlreadyExistsError(Error, FileExistsError):
    """`if_absent` did not hold."""

    code = "already_exists"
    _errno = errno.EEXIST


class PreconditionFailedError(Error):
    """`if_unchanged` did not hold, or a reader's object was replaced."""

    code = "precondition_failed"


class NotModifiedError(Error):
    """`if_changed` did not hold."""

    code = "not_modified"


class PermissionDeniedError(Error, PermissionError):
    """The credentials do not allow this. With the code "unauthenticated", none were accepted."""

    code = "permission_denied"
    _errno = errno.EACCES


class UnsupportedError(Error, NotImplementedError):
    """The store cannot do this, or would ignore the condition."""

    code = "unsupported"


class ThrottledError(Error):
    """The store kept asking to slow down, and no more retries were allowed."""

    code = "throttled"


class UnavailableError(Error, ConnectionError):
    """Temporary errors outlasted the retries. With the code "unreachable", no reply came."""

    code = "unavailable"


class TimedOutError(Error, TimeoutError):
    """`timeout` or `client_retry_timeout` ran out."""

    code = "timeout"
    _errno = errno.ETIMEDOUT


class OutcomeUnknownError(Error):
    """A write may have landed, and reading back could not tell."""

    code = "outcome_unknown"
    maybe_applied = True


class ConflictError(Error):
    """Another writer's commit rules this one out."""

    code = "conflict"


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()} | {
    "unauthenticated": PermissionDeniedError,
    "unreachable": UnavailableError,
}


def make_error(fields: ErrorFields) -> Error:
    error = _BY_CODE.get(fields[0], Error)(fields[1])
    (
        error.code,
        _,
        error.http_status,
        error.provider_code,
        error.request_id,
        error.attempts,
        error.retry_after,
        error.maybe_applied,
        error.commit_id,
        error.read_version,
        error.winning_version,
        cause,
    ) = fields
    if cause is not None:
        error.__cause__ = error.cause = make_error(cause)
    return error


def error_from_json(fields: Mapping[str, Any]) -> Error:
    """From the `error` of one of the command's JSON lines."""
    error = _BY_CODE.get(fields["code"], Error)(fields["message"])
    vars(error).update({name: fields[name] for name in fields.keys() - {"message", "cause"}})
    if "cause" in fields:
        error.__cause__ = error.cause = error_from_json(fields["cause"])
    return error


def unwrap(result: Result[T]) -> T:
    value, error = result
    if error is not None:
        raise make_error(error)
    return value
