"""Waiting for another process in a way that an interrupt can end."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import BaseFileLock, Timeout

from orchestrator.engines.commands import interrupted


@contextmanager
def holding(lock: BaseFileLock, aborted: threading.Event, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    if not _acquired(lock, 0):
        on_wait()
        while not _acquired(lock, 0.2):
            if aborted.is_set():
                raise interrupted()
    try:
        yield
    finally:
        lock.release()


def _acquired(lock: BaseFileLock, seconds: float) -> bool:
    with suppress(Timeout):
        lock.acquire(timeout=seconds)
    return lock.is_locked
