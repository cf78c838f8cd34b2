"""The machine's faults that both engines meet."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.core.errors import BadInput, MachineError


def says_disk_full(text: str) -> bool:
    phrases = ("no space left on device", "disk quota exceeded", "enough free space", "not enough free disk space")
    return any(phrase in text.lower() for phrase in phrases)


def disk_full(detail: str) -> MachineError:
    return MachineError(
        f"The disk is full: {detail}",
        cause="disk-full",
        fix="Free some space, for example with `rocm-matrix clean`. A toolchain image takes 5 GB or more.",
    )


def no_such_folder(path: str) -> BadInput:
    return BadInput(
        f"The build left no folder {path}.", cause="output-missing", fix="Read the build's log for what removed it."
    )


@contextmanager
def disk_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise disk_full(str(error)) from error
        raise
