"""pyelftools, with its many ways of failing on a bad file turned into one."""

from collections.abc import Iterator
from contextlib import contextmanager

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Section

from orchestrator.audit.formats.region import Damaged, Region

MAGIC = b"\x7fELF"
_PARSER_FAULTS = (
    *(ELFError, ConstructError, ArithmeticError, AssertionError, AttributeError),
    *(LookupError, RecursionError, TypeError, ValueError),
)


@contextmanager
def open_elf(region: Region) -> Iterator[ELFFile]:
    try:
        yield ELFFile(region.stream())
    except _PARSER_FAULTS as fault:
        raise Damaged(f"its ELF structure is broken or cut short ({fault})") from fault


def section_region(region: Region, section: Section) -> Region:
    size = 0 if section["sh_type"] == "SHT_NOBITS" else section["sh_size"]
    return region.part(section["sh_offset"] if size else 0, size, f"section {section.name}")
