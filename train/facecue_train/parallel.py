"""Spreads jobs over the cores. Each job carries its own seed, so results never depend on how."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed
from tqdm import tqdm

Result = TypeVar("Result")


def each(
    function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]], title: str | None = None
) -> Iterator[Result]:
    """Yield `function(*job)` for each job, in order; with a title, under a progress bar.

    Threads suffice: the kernels, OpenCV and libsvm all release the GIL.
    """
    parallel = Parallel(n_jobs=-1, prefer="threads", return_as="generator")
    results = parallel(delayed(function)(*job) for job in jobs)
    yield from tqdm(results, title, len(jobs), leave=False, disable=not title, mininterval=1)
