"""Where values are kept by key: this build's cache, a read-only one behind it, and remote storage.

Every value carries a checksum of its key and its bytes. One that is damaged, or lies under another's name, counts as
missing, so it is made again.
"""

from __future__ import annotations

import hashlib
import os
import random
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress

from system import HERE, new_folder, read, run, write

_CHECKSUM_SIZE = 16
_DEFAULT_LIMIT = "5Gi"
_SUBFOLDERS = 16
_TRIMS_FOR_EACH_FILL = 20


class Storage:
    def __init__(self, remote: Remote | None = None) -> None:
        self._own = os.environ["ROCM_MATRIX_CACHE"]
        self._read_only = os.environ.get("ROCM_MATRIX_READ_ONLY_CACHE")
        self._remote = remote

    def get(self, key: str) -> bytes | None:
        return next(self.versions(key), None)

    def versions(self, key: str) -> Iterator[bytes]:
        """The value in each place that has one, nearest first. A place is asked only when the caller reads on."""
        own = _load(self._own, key)
        if own is not None:
            with suppress(OSError):
                os.utime(_path(self._own, key))  # what was used longest ago is trimmed first
            yield own
        if self._read_only and (value := _load(self._read_only, key)) is not None:
            yield value
        if self._remote and (sealed := self._remote.get(key)) and (value := _unseal(key, sealed)) is not None:
            if own is None:
                with suppress(OSError):
                    _save(self._own, key, sealed)
            yield value

    def put(self, key: str, value: bytes) -> None:
        packed = zlib.compress(value, 1)
        sealed = _checksum(key, packed) + packed
        _save(self._own, key, sealed)
        if self._remote:
            self._remote.put(key, sealed)


class Remote:
    """ccache as a client of its remote storage, which may be Redis, HTTP or a shared folder.

    Each value is the "object" of one fixed, preprocessed file, and the key is the "compiler's" identity.
    """

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch

    def get(self, key: str) -> bytes | None:
        return self._ccache(key, {})

    def put(self, key: str, value: bytes) -> None:
        path = f"{new_folder(self._scratch)}/value"
        write(path, value)
        self._ccache(key, {"CCACHE_RECACHE": "1", "ROCM_MATRIX_VALUE": path})

    def _ccache(self, key: str, settings: dict[str, str]) -> bytes | None:
        folder = new_folder(self._scratch)  # ccache's local cache starts empty, so the answer is the server's
        passed_on = ("CCACHE_REMOTE_", "CCACHE_SECONDARY_", "CCACHE_LOGFILE", "ROCM_MATRIX_COMMAND", "PATH", "LD_")
        env = {
            **{name: value for name, value in os.environ.items() if name.startswith(passed_on)},
            **dict.fromkeys(("CCACHE_NODIRECT", "CCACHE_NOHASHDIR", "CCACHE_NOINODECACHE", "CCACHE_NOCOMPRESS"), "1"),
            "CCACHE_DIR": folder,
            "CCACHE_TEMPDIR": folder,
            "CCACHE_COMPILERCHECK": f"string:{key}",
            "CCACHE_COMPILERTYPE": "other",
            **settings,
        }
        output = f"{folder}/entry.o"
        done = run(["ccache", f"{HERE}/store.sh", "-c", f"{HERE}/entry.i", "-o", output], env)
        return None if done.returncode else read(output)


def _path(cache: str, key: str) -> str:
    return f"{cache}/{key[0]}/{key[1:]}"


def _checksum(key: str, packed: bytes) -> bytes:
    return hashlib.sha256(key.encode() + packed).digest()[:_CHECKSUM_SIZE]


def _unseal(key: str, sealed: bytes) -> bytes | None:
    packed = sealed[_CHECKSUM_SIZE:]
    return zlib.decompress(packed) if sealed[:_CHECKSUM_SIZE] == _checksum(key, packed) else None


def _load(cache: str, key: str) -> bytes | None:
    try:
        return _unseal(key, read(_path(cache, key)))
    except OSError:
        return None


def _save(cache: str, key: str, sealed: bytes) -> None:
    path = _path(cache, key)
    folder, draft = os.path.dirname(path), f"{path}.{os.urandom(8).hex()}"
    for each in (cache, folder):
        with suppress(FileExistsError):
            os.makedirs(each)
            _share(each, 0o777)
    write(draft, sealed)
    _share(draft, 0o666)
    # Listing a folder is slow, so it is done about once for each twentieth of its share that is written.
    share = _size_limit() / _SUBFOLDERS
    os.replace(draft, path)
    if share and random.random() < len(sealed) * _TRIMS_FOR_EACH_FILL / share:
        _trim(folder, share)


def _share(path: str, mode: int) -> None:
    """Images may have different users. The process's own umask stays, since another thread may start a compiler."""
    if umask := os.environ.get("CCACHE_UMASK"):
        os.chmod(path, mode & ~int(umask, 8))


def _size_limit() -> float:
    """CCACHE_MAXSIZE in bytes, spelt as for ccache. 0 is no limit."""
    text = os.environ.get("CCACHE_MAXSIZE") or _DEFAULT_LIMIT
    size = re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([kMGT])(i?)B?)?\s*", text, re.IGNORECASE)
    if size is None:
        raise ValueError(f"CCACHE_MAXSIZE is {text!r}, which is no size such as 500M or 20G")
    base: int = 1024 if size[3] else 1000
    return float(size[1]) * float(base ** " KMGT".index((size[2] or "G").upper()))


def _trim(folder: str, limit: float) -> None:
    """Remove the files that were used longest ago, until the folder is within the limit."""
    files = []
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # another build may be trimming too
                status = os.stat(f"{parent}/{name}")
                files.append((status.st_mtime, status.st_size, f"{parent}/{name}"))
    for _, size, path in sorted(files, reverse=True):
        limit -= size
        if limit < 0:
            with suppress(OSError):
                os.remove(path)
