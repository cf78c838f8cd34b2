"""What the launcher keeps beside ccache's entries. A note that is lost, or cannot be written, costs time only."""

from __future__ import annotations

import os

_FOLDER = "launcher-notes-1"
_END = "end"  # tells a whole note from one that a power cut left short


def recall(key: str) -> list[str] | None:
    try:
        with open(_path(key), "rb") as file:
            *fields, last = os.fsdecode(file.read()).split("\0")
    except (OSError, KeyError):
        return None
    return fields if last == _END else None


def remember(key: str, fields: list[str]) -> None:
    if "CCACHE_DIR" not in os.environ:
        return
    path = _path(key)
    draft = f"{path}.{os.urandom(8).hex()}"
    usual = os.umask(0)
    try:
        os.umask(int(os.environ.get("CCACHE_UMASK") or f"{usual:o}", 8))  # images with different users share a cache
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(draft, "wb") as file:
            file.write(os.fsencode("\0".join([*fields, _END])))
        os.replace(draft, path)
    except OSError:
        pass
    finally:
        os.umask(usual)


def _path(key: str) -> str:
    return f"{os.environ['CCACHE_DIR']}/{_FOLDER}/{key}"
