"""Moving bytes between places, which may be in different stores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

from fsspec.callbacks import DEFAULT_CALLBACK, Callback

from tidegate._calls import run_async
from tidegate._errors import NotFoundError
from tidegate._fsspec.folders import is_folder
from tidegate._fsspec.paths import Place
from tidegate._store import Store, open_checked

_PIECE = 1 << 20


async def stream(
    source: Place, target: Place, callback: Callback, *, with_metadata: bool = False, **options: Any
) -> None:
    """Writes all of `source` to `target`, or nothing. `options` are those of `open_writer`."""
    async with await run_async(open_checked(source.store, source.key)) as reader:
        info = reader.info
        callback.set_size(info.size)
        if with_metadata:
            options["content_type"] = info.content_type
            if info.metadata and await target.store.supports_async("metadata"):
                options["metadata"] = info.metadata
        writer = target.store.open_writer(target.key, expected_size=info.size, **options)
        async with writer:
            while piece := await reader.read_async(_PIECE):
                await writer.write_async(piece)
                callback.relative_update(len(piece))


async def copy(source: Place, target: Place) -> None:
    if source.store.url != target.store.url:
        await stream(source, target, DEFAULT_CALLBACK, with_metadata=True)
    elif source.key != target.key:
        await source.store.copy_async(source.key, target.key)
    else:
        await source.store.head_async(source.key)


async def unless_folder(source: Place, send: Callable[..., Awaitable[None]], *args: object) -> bool:
    """Calls `send(source, *args)`. False if `source` is a folder, as fsspec passes those too."""
    if not source.key:
        return False
    try:
        await send(source, *args)
    except NotFoundError:
        if await is_folder(source):
            return False
        raise
    return True


async def delete(places: Iterable[Place]) -> None:
    keys: defaultdict[Store, list[str]] = defaultdict(list)
    for place in places:
        if place.key:
            keys[place.store].append(place.key)
    for store, batch in keys.items():
        await store.delete_many_async(batch)
