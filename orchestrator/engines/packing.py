"""Files on their way into a workspace, as tar archives."""

import io
import stat
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

BLOCK_BYTES = 1 << 20
_OLDEST_MTIME = 315_705_600  # a wheel is a zip file, whose calendar starts in 1980
# ccache distrusts a file as new as the compile, ninja loops on one from the future, and engines' clocks differ.
_LEAST_AGE_SECONDS = 3600


class Owner(NamedTuple):
    uid: int = 0
    gid: int = 0


@contextmanager
def packed_path(local: Path, name: str, owner: Owner, spool: Path) -> Iterator[IO[bytes]]:
    """Links inside a folder stay links: following one would carry this machine's files in."""
    with tempfile.TemporaryFile(buffering=BLOCK_BYTES, dir=spool) as file:
        with tarfile.TarFile(fileobj=file, mode="w", copybufsize=BLOCK_BYTES) as tar:
            tar.add(local.resolve(), name, filter=lambda member: _normalised(member, owner))
        file.seek(0)
        yield file


def packed_text(text: str, name: str, owner: Owner, *, executable: bool) -> IO[bytes]:
    content = text.encode(errors="surrogateescape")
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = len(content), 0o755 if executable else 0o644, int(time.time())
    _normalised(member, owner)
    return _single(member, content)


def packed_open_folder(name: str, owner: Owner) -> IO[bytes]:
    """An empty folder that every user may write in."""
    member = tarfile.TarInfo(name)
    member.type, member.mode, (member.uid, member.gid) = tarfile.DIRTYPE, 0o777, owner
    return _single(member, b"")


def _single(member: tarfile.TarInfo, content: bytes) -> IO[bytes]:
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as tar:
        tar.addfile(member, io.BytesIO(content))
    file.seek(0)
    return file


def _normalised(member: tarfile.TarInfo, owner: Owner) -> tarfile.TarInfo | None:
    if member.isdev():
        return None
    member.uid, member.gid = owner
    member.uname = member.gname = ""
    member.mode = 0o755 if member.isdir() or member.mode & stat.S_IXUSR else 0o644
    member.mtime = int(max(_OLDEST_MTIME, min(member.mtime, time.time() - _LEAST_AGE_SECONDS)))
    return member
