"""Runs async work on several items at once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


async def map_parallel(work: Callable[[T], Awaitable[R]], items: Sequence[T], most: int) -> list[R]:
    """The results in order, with at most `most` under way.

    After a failure no more start. It is raised once the others end, so no paid call is thrown away.
    """
    if most == 1 or len(items) < 2:
        return [await work(item) for item in items]
    due = iter(enumerate(items))
    results: dict[int, R] = {}
    failures: dict[int, BaseException] = {}

    async def take() -> None:
        for number, item in due:
            if failures:
                return
            try:
                results[number] = await work(item)
            except (asyncio.CancelledError, KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # A pause is no `Exception`.
                failures[number] = error

    await asyncio.gather(*(take() for _ in range(min(most, len(items)))))
    if failures:
        raise failures[min(failures)]
    return [results[number] for number in range(len(items))]
