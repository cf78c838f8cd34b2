"""Lets each piece of HIP device code leave the workspace once. Bytes decide what is the same code.

    device_code.py KEEP

It runs in the artifacts folder, on the toolchain's own Python. An object whose device code is in a library or a
program is removed, unless its path matches the pattern KEEP. Large device code is then cut out of each binary, for
orchestrator/run/shared_device_code.py to put back.
"""

import mmap
import os
import re
import shutil
import struct
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Dict, Iterator, List, NamedTuple, Optional

_PIECES = Path("device-code")
_WORTH_CUTTING = 4 << 20
_BUNDLE_MAGICS = (b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB")
_BLOCK = 1 << 18

_ELF_HEADER = struct.Struct("<16xH22xQ12xHH")  # the type, the section table, its length, the section of names
_SECTION = struct.Struct("<II16xQQ24x")  # the name, the type, the offset, the size
_RELOCATABLE, _PROGBITS = 1, 1


class Code(NamedTuple):
    """Where a file holds its device code."""

    path: Path
    start: int
    size: int
    kind: str = "linked"
    """Or "object", or "archive"."""


def main() -> None:
    paths = sorted(Path(parent, name) for parent, _, names in os.walk(".") for name in names)
    found = [code for code in map(_find_code, paths) if code]
    collected = [code for code in found if code.path.parts[0] == "files"]
    objects = [code for code in collected if code.kind == "object" and not re.search(sys.argv[1], str(code.path))]
    for product in collected:
        if objects and product.kind != "object":
            objects = _remove_those_in(product, objects)
    _cut_out([code for code in found if code.kind == "linked" and code.size >= _WORTH_CUTTING])


def _find_code(path: Path) -> Optional[Code]:
    """None for a damaged file too, which then leaves whole, for the audit to report."""
    if path.is_symlink() or not path.is_file():
        return None
    with suppress(OSError, ValueError, IndexError, OverflowError, struct.error), _mapped(path) as content:
        if content[:7] == b"!<arch>":
            return Code(path, 0, len(content), "archive")
        if content[:6] == b"\x7fELF\x02\x01":
            elf_type, table, count, names = _ELF_HEADER.unpack_from(content)
            sections = list(_SECTION.iter_unpack(content[table : table + count * _SECTION.size]))
            for name, section_type, start, size in sections:
                at = sections[names][2] + name
                is_whole = section_type == _PROGBITS and 0 < size <= len(content) - start
                if is_whole and content[at : at + 12] == b".hip_fatbin\0":
                    return Code(path, start, size, "object" if elf_type == _RELOCATABLE else "linked")
    return None


def _remove_those_in(product: Code, objects: List[Code]) -> List[Code]:
    """Return the other objects."""
    others = []
    with _mapped(product.path) as content:
        starts = list(_bundle_starts(content, product))
        for each in objects:
            with _mapped(each.path) as own:
                is_in = any(_are_equal(own, each.start, content, start, each.size) for start in starts)
            if is_in:
                each.path.unlink()
            else:
                others.append(each)
    return others


def _bundle_starts(content: mmap.mmap, code: Code) -> Iterator[int]:
    for magic in _BUNDLE_MAGICS:
        start = content.find(magic, code.start, code.start + code.size)
        while start >= 0:
            yield start
            start = content.find(magic, start + 1, code.start + code.size)


def _cut_out(binaries: List[Code]) -> None:
    _PIECES.mkdir()
    sizes: Dict[str, int] = {}
    with (_PIECES / "index").open("wb") as index:
        for code in binaries:
            if "\n" in str(code.path):  # the index could not name it
                continue
            with _mapped(code.path) as content, memoryview(content) as view:
                alike = (name for name, size in sizes.items() if size == code.size and _is_piece(name, content, code))
                piece = next(alike, str(len(sizes)))
                if piece not in sizes:
                    sizes[piece] = code.size
                    _write(_PIECES / piece, view[code.start : code.start + code.size])
                # A new file, since this one may be a hard link into the build folder.
                _write(_PIECES / "rest", view[: code.start], view[code.start + code.size :])
            shutil.copymode(code.path, _PIECES / "rest")
            (_PIECES / "rest").replace(code.path)
            index.write(os.fsencode(f"{piece} {code.start} {code.path}\n"))


def _is_piece(name: str, content: mmap.mmap, code: Code) -> bool:
    with _mapped(_PIECES / name) as piece:
        return _are_equal(piece, 0, content, code.start, code.size)


def _are_equal(one: mmap.mmap, start: int, other: mmap.mmap, other_start: int, size: int) -> bool:
    """The first block is short, since most bundles differ in their headers."""
    done, block = 0, 256
    while done < size:
        end = min(done + block, size)
        if one[start + done : start + end] != other[other_start + done : other_start + end]:
            return False
        done, block = end, _BLOCK
    return True


def _write(path: Path, *parts: memoryview) -> None:
    with path.open("wb") as file:
        file.writelines(parts)


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content


if __name__ == "__main__":
    main()
