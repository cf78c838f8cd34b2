"""Caching the compiles of CMake's checks, each of which has a folder and a target with random names.

No two such commands are equal. So a check is compiled in a copy of its folder under fixed names, and its outputs are
copied back. CMake links, runs and judges it as always. A compile that fails there, or whose object shows where it
ran, is run again untouched.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from command import Answer, answer
from command_line import moving_root
from events import LOG, report_again
from system import HERE, digest, read, write

# Before CMake 3.25 the folder is always CMakeTmp.
_FOLDER = re.compile(r".*/CMakeFiles/(CMakeScratch/TryCompile-\w+|CMakeTmp)")
_TARGET = re.compile(r"cmTC_[0-9a-f]{5}")
_FIXED_FOLDER, _FIXED_TARGET = "TryCompile-cached", "cmTC_00000"


def is_check() -> bool:
    return _FOLDER.fullmatch(os.getcwd()) is not None


def answer_check(words: list[str]) -> Answer | None:
    """As `answer`, for a command in the folder of a check."""
    targets = set(_TARGET.findall(" ".join(words)))
    # On the host engine, a check names its cell's own folder too, and so would never be a hit.
    if len(targets) != 1 or moving_root():
        return None
    check = _Check(os.getcwd(), targets.pop())
    os.environ["ROCM_MATRIX_SPLIT"] = "0"  # CMake reads what the driver prints, so the driver itself must run
    os.environ["CCACHE_REMOTE_STORAGE"] = ""  # most checks compile in less time than a server takes to answer
    with _alone_in(check.copy), _uncounted():
        check.fill_copy()
        result = answer([check.fixed(word) for word in words], check.will_do)
        if result is None:
            return None
        check.copy_back()
    return Answer(0, check.as_asked(result.stdout), check.as_asked(result.stderr))


class _Check:
    def __init__(self, folder: str, target: str) -> None:
        self.copy = f"{os.path.dirname(folder)}/{_FIXED_FOLDER}"
        self._folder = folder
        self._target = target
        self._given = {self.fixed(path): content for path, content in _files_in(folder)}

    def fixed(self, text: str) -> str:
        return text.replace(f"{self._folder}/", f"{self.copy}/").replace(self._target, _FIXED_TARGET)

    def as_asked(self, text: bytes) -> bytes:
        return os.fsencode(os.fsdecode(text).replace(self.copy, self._folder).replace(_FIXED_TARGET, self._target))

    def fill_copy(self) -> None:
        for folder, _, _ in os.walk(self._folder):
            os.makedirs(self.fixed(f"{folder}/"), exist_ok=True)
        for path, content in self._given.items():
            write(path, content)

    def will_do(self, result: Answer) -> bool:
        """An object that holds a fixed name, as through __FILE__, could make a program that looks for the copy."""
        products = (content for path, content in self._outputs() if not path.endswith(".d"))
        names = (os.fsencode(_FIXED_FOLDER), os.fsencode(_FIXED_TARGET))
        return not result.exit_code and not any(name in content for content in products for name in names)

    def copy_back(self) -> None:
        for path, content in self._outputs():
            original = os.fsdecode(self.as_asked(os.fsencode(path)))
            os.makedirs(os.path.dirname(original), exist_ok=True)
            write(original, self.as_asked(content) if path.endswith(".d") else content)

    def _outputs(self) -> list[tuple[str, bytes]]:
        return [(path, content) for path, content in _files_in(self.copy) if content != self._given.get(path)]


@contextmanager
def _alone_in(folder: str) -> Iterator[None]:
    """Work in this new folder, and remove it. The lock is for a check of several files, which compile side by side."""
    with open(f"{HERE}/check-{digest(folder)}", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(folder, ignore_errors=True)  # a worker that was killed may have left it
        os.mkdir(folder)
        os.chdir(folder)
        try:
            yield
        finally:
            shutil.rmtree(folder)


@contextmanager
def _uncounted() -> Iterator[None]:
    """A check is no file of the project, so only a stale hit reaches the build's log."""
    log_of_the_build, log = os.environ.get(LOG, ""), f"{HERE}/check-{os.getpid()}.log"
    write(log, b"")
    os.environ[LOG] = log
    try:
        yield
    finally:
        os.environ[LOG] = log_of_the_build
    report_again(read(log), "stale", "stale")


def _files_in(folder: str) -> Iterator[tuple[str, bytes]]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # ninja removes another file's depfile once it has read it
                yield f"{parent}/{name}", read(f"{parent}/{name}")
