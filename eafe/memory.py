"""When garbage is collected, and when freed memory goes back to the system."""

import ctypes
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

RARELY = 50_000
"""Allocations between two collections. With Python's default, they take 7% of a search."""


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Of blocks that overlap, only the first changes the threshold, and it puts it back."""
    before = gc.get_threshold()
    if not 0 < before[0] < RARELY:
        yield
        return
    gc.set_threshold(RARELY)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def release_memory() -> None:
    """Give freed memory back. Arrow keeps it for itself, and glibc for the thread that freed it."""
    import pyarrow  # Too slow to import for `eafe --help`.

    pyarrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
