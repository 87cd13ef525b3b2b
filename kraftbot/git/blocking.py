"""Work that must finish even if its caller is cancelled."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def uninterrupted(work: Awaitable[T]) -> T:
    """Await `work` to its end, and only then let a cancellation through."""
    future = asyncio.ensure_future(work)
    cancelled: asyncio.CancelledError | None = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled from (None if future.cancelled() else future.exception())
    return future.result()


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    # A thread cannot be cancelled; leaving it behind would let it race whoever comes next.
    call = asyncio.get_running_loop().run_in_executor(None, lambda: function(*args, **kwargs))
    return await uninterrupted(call)
