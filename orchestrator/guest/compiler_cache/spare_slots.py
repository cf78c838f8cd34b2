"""Running tasks side by side, on compile slots that no other command wants. client.c takes a command's own slot."""

from __future__ import annotations

import fcntl
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import IO

_SLOTS = "ROCM_MATRIX_SPARE_SLOTS"
"""The number of slots and their folder, as the client found them."""
_FIRST_WAIT, _LONGEST_WAIT = 0.002, 0.2  # seconds


def are_known() -> bool:
    return _SLOTS in os.environ


def run_side_by_side(tasks: Sequence[Callable[[], None]]) -> None:
    """Start the tasks in order, each on the command's own slot or on a spare one, and wait for them all."""
    threads: list[threading.Thread] = []
    on_own_slot = None
    try:
        for task in tasks:
            spare = _wait_for_slot(on_own_slot) if on_own_slot else None
            thread = threading.Thread(target=_run, args=(task, spare))
            thread.start()
            threads.append(thread)
            on_own_slot = on_own_slot if spare else thread
    finally:
        for thread in threads:
            thread.join()


def _wait_for_slot(on_own_slot: threading.Thread) -> IO[bytes] | None:
    """A spare slot, or None once the command's own is free. It joins no queue, so waiting commands mostly go first."""
    count, _, folder = os.environ[_SLOTS].partition(" ")
    seconds = _FIRST_WAIT
    while on_own_slot.is_alive():
        for number in range(int(count)):
            with suppress(OSError), ExitStack() as closing:
                # NFS locks a file only if it is open for writing.
                path = f"{folder}/{number}"
                slot = closing.enter_context(open(path, "r+b" if os.access(path, os.W_OK) else "rb"))
                fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                closing.pop_all()
                return slot
        on_own_slot.join(seconds)
        seconds = min(seconds * 1.1, _LONGEST_WAIT)
    return None


def _run(task: Callable[[], None], spare: IO[bytes] | None) -> None:
    try:
        task()
    finally:
        if spare:
            spare.close()
