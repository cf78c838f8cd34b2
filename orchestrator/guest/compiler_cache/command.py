"""Deciding how one command is cached: job by job, whole, or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from typing import NamedTuple

import last_commands
from cache import Cache
from command_line import with_relative_paths
from driver_plan import Plan, find_plan
from events import report
from inputs import is_binary
from job import Job
from observation import remove_new_paths
from split_compile import DEVICE_LINKER, SplitCompile
from step import Step
from system import JobFailed, NotRepeatable, discard, find_program, is_stream, new_name, scratch_name

_unrepeatable_scripts: dict[str, str] = {}
"""With the reason. A script that keeps a log may be ended only after compiling, so this worker tries each once."""


class Answer(NamedTuple):
    exit_code: int
    stdout: bytes
    stderr: bytes


def answer(words: list[str], will_do: Callable[[Answer], bool] = lambda result: True) -> Answer | None:
    """Leave the files that the command would. None if the client is to run the command itself, untouched."""
    is_link = words[0] == os.environ.get(DEVICE_LINKER)
    if not shutil.which(words[0]) or not (is_link or _makes_one_object(Job(words))):
        return None
    result = None
    with scratch_name() as scratch:
        try:
            result = _link(Job(words), scratch) if is_link else _compile(Job(with_relative_paths(words)), scratch)
            if result and not will_do(result):
                result = None
        except NotRepeatable as reason:
            discard(Job(words).output)
            report("untouched", f"{Job(words).output}: {reason}")
        finally:
            if result is None:
                remove_new_paths(scratch)
    return result


def _makes_one_object(command: Job) -> bool:
    """From and to plain files. A pipe can be read only once, so it is left to the command."""
    names_a_stream = any(is_stream(word) for word in command.words if word == "-" or not word.startswith("-"))
    output = command.value("-o") or ""
    return (
        "-c" in command.words and output.endswith((".o", ".obj")) and not os.path.isdir(output) and not names_a_stream
    )


def _compile(command: Job, scratch: str) -> Answer | None:
    last_commands.wait_if_running_ahead(command.words)
    cache = Cache(scratch)
    plan = find_plan(command, cache, scratch)
    return _compile_split(command, plan, cache, scratch) if plan else _compile_whole(command, cache, scratch)


def _compile_split(command: Job, plan: Plan, cache: Cache, scratch: str) -> Answer | None:
    split = SplitCompile(cache, scratch)
    try:
        split.run(plan.jobs)
    except JobFailed as failure:
        if failure.exit_code != 1 or b" generated" not in failure.stderr.rstrip().rpartition(b"\n")[2]:
            return None  # a crash, or a linker's error: the driver has more to say about those
        discard(plan.jobs[-1].output)  # as clang does, so that no older object stands for this source
        return Answer(1, split.stdout + failure.stdout, plan.warnings + split.stderr + failure.stderr)
    if cache.is_contained:
        last_commands.note(command.words, plan.jobs, scratch)
    return Answer(0, split.stdout, plan.warnings + split.stderr)


def _compile_whole(command: Job, cache: Cache, scratch: str) -> Answer | None:
    program = os.path.abspath(find_program(command.words[0]))
    if program in _unrepeatable_scripts:
        raise NotRepeatable(_unrepeatable_scripts[program])
    try:
        output = cache.run(Step([command], new_name(scratch), command.output, planned=False))
    except NotRepeatable as reason:
        if not is_binary(program):
            _unrepeatable_scripts[program] = str(reason)
        raise
    except JobFailed as failure:
        # A crash may come from the worker's resource limits, which can differ from the client's.
        return Answer(1, failure.stdout, failure.stderr) if failure.exit_code == 1 else None
    return Answer(0, output.stdout, output.stderr)


def _link(linker: Job, scratch: str) -> Answer:
    split = SplitCompile(Cache(scratch), scratch)
    try:
        split.link(linker)
    except JobFailed as failure:
        return Answer(failure.exit_code, failure.stdout, failure.stderr)
    return Answer(0, split.stdout, split.stderr)
