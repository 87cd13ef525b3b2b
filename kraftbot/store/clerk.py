"""The one thread that talks to the database, and the line in which calls wait for it."""

import asyncio
import contextlib
import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Clerk:
    """Unlike an executor's, its line can be jumped."""

    def __init__(self) -> None:
        self._line: deque[tuple[Callable[[], Any], asyncio.Future[Any]]] = deque()
        self._bell: SimpleQueue[bool] = SimpleQueue()
        self._is_open = True
        threading.Thread(target=self._work, name="store", daemon=True).start()

    def do(self, call: Callable[[], T], *, first: bool = False) -> asyncio.Future[T]:
        """If cancelled before its turn, it is not done."""
        if not self._is_open:
            raise RuntimeError("the database is closed")
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        (self._line.appendleft if first else self._line.append)((call, answer))
        self._bell.put(True)
        return answer

    def close(self) -> None:
        self._is_open = False
        self._bell.put(False)

    def _work(self) -> None:
        while self._bell.get():
            _attend_to(*self._line.popleft())


def _attend_to(call: Callable[[], T], answer: asyncio.Future[T]) -> None:
    if answer.cancelled():
        return
    try:
        outcome: tuple[Any, Any] = answer.set_result, call()
    except BaseException as error:
        outcome = answer.set_exception, error
    # The loop may have closed meanwhile.
    with contextlib.suppress(RuntimeError):
        answer.get_loop().call_soon_threadsafe(_hand_over, answer, *outcome)


def _hand_over(answer: asyncio.Future[Any], give: Callable[[Any], None], value: Any) -> None:
    if not answer.cancelled():
        give(value)
