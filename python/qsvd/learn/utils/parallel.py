"""Runs tasks through joblib, and yields their results in order."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend

_TASKS_PER_WORKER = 4


def run_tasks(
    tasks: Iterable[Callable[[], Any]], n_jobs: int | None = None, prefer: str | None = None
) -> Iterator[Any]:
    """Yield the result of each task in order, without waiting for all tasks to finish."""
    calls = (delayed(task)() for task in tasks)
    if get_active_backend(prefer=prefer)[0].supports_return_generator:
        yield from Parallel(n_jobs, prefer=prefer, batch_size=1, return_as="generator")(calls)
        return
    # Submit the tasks in chunks, because this backend (such as multiprocessing) returns results
    # only when all submitted tasks have finished.
    with Parallel(n_jobs, prefer=prefer, batch_size=1) as parallel:
        while chunk := list(islice(calls, _TASKS_PER_WORKER * effective_n_jobs(n_jobs))):
            yield from parallel(chunk)
