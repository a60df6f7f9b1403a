"""Shares one image's work between threads."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Part = TypeVar("Part")
Result = TypeVar("Result")

_ROWS_AT_ONCE = 1000  # Bounds the memory that a crowd takes.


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
        try:
            work()
        finally:  # Even after an error, no thread may go on with the caller's memory.
            deque(waiting, maxlen=0)
            for job in jobs:
                if not job.cancel():
                    job.result()
        return [results[number] for number in range(len(parts))]

    def by_rows(
        self, function: Callable[[np.ndarray], Sequence[np.ndarray]], rows: np.ndarray, share: int
    ) -> Sequence[np.ndarray]:
        """`function(rows)`, in parts. It takes `share` rows to be worth waking a thread for."""
        count = -(-len(rows) // _ROWS_AT_ONCE)
        if self.count > 1:
            count = max(count, min(len(rows) // share, self.count))
        if count <= 1:
            return function(rows)
        size = -(-len(rows) // count)
        results = self.map(function, [rows[at : at + size] for at in range(0, len(rows), size)])
        return [np.concatenate(arrays) for arrays in zip(*results, strict=True)]


ALONE = Workers(1)
