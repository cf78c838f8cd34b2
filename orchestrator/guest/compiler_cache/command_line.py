"""How the launcher changes a compiler's command line. Nothing else in the launcher can change an object."""

from __future__ import annotations

import os

from system import digest

FORMAT = 5
"""In every key. Raise it when entries change their form, or when stored ones may be wrong."""

_PORTABLE_ROOT = "<root>"
_PATH_OPTIONS = ("-isystem", "-iquote", "-I", "")


def moving_root() -> str:
    """The cell's folder on the host engine, where each cell has another. Empty in a container."""
    return os.environ.get("ROCM_MATRIX_MOVING_ROOT", "")


def with_relative_paths(command: list[str]) -> list[str]:
    """What ccache's base_dir does, so that builds in different folders share their results."""
    return [command[0], *map(_relative, command[1:])] if moving_root() else command


def _relative(word: str) -> str:
    for option in _PATH_OPTIONS:
        if f"{word}/".startswith(f"{option}{moving_root()}/"):
            path = word[len(option) :]
            relative = os.path.relpath(path)
            return option + relative if os.path.realpath(relative) == os.path.realpath(path) else word
    return word


def with_unit_id(command: list[str], output: str) -> list[str]:
    """clang's own id for a HIP translation unit hashes the whole command line, targets and macros included."""
    if any(word.startswith(("-cuid=", "-fuse-cuid=")) for word in command):
        return command
    sources = [word for word in command[1:] if word.endswith((".hip", ".cu", ".cpp", ".cc", ".cxx", ".c"))]
    paths = [to_portable(os.path.abspath(path)) for path in (*sources, output) if not path.startswith("-")]
    # The bracket keeps the driver quiet about the id where the file turns out not to be HIP.
    unit_id = ["--start-no-unused-arguments", f"-cuid={digest(paths)[:16]}", "--end-no-unused-arguments"]
    return [command[0], *unit_id, *command[1:]]


def to_portable(path: str) -> str:
    root = moving_root()
    return _PORTABLE_ROOT + path[len(root) :] if root and f"{path}/".startswith(f"{root}/") else path


def from_portable(path: str) -> str:
    return moving_root() + path[len(_PORTABLE_ROOT) :] if path.startswith(_PORTABLE_ROOT) else path
