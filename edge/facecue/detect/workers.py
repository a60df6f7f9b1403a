"""Shares one image's work between threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Part = TypeVar("Part")
Result = TypeVar("Result")


class Workers:
    """The calling thread, and `count - 1` more that sleep between jobs."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(max(count - 1, 1), "facecue-detect")

    def map(self, function: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
        """The results in order. Each thread draws the next part as it comes free."""
        if len(parts) == 1:
            return [function(parts[0])]
        waiting, results = enumerate(parts), {}

        def work() -> None:
            for number, part in waiting:
                results[number] = function(part)

        jobs = [self._pool.submit(work) for _ in range(min(self.count, len(parts)) - 1)]
        work()
        for job in jobs:
            if not job.cancel():
                job.result()
        return [results[number] for number in range(len(parts))]


ALONE = Workers(1)
