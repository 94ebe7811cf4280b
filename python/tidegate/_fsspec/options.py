"""From the arguments that people have for the verbs of fsspec and s3fs to Tidegate's.

Each is honoured or refused by name. None stands for an argument that is not given.
"""

import email.utils
import urllib.parse
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from tidegate._errors import InvalidArgumentError

# They tune another filesystem's caches and requests, and cannot change a result.
_HINTS = frozenset(
    {
        "batch_size",
        "block_size",
        "cache_options",
        "cache_type",
        "chunksize",
        "default_cache",  # From Dask.
        "fill_cache",
        "max_concurrency",
        "max_gap",
        "refresh",  # The verbs that could answer from a listing look for this themselves.
        "size",
    }
)
# Switches of s3fs that ask for nothing while they are off.
_OFF_BY_DEFAULT = frozenset({"acl", "requester_pays", "version_aware", "versions"})

_READ_OPTIONS = ("if_unchanged", "timeout")
_WRITE_OPTIONS = (
    "if_absent",
    "if_unchanged",
    "content_type",
    "metadata",
    "content_headers",
    "tags",
    "storage_class",
    "acl",
    "timeout",
)
_S3FS_OPTIONS = {
    "ACL": "acl",
    "ContentType": "content_type",
    "IfMatch": "if_unchanged",
    "Metadata": "metadata",
    "StorageClass": "storage_class",
}
_S3FS_HEADERS = {
    "CacheControl": "cache-control",
    "ContentDisposition": "content-disposition",
    "ContentEncoding": "content-encoding",
    "ContentLanguage": "content-language",
    "Expires": "expires",
    "WebsiteRedirectLocation": "x-amz-website-redirect-location",
}


def write_options(verb: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for `Store.put` or `Store.open_writer`; only those that `given` sets.

    It takes their own names, those of s3fs, and the `mode` of fsspec's `pipe` and `put`.
    """
    options: dict[str, Any] = {}
    headers: dict[str, Any] = {}
    for name, value in _meant(given):
        if name == "mode":
            check_choice("mode", value, "create", "overwrite")
            if value == "create":
                set_once(options, "if_absent", True)
        elif name == "IfNoneMatch" and value == "*":
            set_once(options, "if_absent", True)
        elif name == "Tagging":
            set_once(options, "tags", _parse_tags(value))
        elif name in _S3FS_HEADERS:
            set_once(headers, _S3FS_HEADERS[name], _as_header(value))
        elif name == "content_headers":
            for header, text in dict(value).items():
                set_once(headers, str(header).lower(), text)
        elif (own := _S3FS_OPTIONS.get(name, name)) not in _WRITE_OPTIONS:
            raise _refusal(verb, name, _WRITE_OPTIONS)
        elif (own, value) != ("content_type", ""):
            set_once(options, own, value)
    return options | {"content_headers": headers} if headers else options


def with_defaults(defaults: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Both come from `write_options`. What a call gives wins, header by header."""
    headers = defaults.get("content_headers", {}) | options.get("content_headers", {})
    return {**defaults, **options} | ({"content_headers": headers} if headers else {})


def without_description(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults for a write that starts from an object, whose own description must stay."""
    described = ("content_type", "content_headers", "metadata", "tags")
    return {name: value for name, value in defaults.items() if name not in described}


def read_options(verb: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for `Store.get` or `Store.open_reader`."""
    return _only(verb, given, _READ_OPTIONS)


def timeout_of(verb: str, given: Mapping[str, Any]) -> float | None:
    """For a verb that has no other option. As in fsspec, 0 is no limit."""
    return _only(verb, given, ("timeout",)).get("timeout") or None


def check_choice(name: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise InvalidArgumentError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def _only(verb: str, given: Mapping[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in _meant(given):
        if (own := _S3FS_OPTIONS.get(name, name)) not in known:
            raise _refusal(verb, name, known)
        set_once(options, own, value)
    return options


def flattened(given: Mapping[str, Any], group: str) -> Iterator[tuple[str, Any]]:
    for name, value in given.items():
        if name == group and isinstance(value, Mapping):
            yield from flattened(value, group)
        elif value is not None:
            yield name, value


def _meant(given: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in flattened(given, "s3_additional_kwargs"):
        if name not in _HINTS and (value or name not in _OFF_BY_DEFAULT):
            yield name, value


def set_once(options: dict[str, Any], name: str, value: object) -> None:
    if options.setdefault(name, value) != value:
        raise InvalidArgumentError(f"{name} is given under two names, with different values")


def _refusal(verb: str, name: str, known: tuple[str, ...]) -> InvalidArgumentError:
    """Without the value, which may be an encryption key."""
    return InvalidArgumentError(
        f"{verb}: cannot honour the argument {name}; the options are {', '.join(known)}"
    )


def _as_header(value: object) -> object:
    if not isinstance(value, datetime):
        return value
    # As in boto3, a time with no zone is in UTC.
    time = value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    return email.utils.format_datetime(time, usegmt=True)


def _parse_tags(text: object) -> dict[str, str]:
    if not isinstance(text, str):
        raise TypeError(f"Tagging must be a str such as 'a=1&b=2', not {type(text).__name__}")
    pairs = urllib.parse.parse_qsl(text, keep_blank_values=True, errors="strict")
    if len(dict(pairs)) < len(pairs):
        raise InvalidArgumentError("Tagging gives a tag twice")
    return dict(pairs)
