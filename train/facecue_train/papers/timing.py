"""CPU time, which other work on the machine disturbs less than it does the wall clock."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")


def timed(work: Callable[..., Result], *args: Any) -> tuple[Result, float]:
    """`work(*args)` and its seconds, on all of this process's threads."""
    start = time.process_time()
    result = work(*args)
    return result, time.process_time() - start


def seconds_a_pattern(classify: Callable[[np.ndarray], np.ndarray], patterns: np.ndarray) -> float:
    """The best of three passes, since the first may compile a kernel."""
    return min(timed(classify, patterns)[1] for _ in range(3)) / len(patterns)
