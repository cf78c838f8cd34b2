"""Device code that leaves a workspace once, however many files hold it.

A static llama.cpp has dozens of programs, each with the whole backend, in its build folder and again in its install
tree. guest/scripts/workspace/device_code.py cuts the code out of each, and this puts it back when it is needed.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from orchestrator.core.digest import walk_files

FOLDER = "device-code"
"""In the collected artifacts: each piece of code, named by a number, and an index of where it was cut out."""
_INDEX_LINE = re.compile(rb"^(\d{1,9}) (\d{1,18}) (.+)$", re.MULTILINE)


class SharedDeviceCode:
    def __init__(self, artifacts: Path) -> None:
        """Give each cut file its length back, with a hole that takes no space, so that its headers can be read."""
        self.folder = artifacts / FOLDER
        index = self.folder / "index"
        lines = _INDEX_LINE.findall(index.read_bytes()) if index.is_file() else []
        cuts = {os.fsdecode(name): (self.folder / piece.decode(), int(offset)) for piece, offset, name in lines}
        # The build may have written the index, so only the names of files that did come out are taken from it.
        self._holes = {
            artifacts / name: cuts[name]
            for name, status in walk_files(artifacts)
            if name in cuts and not (artifacts / name).is_symlink() and cuts[name][1] <= status.st_size
        }
        for path, (code, offset) in self._holes.items():
            _open_hole(path, offset, code.stat().st_size)

    def code_of(self, path: Path) -> Path | None:
        """Return the file that has this one's device code. Files with the same code get the same answer."""
        return self._holes[path][0] if path in self._holes else None

    def fill(self, path: Path) -> None:
        if path in self._holes:
            code, offset = self._holes.pop(path)
            with path.open("r+b") as file, code.open("rb") as piece:
                file.seek(offset)
                shutil.copyfileobj(piece, file, 1 << 20)

    def move(self, path: Path, to: Path) -> None:
        to.parent.mkdir(parents=True, exist_ok=True)
        path.rename(to)
        if path in self._holes:
            self._holes[to] = self._holes.pop(path)

    @contextmanager
    def consume(self, path: Path) -> Iterator[IO[bytes]]:
        """Open the whole file, and remove it afterwards, so that only one at a time takes its full size on disk."""
        self.fill(path)
        with path.open("rb") as file:
            yield file
        path.unlink()


def _open_hole(path: Path, offset: int, size: int) -> None:
    with path.open("rb") as cut:
        path.unlink()
        with path.open("xb") as whole:
            whole.write(cut.read(offset))
            whole.truncate(whole.seek(size, os.SEEK_CUR))
            shutil.copyfileobj(cut, whole, 1 << 20)
        path.chmod(os.fstat(cut.fileno()).st_mode)
