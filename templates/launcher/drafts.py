"""The files that a compile makes on its way to an object."""

from __future__ import annotations

import itertools
import os
from contextlib import ExitStack

_numbers = itertools.count()


class Drafts(ExitStack):
    """They lie beside the object, as clang's own do, so that the last step is a rename. Leaving removes the rest."""

    def __init__(self, output: str) -> None:
        super().__init__()
        self._output = output

    def new(self) -> str:
        path = f"{self._output}.{os.getpid()}.{next(_numbers)}.tmp"
        self.callback(discard, path)
        return path

    def holding(self, content: bytes) -> str:
        path = self.new()
        write(path, content)
        return path


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def write(path: str, content: bytes) -> None:
    discard(path)  # ccache may have made it a hard link to its own copy
    with open(path, "wb") as file:
        file.write(content)


def discard(path: str) -> None:
    if os.path.exists(path):
        os.remove(path)
