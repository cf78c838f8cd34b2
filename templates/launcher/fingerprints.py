"""Digests of what a compile depends on and ccache does not look at."""

from __future__ import annotations

import hashlib
import os

from notes import recall, remember

_BUILD_PRODUCTS = (".o", ".d", ".a", ".so", ".tmp", ".pyc", "CMakeFiles", ".git")
_STAGES = ("cc1", "cc1plus", "as", "clang")
_PROGRAM_SEARCH = ("PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX", "LD_LIBRARY_PATH", "LD_PRELOAD")


def digest(words: list[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(words))).hexdigest()


def file_digest(path: str) -> str:
    content = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            content.update(block)
    return content.hexdigest()


def listing_digest(folder: str, *, deep: bool) -> str:
    """Changes when a header appears in the folder, where it may hide another or answer a __has_include."""
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.endswith(_BUILD_PRODUCTS)]
    except OSError:
        return ""
    inner = {entry.name for entry in entries if deep and entry.is_dir(follow_symlinks=False)}
    return digest(sorted(e.name + (listing_digest(e.path, deep=True) if e.name in inner else "") for e in entries))


def find_program(name: str) -> str | None:
    """As shutil.which, whose import would take longer than a cache hit does."""
    paths = [name] if os.sep in name else [os.path.join(folder, name) for folder in os.get_exec_path()]
    return next((path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def program_digest(program: str, *, is_driver: bool = False) -> str:
    """The content of a program and its shared libraries: a distro's clang is a stub in front of libLLVM.

    A driver, or a script around one, also counts the programs that it would start. That is some 200 MB, so the
    answer is kept for as long as none of the files is touched.
    """
    key = digest(["program", _stamp([program]), str(is_driver), *(os.environ.get(n, "") for n in _PROGRAM_SEARCH)])
    note = recall(key)
    if note and _stamp(note[2:]) == note[1]:
        return note[0]
    programs = [program, *(_stages(program) if is_driver else [])]
    files = [file for each in programs for file in (each, *_shared_libraries(each))]
    stamp = _stamp(files)
    content = digest(sorted(map(file_digest, set(map(os.path.realpath, files)))))
    remember(key, [content, stamp, *files])
    return content


def _stamp(files: list[str]) -> str:
    stats = [os.stat(file) for file in files if os.path.exists(file)]
    return digest([*files, *(f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}" for stat in stats)])


def _stages(driver: str) -> list[str]:
    names = (_output([driver, f"-print-prog-name={stage}"]).strip() for stage in _STAGES)
    return [path for path in map(find_program, names) if path]


def _shared_libraries(program: str) -> list[str]:
    listing = _output(["ldd", program]) if find_program("ldd") else ""
    paths = [line.partition(" => ")[2].rpartition(" (")[0] for line in listing.splitlines()]
    return [path for path in paths if os.path.isfile(path)]


def _output(command: list[str]) -> str:
    import subprocess  # not on the path of a plain C or C++ file, once its compiler is known

    return os.fsdecode(subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout)
