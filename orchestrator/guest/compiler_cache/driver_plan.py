"""The plan: the jobs that clang's driver would run for a command, as `-###` prints them.

Whatever hipcc, a config file or the environment adds to a command line is spelt out there. Asking for the plan is a
step like any other: the driver is observed, and its answer is reused while all that it looked at is unchanged.
"""

from __future__ import annotations

import marshal
import os
import re
from typing import NamedTuple

from cache import Cache
from command_line import with_unit_id
from entries import Output
from inputs import is_binary
from job import Job
from step import Step
from system import JobFailed, find_program, is_stream, new_name

_BANNER = ("Target: ", "Thread model: ", "InstalledDir: ", "Build config: ", "Configuration file: ", " (in-process)")
_HIP_SIGNS = ("-xhip", "--offload-arch", "--cuda-gpu-arch", "--amdgpu-target", "@")
# The driver acts on these itself, so running its jobs would not do all that the command does.
_DRIVER_OPTIONS = ("-MJ", "-gen-cdb-fragment-path", "-fproc-stat-report", "--verbose")
_SIMPLE_MACRO = re.compile(r"-D[A-Za-z]\w*(=\w*)?", re.ASCII)
_MACROS_GO_HERE = "ROCM_MATRIX_MACROS_"
TEMPORARY = "<temporary>"
"""Stands for the temporary folder in jobs that are stored."""


class Plan(NamedTuple):
    jobs: list[Job]
    warnings: bytes
    """The driver's own."""


def find_plan(command: Job, cache: Cache, scratch: str) -> Plan | None:
    """The plan, with its temporary files in `scratch`. None unless running its jobs does just what the command does."""
    if not _is_driver(command):
        return None
    words = with_unit_id(command.words, command.output) if _may_be_hip(command) else command.words
    words, macros = _set_macros_aside(words)
    question = Job([words[0], "-###", *words[1:]])
    try:
        stored = cache.run(_AskDriver(question, new_name(scratch), command.output))
    except JobFailed:
        return None
    planned, warnings = marshal.loads(stored.files[""])
    jobs = [_put_macros_back(job, macros).replacing(TEMPORARY, scratch) for job in planned]
    is_whole = jobs and jobs[-1].output == command.output and any(job.is_frontend for job in jobs)
    # The jobs of a plan leave the depfile to the last pass, but a stream would get that of each.
    has_stream = any(is_stream(job.value("-dependency-file") or "") for job in jobs)
    is_faithful = is_whole and not has_stream and not _shows_the_question(jobs, warnings, question)
    return Plan(jobs, warnings) if is_faithful else None


class _AskDriver(Step):
    def __init__(self, question: Job, folder: str, label: str) -> None:
        # A plan spells out the working folder, so it is kept for that very folder.
        super().__init__([question], folder, label, planned=False, kind="plan", in_this_folder=True)

    def collect(self, stdout: bytes, stderr: bytes) -> Output:
        """Parse the answer. It has no jobs if the driver objects."""
        jobs, warnings = [], ""
        for line in os.fsdecode(stderr).split("\n"):
            if line.startswith(' "'):
                jobs.append(Job(_words(line)))
            elif line and not line.startswith(_BANNER) and "clang version " not in line:
                warnings += f"{line}\n"
        # Older drivers exit 0 from -### after an error. A line break in an argument leaves a job unfinished.
        if stdout or "error: " in warnings or '"\n' in warnings or not all(job.output for job in jobs):
            jobs = []
        # The driver gives its temporary files random names. Numbers make equal plans equal.
        for number, path in enumerate([job.output for job in jobs]):
            if path.startswith(f"{self.folder}/"):
                jobs = [job.replacing(path, f"{self.folder}/{number}{os.path.splitext(path)[1]}") for job in jobs]
        planned = [job.replacing(self.folder, TEMPORARY).words for job in jobs]
        return Output({"": marshal.dumps((planned, os.fsencode(warnings)), 2)}, b"", b"")


def _is_driver(command: Job) -> bool:
    """A script around clang may do more than clang's jobs, so it is cached whole. hipcc is known not to."""
    program = find_program(command.words[0])
    names = f"{os.path.basename(program)} {os.path.basename(os.path.realpath(program))}"
    return (
        os.environ.get("ROCM_MATRIX_SPLIT") != "0"
        and ("hipcc" in names or ("clang" in names and is_binary(program)))
        and "-v" not in command.words
        and not command.has(*_DRIVER_OPTIONS)
    )


def _may_be_hip(command: Job) -> bool:
    if "hipcc" in command.program:  # it takes every C++ file for HIP
        return True
    return any(word == "hip" or word.endswith(".hip") or word.startswith(_HIP_SIGNS) for word in command.words[1:])


def _set_macros_aside(words: list[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Replace each run of simple -D options by one that stands for it, so that a flipped flag keeps its plan.

    The driver only passes them on. One that follows another option stays, since it may be that option's value.
    """
    if "CCC_OVERRIDE_OPTIONS" in os.environ:  # it can rewrite any of them
        return words, {}
    kept: list[str] = []
    runs: dict[str, list[str]] = {}
    for before, word in zip(["-", *words], words):
        stands_alone = not before.startswith(("-", "@")) or re.match(r"-D.|--end-no-unused-arguments$", before)
        if not (stands_alone and _SIMPLE_MACRO.fullmatch(word)):
            kept.append(word)
            continue
        if kept[-1][2:] not in runs:
            kept.append(f"-D{_MACROS_GO_HERE}{len(runs)}")
        runs.setdefault(kept[-1][2:], []).extend(["-D", word[2:]])
    return kept, runs


def _put_macros_back(words: list[str], runs: dict[str, list[str]]) -> Job:
    restored: list[str] = []
    for word in words:
        if word in runs and restored[-1:] == ["-D"]:
            restored[-1:] = runs[word]
        else:
            restored.append(word)
    return Job(restored)


def _shows_the_question(jobs: list[Job], warnings: bytes, question: Job) -> bool:
    """Whether our changes to the command line reached the plan.

    -frecord-command-line quotes the command line, and a -cuid that the driver chose is a hash of it.
    """
    words = [word for job in jobs for word in job.words]
    chose_unit_id = any(word.startswith("-cuid=") and word not in question.words for word in words)
    text = " ".join([*words, os.fsdecode(warnings)])
    return chose_unit_id or "-###" in text or _MACROS_GO_HERE in text


def _words(line: str) -> list[str]:
    """Each is in double quotes, with a backslash before any quote, backslash or dollar sign."""
    hidden = line[2:-1].replace("\\\\", "\0b").replace('\\"', "\0q").replace("\\$", "$")
    return [word.replace("\0q", '"').replace("\0b", "\\") for word in hidden.split('" "')]
