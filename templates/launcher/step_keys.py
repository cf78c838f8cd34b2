"""What tells one step's ccache entry from another's, besides its macros and the files that it reads."""

from __future__ import annotations

import os
from functools import lru_cache

from driver_plan import Job
from fingerprints import digest, file_digest, find_program, listing_digest, program_digest

STAND_IN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "step.sh")
MACRO_OPTIONS = ("-D", "-U")
_PROJECT_FOLDERS = ("-I", "-iquote")
_SYSTEM_FOLDERS = ("-isystem", "-idirafter", "-internal-isystem", "-internal-externc-isystem")
_SEARCH_OPTIONS = ("-include", "-imacros", *_PROJECT_FOLDERS, *_SYSTEM_FOLDERS)
_WORKING_FOLDER = ("-fdebug-compilation-dir=", "-fcoverage-compilation-dir=")
_listing_digest = lru_cache(maxsize=None)(listing_digest)  # the steps of one compile search the same folders


def code_digest(jobs: list[Job], source: str) -> str:
    """All that shapes the output besides the preprocessed text: programs, options, and the files that they name."""
    outputs = {job.output: f"<output {index}>" for index, job in enumerate(jobs)}
    parts = [file_digest(STAND_IN)]
    for job in jobs:
        shaping = job.without(*MACRO_OPTIONS, *_SEARCH_OPTIONS, "-dependency-file") if job.is_frontend else job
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


def search_digest(frontends: list[Job], source: str) -> str:
    """Where headers are looked for, and what is there to be found."""
    pairs = [pair for job in frontends for pair in job.pairs(_SEARCH_OPTIONS)]
    project = {os.path.dirname(source) or ".", *(value for option, value in pairs if option in _PROJECT_FOLDERS)}
    project.update(word[2:] for job in frontends for word in job.words if word.startswith("-I") and word[2:])  # CPATH
    system = {value for option, value in pairs if option in _SYSTEM_FOLDERS}
    listings = [_listing_digest(folder, deep=folder in project) for folder in sorted(project | system)]
    return digest([*(word for pair in pairs for word in pair), *listings])
