"""Digests of what a compile depends on and ccache does not look at."""

from __future__ import annotations

import hashlib
import os

_BUILD_PRODUCTS = (".o", ".d", ".a", ".so", ".tmp")


def digest(words: list[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(words))).hexdigest()


def file_digest(path: str) -> str:
    content = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            content.update(block)
    return content.hexdigest()


def listing_digest(folder: str) -> str:
    """Changes when a header appears in the folder, where it may hide another or answer a __has_include."""
    try:
        return digest(sorted(name for name in os.listdir(folder) if not name.endswith(_BUILD_PRODUCTS)))
    except OSError:
        return ""


def find_program(name: str) -> str | None:
    """As shutil.which, whose import would take longer than a cache hit does."""
    paths = [name] if os.sep in name else [os.path.join(folder, name) for folder in os.get_exec_path()]
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def program_digest(program: str) -> str:
    """The content of a program and its shared libraries: a distro's clang is a stub in front of libLLVM.

    That is some 200 MB, so the answer is kept in the cache folder for as long as none of the files is touched.
    """
    program = os.path.realpath(program)
    loader = [os.environ.get(name, "") for name in ("LD_LIBRARY_PATH", "LD_PRELOAD")]
    cache = os.environ.get("CCACHE_DIR")
    note = os.path.join(cache, "programs", digest([_stamp([program]), *loader])) if cache else None
    known = _recall(note) if note else None
    if known:
        return known
    files = [program, *_shared_libraries(program)]
    stamp = _stamp(files)
    content = digest([file_digest(file) for file in files])
    if note:
        _remember(note, [content, stamp, *files])
    return content


def _stamp(files: list[str]) -> str:
    stats = [os.stat(file) for file in files]
    return digest([*files, *(f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}" for stat in stats)])


def _recall(note: str) -> str | None:
    try:
        with open(note, "rb") as file:
            content, stamp, *files = os.fsdecode(file.read()).split("\0")
        return content if _stamp(files) == stamp else None
    except (OSError, ValueError):
        return None


def _remember(note: str, fields: list[str]) -> None:
    draft = f"{note}.{os.urandom(8).hex()}"
    try:
        os.makedirs(os.path.dirname(note), exist_ok=True)
        with open(draft, "wb") as file:
            file.write(os.fsencode("\0".join(fields)))
        os.replace(draft, note)
    except OSError:
        pass  # a cache that cannot be written costs time only


def _shared_libraries(program: str) -> list[str]:
    import subprocess

    if find_program("ldd") is None:
        return []
    listing = os.fsdecode(subprocess.run(["ldd", program], capture_output=True, check=False).stdout)
    paths = [line.partition(" => ")[2].rpartition(" (")[0] for line in listing.splitlines()]
    return [path for path in paths if os.path.isfile(path)]
