"""The files that one pass of the compiler read, as its depfile lists them."""

from __future__ import annotations

import os
import re

from driver_plan import Job

_NEEDS_NO_ESCAPE = re.compile(r'[^"\\<]+')


def prerequisites(depfile: str) -> list[str]:
    with open(depfile, encoding="utf-8", errors="surrogateescape") as file:
        rule = file.read().replace("\\\n", " ").partition("\n")[0]
    escaped = re.findall(r"(?:\\[ #]|\S)+", rule.partition(": ")[2])
    if not escaped:
        raise OSError(f"{depfile} names no file")
    return [path.replace("\\ ", " ").replace("\\#", "#").replace("$$", "$") for path in escaped]


def line_markers(frontend: Job, started_ns: int) -> bytes | None:
    """A text from which ccache learns which files to watch, as it would from the preprocessor's.

    It equals no other text, so ccache finds the result by those files alone. None if they may not be the whole story:
    one changed during the compile, or has the assembler read a file that no depfile names.
    """
    if any("incbin" in word for word in frontend.words):
        return None
    paths = prerequisites(frontend.value("-dependency-file") or "")
    for path in paths:
        with open(path, "rb") as file:
            changed = os.fstat(file.fileno()).st_ctime_ns >= started_ns
            if changed or b"incbin" in file.read() or not _NEEDS_NO_ESCAPE.fullmatch(path):
                return None
    return os.fsencode("".join([f"once_{os.urandom(16).hex()}\n", *(f'# 1 "{path}"\n' for path in paths)]))
