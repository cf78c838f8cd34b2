"""A step: jobs that are cached as one, and the key that holds all they are given besides files and macros."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from command_line import FORMAT, moving_root, to_portable
from entries import Output
from events import report
from inputs import is_binary
from job import Job
from system import digest, digest_bytes, find_program, read, write

# A step's environment holds only what its key holds, so no variable can act unseen. The driver has turned its own
# variables into options by the time that clang or lld runs.
_FOR_CLANG_AND_LLD = ("LD_LIBRARY_PATH", "LD_PRELOAD", "SOURCE_DATE_EPOCH", "TZ", "TZDIR")
# Any other program gets all but these, which describe the build tool or the login and differ from cell to cell.
_FOR_NO_COMPILER = (
    *("CCACHE_", "CMAKE_ARGS=", "CMAKE_BUILD_PARALLEL_LEVEL=", "CMAKE_EXECUTABLE=", "SKBUILD_", "PIP_", "PEP517_"),
    *(f"CMAKE_{language}_COMPILER_LAUNCHER=" for language in ("C", "CXX", "HIP", "CUDA")),
    *("_PYPROJECT_HOOKS_", "MAKEFLAGS=", "MFLAGS=", "MAKELEVEL=", "MAKE_TERM", "GIT_CEILING_DIRECTORIES="),
    *("HOSTNAME=", "PWD=", "OLDPWD=", "SHLVL=", "_=", "TMPDIR=", "SSH_", "ROCM_MATRIX_"),
)
# Builds name their GPU targets in these, for scripts and hipcc. GCC does without, so that all targets share its work.
_NOT_FOR_GCC = ("HCC_AMDGPU_TARGET=", "GPU_TARGETS=", "AMDGPU_TARGETS=", "PYTORCH_ROCM_ARCH=", "ROCM_TARGET_LST=")
_GCC = re.compile(r"(.*-)?g(cc|\+\+)(-[\d.]+)?")
_WORKING_FOLDER = ("-fdebug-compilation-dir=", "-fcoverage-compilation-dir=")
_RECORDS_WORKING_FOLDER = ("-debug-info-kind=", "-fprofile-", "-fcoverage-mapping", "-coverage-", "-ftest-coverage")
_COMMAND_RECORDS_WORKING_FOLDER = ("-g", "-G", "--coverage", "-fprofile-", "-ftest-")


class Step:
    def __init__(
        self,
        jobs: list[Job],
        folder: str,
        label: str,
        *,
        planned: bool,
        kind: str = "compile",
        given: dict[str, bytes] | None = None,
        in_this_folder: bool = False,
    ) -> None:
        """The jobs keep their temporary files in `folder`. `given` are those that other jobs made for them.

        `planned` jobs are as the driver spelt them out; the others are a project's own command. `kind` is "compile",
        "plan", "bundle" or "link". A step `in_this_folder` is not shared between the host engine's folders.
        """
        self.jobs = jobs
        self.folder = folder
        self.given = given or {}
        self.label = label
        self.kind = kind
        self.is_planned = planned
        self.product = jobs[-1].output if planned else None
        self.depfile = jobs[0].value("-dependency-file")
        self.frontend = jobs[0] if planned and jobs[0].is_frontend else None
        keyed = _variables(jobs, are_clang_or_lld=planned and kind != "bundle")
        # The marker lets the engine end the compiler. The last idles a ccache that the project puts in its place.
        marker = {"ROCM_MATRIX_COMMAND": os.environ.get("ROCM_MATRIX_COMMAND", "")}
        self.environment = {**keyed, **marker, "TMPDIR": folder, "CCACHE_DISABLE": "1"}

        first, self.macros = jobs[0].split_macros() if planned else (jobs[0], ())
        words = _keyed_words([first, *jobs[1:]], folder, self.given)
        in_this_folder |= first.has(*(_RECORDS_WORKING_FOLDER if planned else _COMMAND_RECORDS_WORKING_FOLDER))
        self.names_root = in_this_folder or moving_root() in "\0".join([words, *self.macros])
        """Whether the key holds the cell's own folder, so that the output may too."""
        place = os.getcwd() if in_this_folder else to_portable(os.getcwd())
        self.key = digest(FORMAT, words, sorted(keyed.items()), place)
        self.is_storable = True
        """False once it has been seen to do something that no entry can hold."""

    def lay_out(self) -> None:
        """Put on disk what the jobs need. A hit does without."""
        os.makedirs(self.folder, exist_ok=True)
        for path, content in self.given.items():
            if not os.path.exists(path) or read(path) != content:
                write(path, content)

    def collect(self, stdout: bytes, stderr: bytes) -> Output:
        """The output, once the jobs have run. The observer adds any other files that they wrote."""
        return Output({"": read(self.product)} if self.product else {}, stdout, stderr)

    def owns(self, paths: Iterable[str]) -> bool:
        """Whether these are no more than its product and its depfile, which no other step of the command writes."""
        return set(paths) <= {"", self.depfile}

    def report(self, event: str, reason: str = "") -> None:
        """Only compiles count as a build's hits and misses, so the events of other steps have names of their own."""
        name = event if self.kind == "compile" else f"{self.kind}-{event}"
        report(name, f"{self.label}: {reason}" if reason else self.label)


def _variables(jobs: list[Job], *, are_clang_or_lld: bool) -> dict[str, str]:
    programs = [find_program(job.words[0]) for job in jobs]
    are_binaries = all(map(is_binary, programs))
    if are_clang_or_lld and are_binaries:
        variables = {name: os.environ[name] for name in _FOR_CLANG_AND_LLD if name in os.environ}
    else:
        is_gcc = are_binaries and _GCC.fullmatch(os.path.basename(os.path.realpath(programs[0])))
        left_out = (*_FOR_NO_COMPILER, *(_NOT_FOR_GCC if is_gcc else ()))
        variables = {name: value for name, value in os.environ.items() if not f"{name}=".startswith(left_out)}
    # A read of the clock shows only as a look for the zone's file. These two also mean UTC, but name no file.
    if variables.get("TZ") in ("", ":"):
        variables["TZ"] = "UTC0"
    return variables


def _keyed_words(jobs: list[Job], folder: str, given: dict[str, bytes]) -> str:
    """The command lines without what is random in them: a temporary file counts by its content and its type."""
    words = [_portable_option(word) if word.startswith(_WORKING_FOLDER) else word for job in jobs for word in job.words]
    text = "\0".join([*words, *(str(len(job.words)) for job in jobs)])
    for path in sorted(given, key=len, reverse=True):
        text = text.replace(path, digest_bytes(given[path]) + os.path.splitext(path)[1])
    return text.replace(folder, "<temporary>")


def _portable_option(word: str) -> str:
    option, _, value = word.partition("=")
    return f"{option}={to_portable(value)}"
