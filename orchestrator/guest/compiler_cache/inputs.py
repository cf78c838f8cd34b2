"""The paths that a command was seen to use, what they held, and whether they still hold it."""

from __future__ import annotations

import os
import stat
import time
from contextlib import suppress
from itertools import filterfalse
from typing import NamedTuple, Tuple

from command_line import from_portable, to_portable
from entries import Inputs
from storage import Storage
from system import digest, digest_file, read

READ, STAT, LINK, LIST, PROGRAM, CPU = "rsldxc"
"""A use of a path is one of these letters and the path. See observation.py."""
_FIRST_LINES = "n"
CPU_INFO = "/proc/cpuinfo"

MISSING, FOLDER, SPECIAL = "error 2", "folder", "special"
_SETTLED_NS = 2_000_000_000  # a file younger than this could change again and keep its stamp
_WORTH_STORING = 1 << 20  # bytes, from which hashing a file takes longer than looking its digest up
_PROCESSOR_FIELDS = (b"vendor_id", b"cpu family", b"model", b"cache size", b"flags", b"Features", b"CPU ")

Version = Tuple[int, ...]
"""A file's device, inode, size and times, which change with its content. A folder's change with its names."""


class _Fact(NamedTuple):
    """What a use of a path found."""

    state: str
    identities: tuple[object, ...] = ()
    witness: str = ""
    """The file itself or, for one that is missing, its folder."""
    version: Version | None = None
    """The fact holds for as long as the witness has this version. None if that would prove nothing."""


_facts: dict[str, _Fact] = {}
"""What this worker has learnt, by use. Most files are read, and most headers looked for, by many compiles."""
_binaries: set[Version] = set()


class Files:
    """The file system, with each question asked once."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._found: dict[str, _Fact] = {}
        self._versions: dict[str, Version] = {}

    def forget(self) -> None:
        self._found.clear()
        self._versions.clear()

    def state(self, use: str) -> str:
        """Fingerprint what this use of a path would find now."""
        return self._find([use])[0].state

    def hold(self, inputs: Inputs, aliases: str) -> bool:
        facts = self._find([use for use, _ in inputs])
        return [fact.state for fact in facts] == [then for _, then in inputs] and _aliases(facts) == aliases

    def aliases(self, inputs: Inputs) -> str:
        return _aliases(self._find([use for use, _ in inputs]))

    def _find(self, uses: list[str]) -> list[_Fact]:
        """All at once, since a HIP file has more than a thousand uses, and this loop is most of a hit."""
        found, versions = self._found, self._versions
        for use in filterfalse(found.__contains__, uses):
            fact = _facts.get(use)
            if not fact or (versions.get(fact.witness) or self._version(fact.witness)) != fact.version:
                fact = self._learn(use)
            found[use] = fact
        return [found[use] for use in uses]

    def _version(self, path: str) -> Version:
        try:
            version = self._versions[path] = _version_of(os.stat(path))
        except OSError:
            return ()
        return version

    def _learn(self, use: str) -> _Fact:
        how, path = use[0], from_portable(use[1:])
        try:
            fact = self._look(how, path)
        except OSError as error:
            state = f"error {error.errno}"
            fact = _absence(path) if state == MISSING and how in (READ, STAT, LINK) else _Fact(state)
        if fact.version:
            _facts[use] = fact
        return fact

    def _look(self, how: str, path: str) -> _Fact:
        if how == CPU:
            lines = read(CPU_INFO).splitlines()
            return _Fact(digest(sorted({line for line in lines if line.startswith(_PROCESSOR_FIELDS)})))
        if how == LIST:
            return _Fact(digest(sorted((each.name, each.is_dir(follow_symlinks=False)) for each in os.scandir(path))))
        if how == _FIRST_LINES:
            path, _, count = path.rpartition(":")
            return _Fact(digest(read(path).splitlines()[: int(count)]))
        if how == PROGRAM:  # a program finds its other files from where it really lies
            return _Fact(to_portable(os.path.realpath(path)))
        status = os.lstat(path) if how == LINK else os.stat(path)
        mode, inode = status.st_mode, (status.st_dev, status.st_ino)
        if stat.S_ISLNK(mode):
            return _Fact(f"link {os.readlink(path)}")
        if stat.S_ISDIR(mode):
            return _Fact(FOLDER, (inode,))
        if not stat.S_ISREG(mode):
            return _Fact(SPECIAL)
        if how != READ:
            return _Fact(f"file {mode & 0o500:o} {status.st_size}", (inode,))
        version = _settled_version(status)
        is_worth_storing = status.st_size >= _WORTH_STORING
        content = self._stored_digest(path, version[1:]) if version and is_worth_storing else digest_file(path)
        return _Fact(f"file {mode & 0o500:o} {content}", (inode, (content, int(status.st_mtime))), path, version)

    def _stored_digest(self, path: str, version: Version) -> str:
        """Spare each build from reading the whole compiler. Images have different files at the same paths."""
        key = digest("digest", os.environ.get("ROCM_MATRIX_TOOLCHAIN"), os.path.abspath(path), version)
        if stored := self._storage.get(key):
            return stored.decode()
        content = digest_file(path)
        with suppress(OSError):
            self._storage.put(key, content.encode())
        return content


def _aliases(facts: list[_Fact]) -> str:
    """Which of the paths are one file. `#pragma once` goes by the inode in clang, and by text and date in GCC."""
    first: dict[object, int] = {}
    pairs = [
        (index, kind, first[identity])
        for index, fact in enumerate(facts)
        if fact.identities
        for kind, identity in enumerate(fact.identities)
        if first.setdefault(identity, index) != index
    ]
    return digest(pairs)


def is_binary(program: str) -> bool:
    """Each command asks this of several programs, and to open a file of the image is slow under some engines."""
    version = _settled_version(os.stat(program))
    if version in _binaries:
        return True
    is_elf = read(program, 4) == b"\x7fELF"
    if is_elf and version:
        _binaries.add(version)
    return is_elf


def _version_of(status: os.stat_result) -> Version:
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns


def _settled_version(status: os.stat_result) -> Version | None:
    """None if it could change and keep its version. So can all in /proc and /sys, which has no size."""
    return _version_of(status) if status.st_size and time.time_ns() - status.st_ctime_ns >= _SETTLED_NS else None


def _absence(path: str) -> _Fact:
    """One look at a folder then shows that the hundreds of headers that were not in it are still missing."""
    folder = os.path.dirname(path) or "."
    with suppress(OSError):
        version = _settled_version(os.stat(folder))
        if not os.path.lexists(path):  # a link that leads nowhere can come to life with no change to its folder
            return _Fact(MISSING, (), folder, version)
    return _Fact(MISSING)


def stamp(status: os.stat_result) -> str:
    """As observe.c writes it."""
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"


def first_lines(path: str, count: int) -> str:
    """The use of no more than a file's first lines."""
    return f"{_FIRST_LINES}{to_portable(path)}:{count}"


def files_read(inputs: Inputs) -> list[tuple[str, str]]:
    """The path and the digest of each regular file whose content counts."""
    return [
        (from_portable(use[1:]), state.rpartition(" ")[2])
        for use, state in inputs
        if use[0] == READ and state.startswith("file ")
    ]
