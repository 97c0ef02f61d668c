"""Python's threads, for work that must also get done where none can start."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_threads(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Generator[Result, None, None]:
    """`map`, on the caller's thread and as many more as will start, up to `threads` in all.

    The standard pools raise once the main thread has ended, or if the system refuses a thread.
    """
    if threads == 1:
        yield from map(function, items)
        return
    waiting = deque((Future[Result](), item) for item in items)
    futures = deque(future for future, _ in waiting)

    def run_next(caught: type[BaseException]) -> bool:
        try:
            future, item = waiting.popleft()
        except IndexError:
            return False
        try:
            future.set_result(function(item))
        except caught as error:
            future.set_exception(error)
        return True

    def run_all() -> None:
        while run_next(BaseException):
            pass

    started = []
    try:
        with suppress(RuntimeError):
            for _ in range(min(threads, len(futures)) - 1):
                thread = Thread(target=run_all)
                thread.start()
                started.append(thread)
        while futures:
            if futures[0].done():
                yield futures.popleft().result()
            elif not run_next(Exception):
                wait([futures[0]], 0.05)  # On Windows, Ctrl-C does not end a wait.
    finally:
        waiting.clear()
        for thread in started:
            thread.join()
