"""Running a few of the driver's jobs as one ccache entry.

ccache cannot parse such jobs, and need not: step.sh stands in for the compiler, and the jobs reach it through
the environment. Their options reach ccache as two digests. One is a macro, which ccache ignores once it has the
preprocessed text; the other is the compiler's identity, which always counts.
"""

from __future__ import annotations

import os
import shlex
import subprocess
import time

from depfiles import line_markers
from drafts import Drafts, read
from driver_plan import Job
from fingerprints import digest
from notes import recall, remember
from step_keys import MACRO_OPTIONS, STAND_IN, code_digest, search_digest

_REMEMBERED_MACRO_LISTS = 16
_UNCOUNTED = {"CCACHE_NOSTATS": "1", "CCACHE_STATSLOG": ""}
_DIRECT_HIT_OR_NOTHING = {"ROCM_MATRIX_PREPROCESS": "false", "ROCM_MATRIX_COMPILE": "false", **_UNCOUNTED}


class Step:
    """Jobs that end in one file."""

    def __init__(self, jobs: list[Job]) -> None:
        self._jobs = jobs
        self._frontends = [job for job in jobs if job.is_frontend]
        self._source = self._frontends[0].words[-1]
        self._output = jobs[-1].output
        self._depfile = self._frontends[-1].value("-dependency-file") or ""
        self._macros = [option + value for job in self._frontends for option, value in job.pairs(MACRO_OPTIONS)]
        self._code = code_digest(jobs, self._source)
        self._search = search_digest(self._frontends, self._source)
        self._variant = self._variant_with(self._macros)
        subject = [os.environ.get("CCACHE_NAMESPACE", ""), self._code, self._source]
        self._macros_note, self._first_compile_note = (digest([kind, *subject]) for kind in ("macros", "first compile"))

    def run_whole(self, command: list[str]) -> int:
        """On a miss, the command that these jobs came from runs in their place."""
        return self._ccache(self._variant, _work(self._frontends, shlex.join(command)), capture=False).returncode

    def run(self) -> subprocess.CompletedProcess[bytes]:
        script = " && ".join(shlex.join(job.words) for job in self._jobs)
        if "-sys-header-deps" not in self._frontends[0].words:  # every short cut needs a depfile of all that is read
            return self._ccache(self._variant, _work(self._frontends, script))
        earlier = [field.splitlines() for field in recall(self._macros_note) or []]
        others = [macros for macros in earlier if macros != self._macros]
        if result := self._direct_hit(self._variant):
            _count("direct_cache_hit")
        elif not earlier and not os.environ.get("CCACHE_REMOTE_STORAGE"):
            result = self._compile_first(script)
        elif result := self._reuse(others):
            _count("direct_cache_hit")
            return result
        else:
            self._preprocess_first_compile()
            result = self._ccache(self._variant, _work(self._frontends, script))
        if result.returncode == 0 and earlier[:1] != [self._macros]:
            latest = [self._macros, *others][:_REMEMBERED_MACRO_LISTS]
            remember(self._macros_note, ["\n".join(macros) for macros in latest])
        return result

    def _reuse(self, earlier: list[list[str]]) -> subprocess.CompletedProcess[bytes] | None:
        """The result of a compile with other macros, if they cannot matter. This spares the preprocessor.

        `earlier` is only a hint. ccache vouches that the files are unchanged, and the hit's own depfile names them.
        """
        from unused_macros import could_be_used, differing_names

        differences = [(differing_names(self._macros, macros), macros) for macros in earlier]
        candidates = [(names, macros) for names, macros in differences if names is not None]
        options = [*self._macros, *self._frontends[0].without(*MACRO_OPTIONS).words]
        for names, macros in sorted(candidates, key=lambda candidate: len(candidate[0]))[:2]:
            result = self._direct_hit(self._variant_with(macros))
            if result and not (names and could_be_used(names, options, self._depfile)):
                return result
        return None

    def _compile_first(self, script: str) -> subprocess.CompletedProcess[bytes]:
        """No text in the cache can equal this step's, so the preprocessor waits until a second variant needs it.

        Unlike ccache's depend mode, this sees device-only headers: each step has a depfile of its own.
        """
        (frontend,) = self._frontends
        started = time.time_ns()
        result = subprocess.run(["sh", "-c", script], capture_output=True, check=False)
        if result.returncode:
            return result
        _count("cache_miss")
        if markers := line_markers(frontend, started):
            with Drafts(self._output) as drafts:
                self._store(result, self._variant, {"ROCM_MATRIX_PREPROCESS": f"cat <{_draft(drafts, markers)}"})
            remember(self._first_compile_note, [self._variant, *frontend.preprocessor().words[1:]])
        return result

    def _preprocess_first_compile(self) -> None:
        """Stores that compile's result under its preprocessed text too, if it would still read the very same files."""
        note = recall(self._first_compile_note)
        result = note and self._direct_hit(note[0])
        if not note or not result:
            return
        remember(self._first_compile_note, [])
        with Drafts(self._output) as drafts:
            files_now = drafts.new()
            preprocessor = shlex.join([self._frontends[0].words[0], *note[1:], "-dependency-file", files_now])
            same_files = f'[ "$(cat <{shlex.quote(files_now)})" = "$(cat <{_draft(drafts, read(self._depfile))})" ]'
            work = {"ROCM_MATRIX_PREPROCESS": f'{preprocessor} "$@" && {same_files}', "CCACHE_NODIRECT": "1"}
            self._store(result, note[0], work)

    def _store(self, result: subprocess.CompletedProcess[bytes], variant: str, work: dict[str, str]) -> None:
        """Hands ccache the output that is already there, as if the compiler had just made it."""
        with Drafts(self._output) as drafts:
            output, messages = _draft(drafts, read(self._output)), _draft(drafts, result.stdout + result.stderr)
            replay = f"cat <{output} >{shlex.quote(self._output)} && cat <{messages} >&2"
            self._ccache(variant, {"ROCM_MATRIX_COMPILE": replay, **work, **_UNCOUNTED})

    def _variant_with(self, macros: list[str]) -> str:
        return digest([self._search, *macros])

    def _direct_hit(self, variant: str) -> subprocess.CompletedProcess[bytes] | None:
        result = self._ccache(variant, _DIRECT_HIT_OR_NOTHING)
        return None if result.returncode else result

    def _ccache(
        self, variant: str, work: dict[str, str], *, capture: bool = True
    ) -> subprocess.CompletedProcess[bytes]:
        identity = {"CCACHE_COMPILERTYPE": "other", "CCACHE_COMPILERCHECK": f"string:{self._code}"}
        command = ["ccache", STAND_IN, f"-DSTEP={variant}", "-x", "c++", "-c", self._source, "-o", self._output]
        if self._depfile:
            targets = [word for pair in self._frontends[-1].pairs(("-MT",)) for word in pair]
            command += ["-MD", "-MF", self._depfile, *targets]
        return subprocess.run(command, env={**os.environ, **identity, **work}, capture_output=capture, check=False)


def _work(frontends: list[Job], script: str) -> dict[str, str]:
    preprocessors = (f'{shlex.join(job.preprocessor().words)} "$@"' for job in frontends)
    return {"ROCM_MATRIX_PREPROCESS": " && ".join(preprocessors), "ROCM_MATRIX_COMPILE": script}


def _draft(drafts: Drafts, content: bytes) -> str:
    return shlex.quote(drafts.holding(content))


def _count(outcome: str) -> None:
    if log := os.environ.get("CCACHE_STATSLOG"):
        with open(log, "a", encoding="utf-8") as file:
            file.write(f"{outcome}\n")
