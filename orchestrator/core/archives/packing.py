"""Packing a folder reproducibly: the same files give the same archive, whenever and wherever they were written."""

import stat
import tarfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from typing import IO

import zstandard

from orchestrator.core.archives.content import LARGEST_WINDOW_LOG
from orchestrator.core.digest import walk_files

EPOCH = 315_705_600
"""The time of every file in a reproducible archive: January 1980, which a zip file can hold too."""

_BUFFER = 1 << 18

Opener = Callable[[Path], AbstractContextManager[IO[bytes]]]
"""Opens each file just before it is packed."""


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def write_tar(folder: Path, stream: IO[bytes], top: str = "", opener: Opener = _open) -> None:
    """Write a tar stream that depends only on the names, bytes, executable bits and links of the folder's files."""
    buffers = {"bufsize": _BUFFER, "copybufsize": _BUFFER}
    with tarfile.open(fileobj=stream, mode="w|", format=tarfile.GNU_FORMAT, **buffers) as tar:  # type: ignore[call-overload]
        if top:
            tar.addfile(_member(PurePosixPath(top), tarfile.DIRTYPE, 0o755))
        for path in sorted(folder.rglob("*")):
            name, status = PurePosixPath(top, path.relative_to(folder)), path.lstat()
            if stat.S_ISDIR(status.st_mode):
                tar.addfile(_member(name, tarfile.DIRTYPE, 0o755))
            elif stat.S_ISLNK(status.st_mode):
                link = _member(name, tarfile.SYMTYPE, 0o777)
                link.linkname = str(path.readlink())
                tar.addfile(link)
            elif stat.S_ISREG(status.st_mode):
                member = _member(name, tarfile.REGTYPE, 0o755 if status.st_mode & stat.S_IXUSR else 0o644)
                member.size = status.st_size
                with opener(path) as file:
                    tar.addfile(member, file)


def _member(path: PurePosixPath, kind: bytes, mode: int) -> tarfile.TarInfo:
    member = tarfile.TarInfo(str(path))
    member.type, member.mode, member.mtime = kind, mode, EPOCH
    return member


def pack_folder(folder: Path, archive: Path, opener: Opener = _open) -> None:
    """Write a .tar.zst whose window spans the largest files, so that what programs share is stored once."""
    sizes = sorted((status.st_size for _, status in walk_files(folder)), reverse=True)
    window_log = min(max((2 * sum(sizes[1:2])).bit_length(), 23), LARGEST_WINDOW_LOG)
    parameters = zstandard.ZstdCompressionParameters.from_level(1, window_log=window_log, enable_ldm=True)
    compressor = zstandard.ZstdCompressor(compression_params=parameters)
    with archive.open("xb") as file, compressor.stream_writer(file) as stream:
        write_tar(folder, stream, opener=opener)
