"""An object-store client that finishes its job when the store pushes back.

store = tidegate.open("s3://bucket/prefix")
store.put("a", b"...")
"""

from tidegate import _native
from tidegate._commit_log import AppendResult, CommitLog
from tidegate._errors import (
    AlreadyExistsError,
    BucketNotFoundError,
    ConflictError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    NotModifiedError,
    OutcomeUnknownError,
    PermissionDeniedError,
    PreconditionFailedError,
    ThrottledError,
    TimedOutError,
    UnavailableError,
    UnsupportedError,
)
from tidegate._gate import Gate
from tidegate._gateway import Gateway, gateway
from tidegate._metrics import CommitMetrics, HotSpot, LimitMetrics, Metrics, metrics
from tidegate._objects import ListPage, ObjectInfo
from tidegate._reader import Reader
from tidegate._register import register
from tidegate._store import Store
from tidegate._store import open as open
from tidegate._upload import MultipartUpload, UploadedPart, UploadInfo
from tidegate._writer import Writer

__version__ = _native.version

# Without `open`, so that `import *` leaves the built-in one alone.
__all__ = [
    "AlreadyExistsError",
    "AppendResult",
    "BucketNotFoundError",
    "CommitLog",
    "CommitMetrics",
    "ConflictError",
    "Error",
    "Gate",
    "Gateway",
    "HotSpot",
    "InvalidArgumentError",
    "LimitMetrics",
    "ListPage",
    "Metrics",
    "MultipartUpload",
    "NotFoundError",
    "NotModifiedError",
    "ObjectInfo",
    "OutcomeUnknownError",
    "PermissionDeniedError",
    "PreconditionFailedError",
    "Reader",
    "Store",
    "ThrottledError",
    "TimedOutError",
    "UnavailableError",
    "UnsupportedError",
    "UploadInfo",
    "UploadedPart",
    "Writer",
    "gateway",
    "metrics",
    "register",
]

# A traceback names an exception as its reader would import it.
for _kind in (Error, *Error.__subclasses__()):
    _kind.__module__ = __name__
