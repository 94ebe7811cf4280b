"""From the `storage_options` that people have for fsspec and s3fs to Tidegate's settings."""

from collections.abc import Mapping
from typing import Any

# Any filesystem may be given these. This one keeps no listings.
_CACHE_OPTIONS = ("use_listings_cache", "listings_expiry_time", "max_paths")
_S3FS_NAMES = {"key": "access_key_id", "secret": "secret_access_key", "region_name": "region"}


def as_settings(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    given = {**given.pop("client_kwargs", {}), **given}
    # pandas adds this by itself, for a second try after a PermissionError.
    if given.pop("anon", False):
        given["skip_signature"] = True
    return {_S3FS_NAMES.get(n, n): value for n, value in given.items() if n not in _CACHE_OPTIONS}
