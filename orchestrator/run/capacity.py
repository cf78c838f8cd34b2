"""How many compilers this machine can carry."""

import os
import re
from pathlib import Path

from orchestrator.core.errors import BadInput

MEMORY_PER_COMPILER = 2 << 30
"""Room for ggml's heaviest kernel files."""
_SHARE_OF_MEMORY = 0.8
_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def compiler_slots(jobs: int | None, memory: int | None) -> int:
    if jobs and not memory:
        return jobs
    budget = memory or int(_machine_memory() * _SHARE_OF_MEMORY)
    return max(1, min(jobs or len(os.sched_getaffinity(0)), budget // MEMORY_PER_COMPILER))


def parse_size(text: str) -> int:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([KMGT]?)(?:I?B)?\s*", text.upper())
    if not match:
        raise BadInput(f"{text!r} is not a size", fix="Write it like 500M or 20G.")
    return int(float(match[1]) * (1 << 10 * " KMGT".index(match[2] or " ")))


def _machine_memory() -> int:
    limits = (path.read_text().strip() for path in _CGROUP_LIMITS if path.exists())
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])
