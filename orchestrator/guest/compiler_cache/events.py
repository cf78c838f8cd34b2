"""The log from which a run learns what the cache did. orchestrator/build/caching.py reads it."""

from __future__ import annotations

import os

LOG = "ROCM_MATRIX_CACHE_LOG"


def report(event: str, detail: str) -> None:
    if log := os.environ.get(LOG):
        with open(log, "ab") as file:
            file.write(os.fsencode(f"{event} {' '.join(detail.split())}\n"))


def report_again(other_log: bytes, event: str, as_event: str) -> None:
    """Carry one kind of event over from a log that was kept apart."""
    for line in os.fsdecode(other_log).splitlines():
        name, _, detail = line.partition(" ")
        if name == event:
            report(as_event, detail)
