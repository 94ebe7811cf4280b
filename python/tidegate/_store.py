"""The verbs of a store."""

from __future__ import annotations

import builtins
import os
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from tidegate import _native
from tidegate._arguments import check_texts, naming_wrong_types
from tidegate._calls import Steps, awaitable, blocking, ended, written
from tidegate._errors import Error, InvalidArgumentError, UnsupportedError, make_error, unwrap
from tidegate._objects import ListPage, ObjectInfo, condition, count, make_info, span
from tidegate._process import Opened, Setting, absolute_url, settings_as_text, url_as_text
from tidegate._reader import BLOCK, Reader
from tidegate._upload import MultipartUpload, UploadInfo
from tidegate._writer import Writer

if TYPE_CHECKING:
    from typing_extensions import Buffer


def open(
    url: str | os.PathLike[str],
    storage_options: Mapping[str, Setting] | None = None,
    **settings: Setting,
) -> Store:
    """Opens "s3://bucket/prefix", "memory://name", a folder or any other URL of a store.

    It checks the URL, the settings and the credentials files, and sends nothing.
    """
    text = settings_as_text(storage_options, settings)
    return Store(Opened(_native.Client.open, url_as_text(url), text))


class Store:
    """The objects under one URL, from `tidegate.open`. A key is literal, and relative to the URL.

    It is thread-safe, works in a forked child, and pickles as its URL and settings. A `timeout`
    is in seconds, and covers a call's queueing and all its retries.
    """

    def __init__(self, handle: Opened[_native.Store]) -> None:
        if not isinstance(handle, Opened):
            raise TypeError("a Store comes from tidegate.open(url)")
        normal_form = handle().url()
        handle.name = absolute_url(handle.name, normal_form)
        self._handle = handle
        self._url = absolute_url(normal_form, normal_form)

    @property
    def url(self) -> str:
        """The URL that was opened, in its normal form."""
        return self._url

    def __repr__(self) -> str:
        return f"<tidegate.Store {self._url!r}>"

    def __reduce__(self) -> tuple[object, ...]:
        return open, (self._handle.name, self._handle.settings)

    def _get(
        self,
        key: str,
        *,
        offset: int = 0,
        length: int | None = None,
        if_unchanged: str | None = None,
        if_changed: str | None = None,
        timeout: float | None = None,
    ) -> Steps[bytes]:
        """Reads an object, or a range that is clipped to it. A negative offset is from the end."""
        when = condition(if_unchanged, if_changed=if_changed)
        data, _ = yield from ended(self._handle().get(key, span(offset, length), when, timeout))
        return data

    get = blocking(_get)
    get_async = awaitable(_get)

    def _get_with_info(
        self,
        key: str,
        *,
        offset: int = 0,
        length: int | None = None,
        if_unchanged: str | None = None,
        if_changed: str | None = None,
        timeout: float | None = None,
    ) -> Steps[tuple[bytes, ObjectInfo]]:
        """As `get`, with the info of the revision that was read."""
        when = condition(if_unchanged, if_changed=if_changed)
        data, info = yield from ended(self._handle().get(key, span(offset, length), when, timeout))
        return data, make_info(info)

    get_with_info = blocking(_get_with_info)
    get_with_info_async = awaitable(_get_with_info)

    def _get_ranges(
        self,
        key: str,
        ranges: Iterable[tuple[int, int | None]],
        *,
        if_unchanged: str | None = None,
        merge_gap: int = 1 << 20,
        timeout: float | None = None,
    ) -> Steps[builtins.list[bytes]]:
        """Reads each (offset, length) of one revision. Those within `merge_gap` share a request."""
        spans = [span(offset, length) for offset, length in ranges]
        gap = count("merge_gap", merge_gap)
        call = self._handle().get_ranges(key, spans, condition(if_unchanged), gap, timeout)
        return (yield from ended(call))

    get_ranges = blocking(_get_ranges)
    get_ranges_async = awaitable(_get_ranges)

    def _head(self, key: str, *, timeout: float | None = None) -> Steps[ObjectInfo]:
        """Gives an object's size, time, revision, type, metadata, headers and storage class."""
        return make_info((yield from ended(self._handle().head(key, timeout))))

    head = blocking(_head)
    head_async = awaitable(_head)

    def _get_tags(self, key: str, *, timeout: float | None = None) -> Steps[dict[str, str]]:
        """Gives an object's tags. Empty, with no request, on a store that has no tags."""
        return (yield from ended(self._handle().get_tags(key, timeout)))

    get_tags = blocking(_get_tags)
    get_tags_async = awaitable(_get_tags)

    def _write_fields(
        self,
        if_absent: bool = False,
        if_unchanged: str | None = None,
        content_type: str = "",
        metadata: Mapping[str, str] | None = None,
        content_headers: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        storage_class: str = "",
        acl: str = "",
    ) -> tuple[_native.Condition, _native.Properties]:
        """The arguments of any write, as the binding takes them."""
        when = condition(if_unchanged, if_absent=if_absent)
        # The library refuses the others itself, but takes a type for a hint.
        if content_type and not self._handle().takes_metadata():
            raise UnsupportedError(f"{self._url} cannot keep a content_type")
        headers = dict(content_headers or {})
        labels = dict(tags or {})
        return when, (content_type, dict(metadata or {}), headers, labels, storage_class, acl)

    def _put(
        self,
        key: str,
        data: Buffer,
        *,
        if_absent: bool = False,
        if_unchanged: str | None = None,
        content_type: str = "",
        metadata: Mapping[str, str] | None = None,
        content_headers: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        storage_class: str = "",
        acl: str = "",
        timeout: float | None = None,
    ) -> Steps[str]:
        """Writes the whole object or nothing, and gives its revision."""
        when, properties = self._write_fields(
            if_absent,
            if_unchanged,
            content_type,
            metadata,
            content_headers,
            tags,
            storage_class,
            acl,
        )
        return (yield from written(self._handle().put(key, data, when, properties, timeout)))

    put = blocking(_put)
    put_async = awaitable(_put)

    def _copy(
        self,
        source: str,
        destination: str,
        *,
        source_store: Store | None = None,
        if_absent: bool = False,
        if_unchanged: str | None = None,
        storage_class: str = "",
        acl: str = "",
        timeout: float | None = None,
    ) -> Steps[str]:
        """Copies inside the store, and gives the revision. A condition is on the destination.

        The copy has the source's type, metadata, headers and tags, but not its class or ACL.
        With `source_store`, `source` is a key of that store. The bytes then pass through this
        process, unless both are buckets of one endpoint and it agrees to copy between them.
        """
        when = condition(if_unchanged, if_absent=if_absent)
        arguments = source, destination, when, storage_class, acl, timeout
        if source_store is None:
            return (yield from written(self._handle().copy(*arguments)))
        if not isinstance(source_store, Store):
            raise TypeError("source_store must be a Store, from tidegate.open(url)")
        return (yield from written(self._handle().copy_from(source_store._handle(), *arguments)))

    copy = blocking(_copy)
    copy_async = awaitable(_copy)

    def _delete(
        self, key: str, *, if_unchanged: str | None = None, timeout: float | None = None
    ) -> Steps[None]:
        """Deletes an object. A missing one is a success, whatever the condition."""
        yield from written(self._handle().delete(key, condition(if_unchanged), timeout))

    delete = blocking(_delete)
    delete_async = awaitable(_delete)

    def _delete_many(
        self, keys: Iterable[str], *, return_errors: bool = False, timeout: float | None = None
    ) -> Steps[dict[str, Error]]:
        """Tries all keys, then raises the first error. Or gives the error of each that failed."""
        if isinstance(keys, str):
            raise InvalidArgumentError("delete_many takes a list of keys; for one key, use delete")
        names = [*keys]
        check_texts("keys", names)
        results = yield from written(self._handle().delete_many(names, timeout))
        errors = {key: make_error(error) for key, error in results if error is not None}
        if errors and not return_errors:
            first = next(iter(errors.values()))
            first.add_note(f"{len(errors)} of {len(results)} keys failed")
            raise first
        return errors

    delete_many = blocking(_delete_many)
    delete_many_async = awaitable(_delete_many)

    def _list_page(
        self,
        prefix: str = "",
        *,
        delimiter: str = "",
        start_after: str = "",
        page: str = "",
        page_size: int = 1000,
        timeout: float | None = None,
    ) -> Steps[ListPage]:
        """Lists one page. The delimiter "/" lists one level. `page` is the last `next_page`."""
        size = count("page_size", page_size)
        call = self._handle().list(prefix, delimiter, start_after, page, size, timeout)
        objects, prefixes, next_page = yield from ended(call)
        return ListPage([make_info(fields) for fields in objects], prefixes, next_page)

    list_page = blocking(_list_page)
    list_page_async = awaitable(_list_page)

    def list(
        self, prefix: str = "", *, start_after: str = "", timeout: float | None = None
    ) -> Iterator[ObjectInfo]:
        """Yields every object whose key starts with `prefix`. The timeout is for each page."""
        token = ""
        while True:
            page = self.list_page(prefix, start_after=start_after, page=token, timeout=timeout)
            yield from page.objects
            if not (token := page.next_page):
                return

    async def list_async(
        self, prefix: str = "", *, start_after: str = "", timeout: float | None = None
    ) -> AsyncIterator[ObjectInfo]:
        """As `list`, for `async for`."""
        token = ""
        while True:
            page = await self.list_page_async(
                prefix, start_after=start_after, page=token, timeout=timeout
            )
            for info in page.objects:
                yield info
            if not (token := page.next_page):
                return

    def _open_reader(
        self, key: str, *, if_unchanged: str | None = None, timeout: float | None = None
    ) -> Steps[Reader]:
        """Opens the object's current revision as a binary file. The timeout is for each fetch."""
        call = self._handle().get(key, (0, BLOCK), condition(if_unchanged), timeout)
        start, info = yield from ended(call)
        return Reader(self._handle, key, make_info(info), start, timeout)

    open_reader = blocking(_open_reader)
    open_reader_async = awaitable(_open_reader)

    @naming_wrong_types
    def open_writer(
        self,
        key: str,
        *,
        if_absent: bool = False,
        if_unchanged: str | None = None,
        content_type: str = "",
        metadata: Mapping[str, str] | None = None,
        content_headers: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        storage_class: str = "",
        acl: str = "",
        expected_size: int | None = None,
        timeout: float | None = None,
    ) -> Writer:
        """Opens a binary file that becomes the object when it is closed. Nothing is sent yet.

        A condition is checked on closing. The timeout is for each write, and for closing.
        """
        size = None if expected_size is None else count("expected_size", expected_size)
        when, properties = self._write_fields(
            if_absent,
            if_unchanged,
            content_type,
            metadata,
            content_headers,
            tags,
            storage_class,
            acl,
        )
        opened = self._handle().open_writer(key, when, properties, size, timeout)
        return Writer(unwrap(opened), key)

    def _begin_upload(
        self,
        key: str,
        *,
        content_type: str = "",
        metadata: Mapping[str, str] | None = None,
        content_headers: Mapping[str, str] | None = None,
        tags: Mapping[str, str] | None = None,
        storage_class: str = "",
        acl: str = "",
        timeout: float | None = None,
    ) -> Steps[MultipartUpload]:
        """Opens an upload that takes parts in any order, and lasts until completed or aborted."""
        _, properties = self._write_fields(
            False, None, content_type, metadata, content_headers, tags, storage_class, acl
        )
        begun = yield from ended(self._handle().begin_upload(key, properties, timeout))
        return MultipartUpload(self, key, begun.id())

    begin_upload = blocking(_begin_upload)
    begin_upload_async = awaitable(_begin_upload)

    @naming_wrong_types
    def resume_upload(self, key: str, id: str) -> MultipartUpload:
        """Gives the upload of `key` that has this id, whichever process began it. Sends nothing."""
        unwrap(self._handle().resume_upload(key, id))
        return MultipartUpload(self, key, id)

    def _list_uploads(
        self, prefix: str = "", *, timeout: float | None = None
    ) -> Steps[builtins.list[UploadInfo]]:
        """Lists the unfinished uploads whose keys start with `prefix`, by key and then by age."""
        found = yield from ended(self._handle().list_uploads(prefix, timeout))
        return [UploadInfo(key, id, datetime.fromtimestamp(time, UTC)) for key, id, time in found]

    list_uploads = blocking(_list_uploads)
    list_uploads_async = awaitable(_list_uploads)

    def _presign(
        self,
        key: str,
        *,
        method: Literal["GET", "PUT"] = "GET",
        expires_in: int = 3600,
        timeout: float | None = None,
    ) -> Steps[str]:
        """Gives a URL that needs no credentials for `expires_in` seconds, at most 7 days."""
        if method not in ("GET", "PUT"):
            raise InvalidArgumentError(f"method must be GET or PUT, not {method!r}")
        seconds = min(count("expires_in", expires_in), 1 << 62)
        return (yield from ended(self._handle().presign(key, method == "PUT", seconds, timeout)))

    presign = blocking(_presign)
    presign_async = awaitable(_presign)

    def _supports(
        self,
        feature: Literal["put_if_absent", "put_if_unchanged", "delete_if_unchanged", "metadata"],
        *,
        timeout: float | None = None,
    ) -> Steps[bool]:
        """Says whether the store really enforces this condition, or keeps metadata."""
        features = _native.Feature.__members__
        if feature not in features:
            raise InvalidArgumentError(f"no feature {feature!r}; give one of {', '.join(features)}")
        return (yield from ended(self._handle().supports(features[feature], timeout)))

    supports = blocking(_supports)
    supports_async = awaitable(_supports)

    def _credential_source(self, *, timeout: float | None = None) -> Steps[str]:
        """Looks for credentials, and says where they were found. Empty if the store uses none."""
        return (yield from ended(self._handle().credential_source(timeout)))

    credential_source = blocking(_credential_source)
    credential_source_async = awaitable(_credential_source)
