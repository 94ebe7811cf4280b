import enum
from typing import Generic, TypeAlias, TypeVar

from typing_extensions import Buffer

_T_co = TypeVar("_T_co", covariant=True)

# code, message, http_status, provider_code, request_id, attempts, retry_after, maybe_applied,
# commit_id, read_version, winning_version, cause
ErrorFields: TypeAlias = tuple[
    str,
    str,
    int,
    str,
    str,
    int,
    float | None,
    bool,
    str,
    int | None,
    int | None,
    ErrorFields | None,
]
# key, size, modified, revision, content_type, metadata, content_headers, storage_class, has_tags
InfoFields: TypeAlias = tuple[str, int, float, str, str, dict[str, str], dict[str, str], str, bool]
# content_type, metadata, content_headers, tags, storage_class, acl
Properties: TypeAlias = tuple[str, dict[str, str], dict[str, str], dict[str, str], str, str]
# kind, message, error, delay, rate
EventFields: TypeAlias = tuple[str, str, ErrorFields | None, float, float | None]
# The fields of HotSpot, and of LimitMetrics, in their order.
_HotFields: TypeAlias = tuple[str, bool, float | None, int, int, int]
_LimitFields: TypeAlias = tuple[
    str, str, str, str, float | None, int, int, int, int, int, int, float, float
]
_LaterLimitFields: TypeAlias = tuple[
    str, int, int, float | None, float | None, float | None, int, int, int, bool
]
# The fields of CommitMetrics.
_CommitFields: TypeAlias = tuple[str, int, int, int, float]
# The value is None if there is an error.
Result: TypeAlias = tuple[_T_co, ErrorFields | None]
# offset, length
Span: TypeAlias = tuple[int, int | None]
# kind, revision
Condition: TypeAlias = tuple[When, str]
_Seconds: TypeAlias = float | None

version: str
remote_schemes: str

class When(enum.Enum):
    always = 0
    absent = 1
    unchanged = 2
    changed = 3

class Feature(enum.Enum):
    put_if_absent = 0
    put_if_unchanged = 1
    metadata = 2
    delete_if_unchanged = 3

class Address: ...

class Mailbox:
    def address(self, token: int, /) -> Address: ...
    def fileno(self) -> int: ...
    def wait(self, seconds: float, /) -> bool: ...
    # Each message has its address's token, and None if it says that a call has ended.
    def take(self) -> list[tuple[int, object]]: ...

class Call(Generic[_T_co]):
    def wait(self, seconds: float, /) -> bool: ...
    def notify(self, address: Address, /) -> None: ...
    def cancel(self) -> None: ...
    # Only after the call has ended.
    def outcome(self) -> Result[_T_co]: ...

class Client:
    # Its messages are EventFields.
    def __init__(self, events: Address, /) -> None: ...
    def open(self, url: str, settings: dict[str, str], /) -> Result[Store]: ...
    def open_commit_log(self, url: str, settings: dict[str, str], /) -> Result[CommitLog]: ...
    def open_gate(self, name: str, settings: dict[str, str], /) -> Result[Gate]: ...
    def metrics(
        self,
    ) -> tuple[
        list[tuple[_LimitFields, list[_HotFields], _LaterLimitFields]], str, list[_CommitFields]
    ]: ...

class Store:
    def url(self) -> str: ...
    def takes_metadata(self) -> bool: ...
    def get(
        self, key: str, span: Span, when: Condition, timeout: _Seconds, /
    ) -> Call[tuple[bytes, InfoFields]]: ...
    def get_ranges(
        self, key: str, spans: list[Span], when: Condition, merge_gap: int, timeout: _Seconds, /
    ) -> Call[list[bytes]]: ...
    def head(self, key: str, timeout: _Seconds, /) -> Call[InfoFields]: ...
    def get_tags(self, key: str, timeout: _Seconds, /) -> Call[dict[str, str]]: ...
    def list(
        self, prefix: str, delimiter: str, after: str, page: str, size: int, timeout: _Seconds, /
    ) -> Call[_PageFields]: ...
    def open_reader(
        self, key: str, span: Span, when: Condition, timeout: _Seconds, /
    ) -> Call[Reader]: ...
    def presign(self, key: str, put: bool, seconds: int, timeout: _Seconds, /) -> Call[str]: ...
    def supports(self, feature: Feature, timeout: _Seconds, /) -> Call[bool]: ...
    def credential_source(self, timeout: _Seconds, /) -> Call[str]: ...
    def put(
        self,
        key: str,
        data: Buffer,
        when: Condition,
        properties: Properties,
        timeout: _Seconds,
        /,
    ) -> Call[str]: ...
    def copy(
        self,
        source: str,
        key: str,
        when: Condition,
        storage_class: str,
        acl: str,
        timeout: _Seconds,
        /,
    ) -> Call[str]: ...
    def copy_from(
        self,
        source_store: Store,
        source: str,
        key: str,
        when: Condition,
        storage_class: str,
        acl: str,
        timeout: _Seconds,
        /,
    ) -> Call[str]: ...
    def delete(self, key: str, when: Condition, timeout: _Seconds, /) -> Call[None]: ...
    def delete_many(self, keys: _Keys, timeout: _Seconds, /) -> Call[_Deletions]: ...
    def open_writer(
        self,
        key: str,
        when: Condition,
        properties: Properties,
        size: int | None,
        timeout: _Seconds,
        /,
    ) -> Result[Writer]: ...
    def begin_upload(
        self, key: str, properties: Properties, timeout: _Seconds, /
    ) -> Call[Upload]: ...
    def resume_upload(self, key: str, id: str, /) -> Result[Upload]: ...
    def list_uploads(self, prefix: str, timeout: _Seconds, /) -> Call[_Uploads]: ...

_Keys: TypeAlias = list[str]
_Deletions: TypeAlias = list[tuple[str, ErrorFields | None]]
# key, id, started
_Uploads: TypeAlias = list[tuple[str, str, float]]
# number, size, tag
_PartFields: TypeAlias = tuple[int, int, str]
# objects, prefixes, next_page
_PageFields: TypeAlias = tuple[list[InfoFields], list[str], str]

class Reader:
    def info(self) -> InfoFields: ...
    def read(self, timeout: _Seconds, /) -> Call[bytes]: ...
    def read_at(self, span: Span, timeout: _Seconds, /) -> Call[bytes]: ...

class Writer:
    def write(self, data: Buffer, /) -> Call[None]: ...
    def finish(self) -> Call[str]: ...
    def abort(self) -> Call[None]: ...

class Upload:
    def id(self) -> str: ...
    def put_part(self, number: int, data: Buffer, timeout: _Seconds, /) -> Call[_PartFields]: ...
    def list_parts(self, timeout: _Seconds, /) -> Call[list[_PartFields]]: ...
    def complete(
        self, parts: list[_PartFields], when: Condition, timeout: _Seconds, /
    ) -> Call[str]: ...
    def abort(self, timeout: _Seconds, /) -> Call[None]: ...

class Verdict:
    def give(self, reason: str | None, /) -> None: ...

class CommitLog:
    def latest(self, timeout: _Seconds, /) -> Call[int]: ...
    def read(self, version: int, timeout: _Seconds, /) -> Call[bytes]: ...
    # The messages to `check` are (version, actions, Verdict).
    def append(
        self,
        actions: str,
        read_version: int | None,
        id: str,
        check: Address | None,
        timeout: _Seconds,
        /,
    ) -> Call[tuple[int, bool]]: ...

class Report:
    def ok(self) -> None: ...
    def throttled(self, message: str, retry_after: _Seconds, /) -> None: ...
    def temporary(self, message: str, /) -> None: ...
    def permanent(self, message: str, /) -> None: ...

class Gate:
    # The messages to `attempts` are (number, timeout, Report).
    def start(self, attempts: Address, timeout: _Seconds, /) -> Call[None]: ...

class Verb(enum.Enum):
    copy = 0
    move = 1
    remove = 2

# The bucket, or None for the disk; its path in fsspec; the key that the user gave; a name inside
# that key which a listing or a pattern gave; the size, if it is known to be a file.
Endpoint: TypeAlias = tuple[Store | None, str, str, str | None, int | None]

class Job:
    # The switches are those of src/transfer/options.h.
    def __init__(
        self, verb: Verb, recursive: bool, passes_over_folders: bool, passes_over_missing: bool, /
    ) -> None: ...
    # Local files then have these settings, and keep a content type and metadata.
    def open_disk_as_store(self, settings: dict[str, str], /) -> None: ...
    def write_with(self, when: Condition, properties: Properties, /) -> None: ...
    def report_progress(self) -> None: ...
    # Its messages are ("warning", text), and after `report_progress` also
    # ("progress", files found, bytes found, bytes done) and
    # ("copied", source, destination, size, files found). Its error is the first failure.
    def start(
        self,
        client: Client,
        sources: list[Endpoint],
        destinations: list[Endpoint],
        address: Address,
        /,
    ) -> Call[None]: ...
