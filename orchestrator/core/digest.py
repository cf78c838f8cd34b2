"""Hashes of content: the same files give the same digest, wherever and whenever they were written."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_folder(folder: Path) -> str:
    """Covers paths, bytes, the executable bit and link targets. Like git, it ignores empty folders."""
    return digest_files(folder, walk_files(folder))


def digest_files(folder: Path, files: Iterable[tuple[str, os.stat_result]]) -> str:
    """The digest that a folder holding only these results of `walk_files` would have."""
    digest = hashlib.sha256()
    for name, status in files:
        if stat.S_ISLNK(status.st_mode):
            kind, content = "link", str((folder / name).readlink())
        else:
            kind, content = "program" if status.st_mode & stat.S_IXUSR else "file", digest_file(folder / name)
        digest.update(os.fsencode(f"{kind}\0{name}\0{content}\0"))
    return digest.hexdigest()


def walk_files(
    folder: str | Path, skip: Callable[[str], bool] = lambda name: False, prefix: str = ""
) -> Iterator[tuple[str, os.stat_result]]:
    """Every file and link, by relative name and in a fixed order, but those to `skip`. No link is followed."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        name = prefix + entry.name
        if skip(name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from walk_files(entry.path, skip, f"{name}/")
        elif entry.is_symlink() or entry.is_file():
            yield name, entry.stat(follow_symlinks=False)
