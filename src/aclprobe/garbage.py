"""Tunes Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RARELY = (200_000, 1000, 1000)  # allocations, and then collections, between the searches of each generation


@contextmanager
def rare_collections(*, until_exit: bool = False) -> Iterator[None]:
    """For work that makes many long-lived objects, among which a search for cycles is slow and finds little.

    `until_exit` is for a command whose objects last until the process ends. It spares the search at exit too.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(*_RARELY)
    try:
        yield
    finally:
        if until_exit:
            gc.freeze()
        gc.set_threshold(*thresholds)


@contextmanager
def lasting_survivors() -> Iterator[None]:
    """For one of many jobs that fill caches. At its end its cycles are freed, and the rest is never searched again."""
    with rare_collections():
        yield
        gc.collect()
        gc.freeze()
