"""From the keywords of s3fs's constructor to Tidegate's settings.

Each is honoured or refused by name. No error repeats a value, which may be a secret.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from tidegate._errors import InvalidArgumentError
from tidegate._fsspec.options import flattened, set_once, write_options

_S3FS_SETTINGS = {
    "key": "access_key_id",
    "secret": "secret_access_key",
    "region_name": "region",
    "anon": "skip_signature",
}
# The keys of `config_kwargs` whose values need no change.
_BOTOCORE_SETTINGS = {
    "connect_timeout": "connect_timeout",
    "max_pool_connections": "max_concurrency",
    "read_timeout": "stall_timeout",
    "region_name": "region",
    "use_dualstack_endpoint": "aws_use_dualstack_endpoint",
    "use_fips_endpoint": "aws_use_fips_endpoint",
    "user_agent": "user_agent",
}
# The keys of `s3_additional_kwargs` that are settings here, and not options of a write.
_REQUEST_SETTINGS = {
    "RequestPayer": "aws_request_payer",
    "ServerSideEncryption": "aws_server_side_encryption",
    "SSEKMSKeyId": "aws_sse_kms_key_id",
}


def split_storage_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings, and the options of every write. The library refuses an unknown setting."""
    settings: dict[str, Any] = {}
    writes: dict[str, Any] = {}
    use_ssl = True
    for name, value in flattened(options, "client_kwargs"):
        if name == "use_ssl":
            if not isinstance(value, bool):
                raise TypeError(f"use_ssl must be a bool, not {type(value).__name__}")
            use_ssl = value
        elif name == "config_kwargs":
            for setting, own in _from_config(value):
                set_once(settings, setting, own)
        elif name == "s3_additional_kwargs":
            for key, own in _entries(name, value):
                if key in _REQUEST_SETTINGS:
                    set_once(settings, _REQUEST_SETTINGS[key], own)
                else:
                    writes[key] = own
        elif (name, value) != ("anon", False):
            set_once(settings, _S3FS_SETTINGS.get(name, name), value)
    if not use_ssl:
        _allow_plain_http(settings)
    return settings, write_options("s3_additional_kwargs", writes)


def _allow_plain_http(settings: dict[str, Any]) -> None:
    """As in botocore, an endpoint's own scheme decides. A cloud's own hosts keep TLS."""
    set_once(settings, "allow_http", True)
    for name in ("endpoint", "endpoint_url"):
        if isinstance(settings.get(name), str) and "://" not in settings[name]:
            settings[name] = f"http://{settings[name]}"


def _from_config(config: object) -> Iterator[tuple[str, Any]]:
    for name, value in _entries("config_kwargs", config):
        if name in _BOTOCORE_SETTINGS:
            yield _BOTOCORE_SETTINGS[name], value
        elif name == "retries":
            yield from _from_retries(value)
        elif name == "s3":
            yield from _from_s3(value)
        elif name == "proxies":
            proxies = {url for _, url in _entries(name, value)}
            if len(proxies) > 1:
                raise _refusal("proxies that differ by scheme")
            yield "proxy_url", proxies.pop() if proxies else ""
        elif name == "signature_version" and type(value).__name__ == "UNSIGNED":
            yield "skip_signature", True
        elif (name, value) not in (("signature_version", "s3v4"), ("signature_version", "v4")):
            raise _refusal(name)


def _from_retries(retries: object) -> Iterator[tuple[str, Any]]:
    given = dict(_entries("retries", retries))
    # Every mode of botocore's asks for less than Tidegate's own retries and pacing do.
    given.pop("mode", None)
    most = given.pop("max_attempts", None)
    if "total_max_attempts" in given:
        most = given.pop("total_max_attempts") - 1
    if given:
        raise _refusal(f"retries.{next(iter(given))}")
    if most is not None:
        yield "client_max_retries", most


def _from_s3(s3: object) -> Iterator[tuple[str, Any]]:
    for name, value in _entries("s3", s3):
        if name != "addressing_style" or value not in ("auto", "path", "virtual"):
            raise _refusal(f"s3.{name}")
        if value != "auto":
            yield "aws_virtual_hosted_style_request", value == "virtual"


def _entries(name: str, group: object) -> Iterator[tuple[str, Any]]:
    if not isinstance(group, Mapping):
        raise TypeError(f"{name} must be a dict, not {type(group).__name__}")
    return ((key, value) for key, value in group.items() if value is not None)


def _refusal(name: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"config_kwargs: cannot honour {name}")
