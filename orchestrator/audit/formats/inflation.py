"""The limit on what one file may decompress to."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile

from orchestrator.audit.formats.region import Damaged, Region

ALLOWANCE = 256 << 20
RATIO = 200
LARGEST = 8 << 30
_IN_MEMORY = 32 << 20


class Inflation:
    """Shared by all that is nested in one file, so that many small bombs count as one."""

    def __init__(self, file_size: int) -> None:
        self._limit = ALLOWANCE + RATIO * file_size
        self._used = 0

    @contextmanager
    def spool(self, chunks: Iterable[bytes], declared: int, what: str) -> Iterator[Region]:
        """Collect what a decompressor yields, which must be exactly as long as its header declared."""
        if declared > LARGEST:
            raise Damaged(f"{what} would decompress to {declared >> 20} MiB; the limit is {LARGEST >> 20} MiB")
        self._used += declared
        if self._used > self._limit:
            raise Damaged(
                f"{what} would take the decompressed size past {self._limit >> 20} MiB, "
                f"the limit for this file ({ALLOWANCE >> 20} MiB plus {RATIO} times its size)"
            )
        with SpooledTemporaryFile(_IN_MEMORY) as spooled:
            for chunk in chunks:
                if spooled.tell() + len(chunk) > declared:
                    raise Damaged(f"{what} decompresses to more than the {declared} bytes that it declares")
                spooled.write(chunk)
            if spooled.tell() < declared:
                raise Damaged(f"{what} decompresses to {spooled.tell()} of the {declared} bytes that it declares")
            yield Region.of(spooled)
