"""Running a few of the driver's jobs as one ccache entry.

ccache cannot parse such jobs, and need not: step.sh stands in for the compiler, and the jobs reach it through
the environment. Their options reach ccache as two digests. One is a macro, which ccache ignores once it has the
preprocessed text; the other is the compiler's identity, which always counts.
"""

from __future__ import annotations

import os
import shlex
import subprocess

from driver_plan import Job
from fingerprints import digest, file_digest, find_program, listing_digest, program_digest

_STAND_IN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "step.sh")
_FOLDER_OPTIONS = ("-I", "-iquote", "-isystem", "-idirafter", "-internal-isystem", "-internal-externc-isystem")
_PREPROCESSOR_OPTIONS = ("-D", "-U", "-include", "-imacros", *_FOLDER_OPTIONS)
_NAMING_OPTIONS = ("-main-file-name", "-dependency-file", "-MT")
_WORKING_FOLDER = ("-fdebug-compilation-dir=", "-fcoverage-compilation-dir=")


def run_cached(
    jobs: list[Job], *, instead: list[str] | None = None, capture: bool = True
) -> subprocess.CompletedProcess[bytes]:
    """Make the last job's output. On a miss the jobs run, or the command `instead` that stands for them."""
    frontends = [job for job in jobs if job.is_frontend]
    source = frontends[0].words[-1]
    commands = [instead] if instead else [job.words for job in jobs]
    environment = {
        **os.environ,
        "CCACHE_COMPILERTYPE": "other",
        "CCACHE_COMPILERCHECK": f"string:{_code_digest(jobs, source)}",
        "ROCM_MATRIX_PREPROCESS": " && ".join(f'{shlex.join(job.preprocessor().words)} "$@"' for job in frontends),
        "ROCM_MATRIX_COMPILE": " && ".join(map(shlex.join, commands)),
    }
    depfile = next(filter(None, (job.value("-dependency-file") for job in frontends)), None)
    arguments = [f"-DSTEP={_preprocessor_digest(frontends, source)}", "-x", "c++", "-c", source, "-o", jobs[-1].output]
    if depfile:
        arguments += ["-MD", "-MF", depfile, "-MT", frontends[-1].value("-MT") or jobs[-1].output]
    return subprocess.run(["ccache", _STAND_IN, *arguments], env=environment, capture_output=capture, check=False)


def _code_digest(jobs: list[Job], source: str) -> str:
    """All that shapes the output besides the preprocessed text: programs, options, and the files that they name."""
    outputs = {job.output: f"<output {index}>" for index, job in enumerate(jobs)}
    parts = []
    for job in jobs:
        program, *words = job.without(*_PREPROCESSOR_OPTIONS).renamed(outputs).words
        parts.append(program_digest(find_program(program) or program))
        has_debug_info = any(word.startswith("-debug-info-kind=") for word in words)
        for before, word in zip(["", *words], words):
            if word.startswith(_WORKING_FOLDER) and not has_debug_info:
                continue
            if before != "-fcuda-include-gpubinary":  # its content counts, and its temporary name does not
                parts.append(word)
            if word != source and before not in _NAMING_OPTIONS:
                parts += [file_digest(path) for path in (word, word.partition("=")[2]) if os.path.isfile(path)]
    return digest(parts)


def _preprocessor_digest(frontends: list[Job], source: str) -> str:
    pairs = [pair for job in frontends for pair in zip(job.words, job.words[1:]) if pair[0] in _PREPROCESSOR_OPTIONS]
    folders = {os.path.dirname(source) or ".", *(value for option, value in pairs if option in _FOLDER_OPTIONS)}
    folders.update(word[2:] for job in frontends for word in job.words if word.startswith("-I"))  # from CPATH
    return digest([*(word for pair in pairs for word in pair), *map(listing_digest, sorted(folders))])
