"""From a path such as "s3/bucket/dir/a" to a store and a key."""

from __future__ import annotations

import re
from typing import NamedTuple

from tidegate import _native
from tidegate._errors import InvalidArgumentError
from tidegate._store import Store

REMOTE_SCHEMES = tuple(sorted(_native.remote_schemes.split()))

# What names the store, after the scheme.
_BUCKET = re.compile(r"[^/]+")
_ROOTS = {
    "hf": re.compile(
        r"((datasets|models|spaces)/)?+[^/]+/[^/@]+(@refs/(pr|convert)/[^/]+|@[^/]*)?"
    ),
}
# The query of a SAS or of a presigned URL. A `sig` or `signature` alone could be an ordinary key's.
_SIGNED = re.compile(
    r"""\?(.*&)?( (x-(amz|goog|oss|tos|cos)-|q-)(signature|security-token) | (?-i:Signature)
                | security-token | access_token )=[^&]
      | \?(.*&)?sig(nature)?=[^&]{16}
      | \?(?=(.*&)?(s[vepr]|expires)=)(.*&)?sig(nature)?=[^&]
      | ^(az|abfss?|wasbs?)/[^?]*\?(.*&)?sig=[^&]""",
    re.IGNORECASE | re.VERBOSE,
)


class Place(NamedTuple):
    store: Store
    root: str
    """The path of the store itself."""
    key: str

    @property
    def folder(self) -> str:
        """The prefix of the keys below this one."""
        return f"{self.key}/" if self.key else ""

    @property
    def is_local(self) -> bool:
        return self.store.url == "/"

    def path_of(self, key: str) -> str:
        return f"{self.root}/{key}" if key else self.root


def refuse_signed(path: str) -> None:
    """Taking such a query for a part of the key would store the secret in an object's name."""
    if "?" in path and not path.startswith("file/") and _SIGNED.search(path):
        raise InvalidArgumentError(
            "a path cannot hold a SAS, a signature or a token; leave out the query, and give "
            "credentials as storage options, such as sas_token"
        )


def split(path: str) -> tuple[str, str]:
    """Gives the URL of the store, and the key."""
    scheme, _, rest = path.partition("/")
    if scheme == "file":
        return "file:///", rest
    refuse_signed(path)
    root = _ROOTS.get(scheme, _BUCKET).match(rest)
    if root is None or scheme.lower() not in (*REMOTE_SCHEMES, "memory"):
        raise InvalidArgumentError(
            "the path must start with a store's scheme and bucket, as in tidegate://s3/bucket/key"
        )
    return f"{scheme}://{root[0]}", rest[root.end() + 1 :]
