"""Running a few of the driver's jobs as one ccache entry.

ccache cannot parse such jobs, and need not: step.sh stands in for the compiler, and the jobs reach it through
the environment. Their options reach ccache as two digests. One is a macro, which ccache ignores once it has the
preprocessed text; the other is the compiler's identity, which always counts.
"""

from __future__ import annotations

import os
import shlex
import subprocess
from functools import lru_cache

from driver_plan import Job
from fingerprints import digest, file_digest, find_program, listing_digest, program_digest
from notes import recall, remember

_STAND_IN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "step.sh")
_MACRO_OPTIONS = ("-D", "-U")
_PROJECT_FOLDERS = ("-I", "-iquote")
_SYSTEM_FOLDERS = ("-isystem", "-idirafter", "-internal-isystem", "-internal-externc-isystem")
_SEARCH_OPTIONS = ("-include", "-imacros", *_PROJECT_FOLDERS, *_SYSTEM_FOLDERS)
_WORKING_FOLDER = ("-fdebug-compilation-dir=", "-fcoverage-compilation-dir=")
_REMEMBERED_MACRO_LISTS = 16
_DIRECT_HIT_OR_NOTHING = {
    "ROCM_MATRIX_PREPROCESS": "false",
    "ROCM_MATRIX_COMPILE": "false",
    "CCACHE_NOSTATS": "1",
    "CCACHE_STATSLOG": "",
}
_listing_digest = lru_cache(maxsize=None)(listing_digest)  # the steps of one compile search the same folders


class Step:
    """Jobs that end in one file."""

    def __init__(self, jobs: list[Job]) -> None:
        self._jobs = jobs
        self._frontends = [job for job in jobs if job.is_frontend]
        self._source = self._frontends[0].words[-1]
        self._depfile = self._frontends[-1].value("-dependency-file")
        self._macros = [option + value for job in self._frontends for option, value in job.pairs(_MACRO_OPTIONS)]
        self._code = _code_digest(jobs, self._source)
        self._search = _search_digest(self._frontends, self._source)

    def run_whole(self, command: list[str]) -> int:
        """On a miss, the command that these jobs came from runs in their place."""
        return self._ccache(self._macros, self._work([command]), capture=False).returncode

    def run(self) -> subprocess.CompletedProcess[bytes]:
        key = digest(["macros", self._code, self._source])
        earlier = [field.splitlines() for field in recall(key) or []]
        others = [macros for macros in earlier if macros != self._macros]
        result = self._reuse(earlier) if others and "-sys-header-deps" in self._frontends[0].words else None
        if result is None:
            result = self._ccache(self._macros, self._work([job.words for job in self._jobs]))
            if result.returncode == 0 and earlier[:1] != [self._macros]:
                remember(key, ["\n".join(macros) for macros in [self._macros, *others][:_REMEMBERED_MACRO_LISTS]])
        return result

    def _reuse(self, earlier: list[list[str]]) -> subprocess.CompletedProcess[bytes] | None:
        """The result of a compile with other macros, if they cannot matter. This spares the preprocessor.

        `earlier` is only a hint. ccache vouches that the files are unchanged, and the hit's own depfile names them.
        """
        from unused_macros import could_be_used, differing_names

        differences = [(differing_names(self._macros, macros), macros) for macros in earlier]
        candidates = [(names, macros) for names, macros in differences if names is not None]
        options = [*self._macros, *self._frontends[0].without(*_MACRO_OPTIONS).words]
        for names, macros in sorted(candidates, key=lambda candidate: len(candidate[0]))[:2]:
            result = self._ccache(macros, _DIRECT_HIT_OR_NOTHING)
            if result.returncode == 0 and not (names and could_be_used(names, options, self._depfile or "")):
                _count_hit()
                return result
        return None

    def _work(self, commands: list[list[str]]) -> dict[str, str]:
        preprocessors = (f'{shlex.join(job.preprocessor().words)} "$@"' for job in self._frontends)
        return {
            "ROCM_MATRIX_PREPROCESS": " && ".join(preprocessors),
            "ROCM_MATRIX_COMPILE": " && ".join(map(shlex.join, commands)),
        }

    def _ccache(
        self, macros: list[str], work: dict[str, str], *, capture: bool = True
    ) -> subprocess.CompletedProcess[bytes]:
        identity = {"CCACHE_COMPILERTYPE": "other", "CCACHE_COMPILERCHECK": f"string:{self._code}"}
        command = ["ccache", _STAND_IN, f"-DSTEP={digest([self._search, *macros])}", "-x", "c++", "-c", self._source]
        command += ["-o", self._jobs[-1].output]
        if self._depfile:
            targets = [word for pair in self._frontends[-1].pairs(("-MT",)) for word in pair]
            command += ["-MD", "-MF", self._depfile, *targets]
        return subprocess.run(command, env={**os.environ, **identity, **work}, capture_output=capture, check=False)


def _count_hit() -> None:
    if log := os.environ.get("CCACHE_STATSLOG"):
        with open(log, "ab") as file:
            file.write(b"direct_cache_hit\n")


def _code_digest(jobs: list[Job], source: str) -> str:
    """All that shapes the output besides the preprocessed text: programs, options, and the files that they name."""
    outputs = {job.output: f"<output {index}>" for index, job in enumerate(jobs)}
    parts = [file_digest(_STAND_IN)]
    for job in jobs:
        shaping = job.without(*_MACRO_OPTIONS, *_SEARCH_OPTIONS, "-dependency-file") if job.is_frontend else job
        program, *words = shaping.renamed(outputs).words
        parts.append(program_digest(find_program(program) or program))
        has_debug_info = any(word.startswith("-debug-info-kind=") for word in words)
        for before, word in zip(["", *words], words):
            if word.startswith(_WORKING_FOLDER) and not has_debug_info:
                continue
            if before != "-fcuda-include-gpubinary":  # its content counts, and its temporary name does not
                parts.append(word)
            if word != source and before not in ("-main-file-name", "-MT"):
                parts += [file_digest(path) for path in (word, word.partition("=")[2]) if os.path.isfile(path)]
    return digest(parts)


def _search_digest(frontends: list[Job], source: str) -> str:
    """Where headers are looked for, and what is there to be found."""
    pairs = [pair for job in frontends for pair in job.pairs(_SEARCH_OPTIONS)]
    project = {os.path.dirname(source) or ".", *(value for option, value in pairs if option in _PROJECT_FOLDERS)}
    project.update(word[2:] for job in frontends for word in job.words if word.startswith("-I") and word[2:])  # CPATH
    system = {value for option, value in pairs if option in _SYSTEM_FOLDERS}
    listings = [_listing_digest(folder, deep=folder in project) for folder in sorted(project | system)]
    return digest([*(word for pair in pairs for word in pair), *listings])
