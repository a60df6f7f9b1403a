"""Spreads jobs over workers. Each job carries its own seed, so results never depend on how."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import cv2
from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from facecue_train.errors import TrainingError

Item = TypeVar("Item")

_JOBS_A_WORKER = 64  # In flight at once, which bounds the results that wait in memory.
_CONNECT_SECONDS = 15

_threads = cpu_count()
_cluster: ContextVar[Any] = ContextVar("cluster", default=None)


def each(
    function: Callable[..., Item],
    jobs: Sequence[tuple[Any, ...]],
    title: str | None = None,
    here: bool = False,
) -> Iterator[Item]:
    """Yield `function(*job)` for each job, in order; with a title, under a progress bar.

    On this machine threads suffice: the kernels, OpenCV and libsvm all release the GIL.

    Args:
        here: Keep the jobs off any cluster, as they read the user's files.
    """
    backend, count = ("dask", -1) if _cluster.get() and not here else ("threading", _threads)
    with tqdm(desc=title, total=len(jobs), leave=False, disable=None if title else True) as bar:
        for batch in in_batches(jobs, _JOBS_A_WORKER * worker_count()):
            with parallel_config(backend):
                parallel = Parallel(count, return_as="generator", batch_size=1)
            for result in parallel(delayed(function)(*job) for job in batch):
                yield result
                bar.update()


def in_batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def worker_count() -> int:
    client = _cluster.get()
    return max(sum(client.nthreads().values()), 1) if client else _threads


@contextmanager
def workers(threads: int | None = None) -> Iterator[None]:
    """Run the block's jobs on this many threads, or one a core."""
    global _threads
    before, _threads = _threads, threads or cpu_count()
    libraries = cv2.getNumThreads()
    try:
        with _one_thread_a_job():
            yield
    finally:
        _threads = before
        cv2.setNumThreads(libraries)


def _one_thread_a_job() -> threadpool_limits:
    """A library that split a sum over threads would round differently on each machine."""
    import sklearn.cluster  # noqa: F401  Only the libraries that are loaded can be limited.

    cv2.setNumThreads(1)
    return threadpool_limits(1)


@contextmanager
def on_cluster(client: Any) -> Iterator[None]:
    """Send the block's jobs to a Dask client; with None, keep them on this machine."""
    token = _cluster.set(client)
    try:
        yield
    finally:
        _cluster.reset(token)


@contextmanager
def cluster(address: str, folder: Path) -> Iterator[None]:
    """Send the block's jobs to a Dask scheduler, whose workers map the data from `folder`."""
    from distributed import Client

    with ExitStack() as stack:
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS))
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise TrainingError(
                f"no Dask scheduler with a worker answers at {address}: {error}"
            ) from error
        for worker, ready in client.run(_prepare, folder.resolve(), on_error="return").items():
            if ready is not True:
                raise TrainingError(
                    f"the Dask worker {worker} needs facecue[train] installed, and must see "
                    f"{folder.resolve()} at that path: {ready or 'it does not'}"
                )
        with on_cluster(client):
            yield


def _prepare(folder: Path) -> bool:
    _one_thread_a_job()
    return folder.is_dir()
