"""A library, program or object: its CPU architecture, what it needs, and the device code it embeds."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from elftools.elf.hash import ELFHashSection, GNUHashSection
from elftools.elf.sections import Section, SymbolTableSection

from orchestrator.audit.facts import Binary, Bundle
from orchestrator.audit.formats.bundles import PLAIN_MAGIC, code_reader, read_bundles, read_offload_binaries
from orchestrator.audit.formats.code_object import read_code_object, target_of
from orchestrator.audit.formats.cuda_fatbin import read_fatbins
from orchestrator.audit.formats.parsing import NotRead, open_elf, section_region
from orchestrator.core.archives.region import Damaged, Inflation, Region

_ENTRY_SECTION = PLAIN_MAGIC.decode()
_CUDA_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
_DEVICE_SECTIONS = (".hip_fatbin", ".llvm.offloading", *_CUDA_SECTIONS, _ENTRY_SECTION)
_MAX_VERSIONS = 256
_MAX_NAMES = 32 << 20
_UNAME = {"EM_386": "i686", "EM_PPC64": "ppc64le", "EM_RISCV": "riscv64", "EM_LOONGARCH": "loongarch64"}

ElfKind = Literal["program", "library", "object", "device code", "other"]
_KINDS: dict[str, ElfKind] = {"ET_EXEC": "program", "ET_DYN": "library", "ET_REL": "object"}
_Sections = list[tuple[Section, Region]]


class ElfHeaders(NamedTuple):
    """What the headers say, which is quick to read however much device code the file has."""

    kind: ElfKind = "other"
    machine: str | None = None
    """The CPU architecture, as `uname -m` spells it."""
    has_device_code: bool = False
    fatbin: slice = slice(0, 0)
    """Where the section .hip_fatbin lies in the file."""
    needed: tuple[str, ...] = ()
    soname: str | None = None
    run_paths: tuple[str, ...] = ()


def read_headers(path: Path) -> ElfHeaders:
    """A file that is not ELF, or is damaged, is of the kind "other". Reporting damage is left to the audit."""
    with suppress(Damaged), path.open("rb") as file, open_elf(region := Region.of(file)) as elf:
        return _headers(elf, [] if _is_object_without_device_code(elf, region) else _sections(elf, region))
    return ElfHeaders()


def read_elf(name: str, region: Region, inflation: Inflation, *, with_kernels: bool = True) -> Binary:
    """Without kernels, only the targets are read, which for a library of gigabytes saves most time and memory."""
    with open_elf(region) as elf:
        if elf["e_machine"] == "EM_AMDGPU":
            return Binary(name, ((read_code_object(region, None),),))
        if elf["e_machine"] == "EM_CUDA":
            return Binary(name)
        sections = _sections(elf, region)
        if not sections:
            raise NotRead("an ELF file with no section table, such as UPX makes")
        if any(section.name == "pydata" for section, _ in sections):
            raise NotRead("a program packed by PyInstaller")
        headers = _headers(elf, sections)
        bundles = tuple(bundle for bundle in _bundles(sections, inflation, with_kernels) if bundle)
        return Binary(
            name,
            bundles=bundles,
            machine=headers.machine,
            loadable=any(isinstance(section, DynamicSection) and part.size for section, part in sections),
            needed=headers.needed,
            program=headers.kind == "program",
            soname=headers.soname,
            run_paths=headers.run_paths,
            versions=tuple(sorted(_needed_versions(sections))),
            host_stubs=_host_stubs(sections) if bundles and with_kernels else (),
        )


def dynamic_symbols(path: Path, names: Collection[str]) -> dict[str, bool]:
    """For each of these names that the file's dynamic symbol table has: whether it is defined, and not imported."""
    with path.open("rb") as file, open_elf(Region.of(file)) as elf:
        table = elf.get_section_by_name(".dynsym")
        symbols = table.iter_symbols() if isinstance(table, SymbolTableSection) else ()
        return {symbol.name: symbol["st_shndx"] != "SHN_UNDEF" for symbol in symbols if symbol.name in names}


def defined_symbols(path: Path, names: Collection[str]) -> set[str]:
    """Return those of these names that a library exports. A linker script or a damaged file exports none.

    It asks the hash table, since listing the symbols of a HIP library takes seconds.
    """
    with suppress(Damaged), path.open("rb") as file, open_elf(Region.of(file)) as elf:
        for table in elf.iter_sections():
            if isinstance(table, GNUHashSection | ELFHashSection):
                symbols = map(table.get_symbol, names)
                return {symbol.name for symbol in symbols if symbol and symbol["st_shndx"] != "SHN_UNDEF"}
    return set()


def _sections(elf: ELFFile, region: Region) -> _Sections:
    return [(section, section_region(region, section)) for section in elf.iter_sections()]


def _is_object_without_device_code(elf: ELFFile, region: Region) -> bool:
    """A C++ object has a section for each inline function, so searching their names is far quicker than parsing."""
    if elf["e_type"] != "ET_REL":
        return False
    names = section_region(region, elf.get_section(elf.get_shstrndx()))
    text = names.peek(_MAX_NAMES)
    return len(text) == names.size and not any(name.encode() in text for name in _DEVICE_SECTIONS)


def _headers(elf: ELFFile, sections: _Sections) -> ElfHeaders:
    if elf["e_machine"] == "EM_AMDGPU":
        return ElfHeaders("device code")
    by_name = {section.name: (section["sh_offset"], part.size) for section, part in sections}
    dynamic = [section for section, part in sections if isinstance(section, DynamicSection) and part.size]
    tags = [vars(tag) for section in dynamic for tag in section.iter_tags()]
    start, size = by_name.get(".hip_fatbin", (0, 0))
    return ElfHeaders(
        # A position-independent program has the type of a library, and names the loader that starts it.
        kind="program" if ".interp" in by_name else _KINDS.get(elf["e_type"], "other"),
        machine=_machine(elf),
        has_device_code=any(name.startswith(_DEVICE_SECTIONS) for name in by_name),
        fatbin=slice(start, start + size),
        needed=tuple(tag["needed"] for tag in tags if "needed" in tag),
        soname=next((tag["soname"] for tag in tags if "soname" in tag), None),
        run_paths=tuple(path for tag in tags for path in tag.get("runpath", tag.get("rpath", "")).split(":") if path),
    )


def _needed_versions(sections: _Sections) -> set[str]:
    # No table has more entries than fit in it, whatever its counts say.
    return {
        version.name
        for section, part in sections
        if isinstance(section, GNUVerNeedSection) and part.size
        for _, versions in islice(section.iter_versions(), min(part.size // 16, _MAX_VERSIONS))
        for version in islice(versions, min(part.size // 16, _MAX_VERSIONS))
    }


def _host_stubs(sections: _Sections) -> tuple[str, ...]:
    tables = [part for section, part in sections if section.name in (".strtab", ".dynstr") and part.size < _MAX_NAMES]
    # A name can have a suffix, as in NAME.cold. In an object it shares its bytes with its section's, .text.NAME.
    words = (word for table in tables for word in table.peek(table.size).replace(b".", b"\0").split(b"\0"))
    names = {word for word in words if b"__device_stub__" in word}
    return tuple(sorted(name.decode(errors="replace") for name in names))


def _machine(elf: ELFFile) -> str:
    name = str(elf["e_machine"])
    return _UNAME.get(name, name.removeprefix("EM_").lower())


def _bundles(sections: _Sections, inflation: Inflation, with_kernels: bool) -> Iterator[Bundle]:
    for section, region in sections:
        if section.name == ".hip_fatbin":
            yield from read_bundles(region, inflation, code_reader(with_kernels))
        elif section.name == ".llvm.offloading":
            yield from read_offload_binaries(region)
        elif section.name in _CUDA_SECTIONS:
            yield from read_fatbins(region)
    # With -fgpu-rdc, the old driver gives each entry of the bundle a section of its own.
    yield tuple(
        read_code_object(region, target)
        for section, region in sections
        if section.name.startswith(_ENTRY_SECTION) and (target := target_of(section.name))
    )
