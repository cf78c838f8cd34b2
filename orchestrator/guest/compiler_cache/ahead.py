"""Compiles edited files into the cache while CMake configures, which leaves all cores but one idle.

    ahead.py SOURCE_FOLDER

Each file gets the very jobs that clang ran for it in the last build. That is a guess, so the observer lets them write
nothing in the build folder. The build then looks its own commands up like any others, and a wrong guess is only an
entry that it does not ask for.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import partial

import spare_slots
from cache import Cache
from events import LOG
from last_commands import LastCommand, edited_files
from split_compile import SplitCompile
from step import Step
from system import JobFailed, MustRunInTurn, scratch_name


def main() -> None:
    if not spare_slots.are_known() or os.environ.get("CCACHE_RECACHE"):
        return
    os.nice(19)  # CMake goes first
    log_of_the_build = os.environ[LOG]
    for last in edited_files(os.path.abspath(sys.argv[1])):
        if os.path.exists(log_of_the_build):  # it has begun, and can keep the cores busy itself
            return
        if os.path.isdir(last.folder):
            _compile(last)


def _compile(last: LastCommand) -> None:
    os.chdir(last.folder)
    with last.running_ahead() as log, scratch_name() as scratch:
        os.environ[LOG] = log
        steps = SplitCompile(Cache(scratch), scratch).first_steps(last.jobs(scratch))
        spare_slots.run_side_by_side([partial(_fill, scratch, step) for step in steps])


def _fill(scratch: str, step: Step) -> None:
    with suppress(JobFailed, MustRunInTurn):  # the build runs it, and reports any error that is still there
        Cache(scratch).fill(step)


if __name__ == "__main__":
    main()
