"""Files, digests and processes."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

HERE = os.path.dirname(os.path.abspath(__file__))


class JobFailed(Exception):
    def __init__(self, exit_code: int, stdout: bytes, stderr: bytes) -> None:
        super().__init__(exit_code)
        self.exit_code = exit_code
        self.stdout = stdout
        self.stderr = stderr


class CannotObserve(Exception):
    """No compile of this toolchain can be cached here."""


class NotRepeatable(Exception):
    """The command needs something that only the client has, or must run only once. What a worker made of it is void."""


class MustRunInTurn(Exception):
    """A step that ran out of turn was about to write a file other than its product and its depfile."""


def digest(*parts: object) -> str:
    """The parts are strings, numbers, bytes, and lists or tuples of them."""
    return digest_bytes(ascii(parts).encode())


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:40]


def digest_file(path: str) -> str:
    content = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while block := file.read(1 << 18):
            content.update(block)
    return content.hexdigest()[:40]


def read(path: str, size: int = -1) -> bytes:
    with open(path, "rb") as file:
        return file.read(size)


def write(path: str, content: bytes) -> None:
    discard(path)  # as compilers do: it may be a link
    with open(path, "wb") as file:
        file.write(content)


def discard(path: str) -> None:
    if os.path.lexists(path):
        os.remove(path)


def new_name(parent: str) -> str:
    """For a temporary folder that a hit has no use for, and so is made later."""
    return f"{parent}/compile-{os.urandom(8).hex()}"


def new_folder(parent: str) -> str:
    folder = new_name(parent)
    os.makedirs(folder)
    return folder


@contextmanager
def scratch_name() -> Iterator[str]:
    """The name of one command's temporary folder, which is removed afterwards if it was made."""
    temporary = os.path.abspath(os.environ["ROCM_MATRIX_TMP"])
    os.makedirs(temporary, exist_ok=True)  # GCC looks at it, so it is among a step's inputs
    scratch = new_name(temporary)
    try:
        yield scratch
    finally:
        if os.path.exists(scratch):
            shutil.rmtree(scratch)


def is_stream(path: str) -> bool:
    """Whether a command that names this path means standard input or output, a pipe or a device."""
    return path == "-" or (os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path))


def find_program(word: str) -> str:
    """The file that a command with this first word would start, if there is any."""
    return word if "/" in word else shutil.which(word) or word


def run(command: list[str], env: dict[str, str]) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
