"""Running kernels side by side."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache


def thread_count(n_jobs: int | None) -> int:
    """Threads for `n_jobs`, read as scikit-learn reads it: None is 1, -1 is every core."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    from joblib import cpu_count  # It respects container limits, but is slow to import.

    return max(1, cpu_count() + 1 + n_jobs)


@cache
def _pool(n_threads: int, process: int) -> ThreadPoolExecutor:
    """One pool per process, because a forked child inherits no threads."""
    return ThreadPoolExecutor(n_threads, thread_name_prefix="eafe")


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """`map` on a lasting pool. `function` must not itself ask for more than one thread."""
    if n_threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    return list(_pool(n_threads, os.getpid()).map(function, items))
