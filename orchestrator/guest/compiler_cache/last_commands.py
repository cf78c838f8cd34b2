"""How each source file was last compiled under this recipe, so that ahead.py can start before the build tool does."""

from __future__ import annotations

import fcntl
import marshal
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from command_line import FORMAT
from driver_plan import TEMPORARY
from events import report_again
from job import Job
from storage import Storage
from system import HERE, digest, digest_file

_RECIPE = "ROCM_MATRIX_RECIPE"
"""Names the toolchain and the build's scripts. Without it nothing is noted."""


class LastCommand(NamedTuple):
    folder: str
    words: list[str]
    planned: list[list[str]]
    """The jobs that it came to. The same words can come to others, as through a response file that was edited."""
    source_digest: str

    def jobs(self, scratch: str) -> list[Job]:
        return [Job(words).replacing(TEMPORARY, scratch) for words in self.planned]

    @contextmanager
    def running_ahead(self) -> Iterator[str]:
        """Make the build's own run of this command wait. Yields the file in which to log what was compiled for it."""
        with open(_claim(self.folder, self.words), "ab") as claim:
            fcntl.flock(claim, fcntl.LOCK_EX)
            yield claim.name


def note(words: list[str], jobs: list[Job], scratch: str) -> None:
    """Keep a command whose jobs have just run in the working folder, with their temporary files in `scratch`."""
    if _RECIPE in os.environ:
        source = next(job.words[-1] for job in jobs if job.is_frontend)
        planned = [job.replacing(scratch, TEMPORARY).words for job in jobs]
        with suppress(OSError):
            storage, key = Storage(), _key(source)
            value = marshal.dumps((os.getcwd(), words, planned, digest_file(source)), 2)
            if storage.get(key) != value:
                storage.put(key, value)


def edited_files(folder: str) -> Iterator[LastCommand]:
    """The last command of each file below this folder whose text has changed since."""
    storage = Storage()
    for source in sorted(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names):
        if (value := storage.get(_key(source))) and os.path.isfile(source):
            last = LastCommand(*marshal.loads(value))
            if last.source_digest != digest_file(source):
                yield last


def wait_if_running_ahead(words: list[str]) -> None:
    """Wait, and so compile nothing twice. Then log which of the coming hits this very build has paid for."""
    with suppress(FileNotFoundError), open(_claim(os.getcwd(), words), "rb") as claim:
        fcntl.flock(claim, fcntl.LOCK_SH)
        report_again(claim.read(), "miss", "ahead")


def _key(source: str) -> str:
    return digest(FORMAT, "last jobs", os.environ[_RECIPE], os.path.abspath(source))


def _claim(folder: str, words: list[str]) -> str:
    return f"{HERE}/ahead-{digest(folder, words)}"
