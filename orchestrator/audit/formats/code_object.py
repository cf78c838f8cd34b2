"""An AMDGPU code object: the target it was compiled for, its kernels, and which of them are stubs."""

import re

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from orchestrator.audit.facts import CodeObject, Kernel
from orchestrator.audit.formats import elf as elf_format
from orchestrator.audit.formats.elf import open_elf, section_region
from orchestrator.audit.formats.region import Damaged, Region

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_SPIRV = b"\x03\x02\x23\x07"
# s_endpgm up to gfx10, and from gfx11 on. A compiler emits neither word on the other generations.
_END_OF_PROGRAM = (b"\x00\x00\x81\xbf", b"\x00\x00\xb0\xbf")
_EMPTY_KERNEL_BYTES = 16
_TARGET_KEY = b"\xadamdhsa.target"
_TARGET_IN_ID = re.compile(r"-(gfx\d[\w:+-]*|amdgcnspirv)$")


def target_of(entry_id: str) -> str:
    """From `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`, or the shorter triple of older drivers."""
    match = _TARGET_IN_ID.search(entry_id)
    return match[1] if match else entry_id


def read_code_object(region: Region, label: str | None) -> CodeObject:
    """`label` is the target that the enclosing bundle files it under, which is how the runtime finds it."""
    magic = region.peek(4)
    if label and magic in (*_BITCODE, _SPIRV):
        return CodeObject(label)
    if magic != elf_format.MAGIC:
        raise Damaged(f"its entry for {label} is not a code object")
    with open_elf(region) as elf:
        if elf["e_machine"] != "EM_AMDGPU":
            raise Damaged(f"its entry for {label} is not AMDGPU code")
        compiled = _compiled_target(elf, region)
        if label and compiled and label.partition(":")[0] != compiled.partition(":")[0]:
            raise Damaged(f"its entry for {label} holds code for {compiled}")
        return CodeObject(label or compiled or "unknown", _kernels(elf, region))


def _compiled_target(elf: ELFFile, region: Region) -> str | None:
    """The metadata note is MessagePack, and names the target from code object version 4 on."""
    note = elf.get_section_by_name(".note")
    _, key, value = (section_region(region, note).peek(region.size) if note else b"").rpartition(_TARGET_KEY)
    if not key:
        return None
    start, length = (2, value[1]) if value[0] == 0xD9 else (1, value[0] & 0x1F)
    return target_of(value[start : start + length].decode(errors="replace"))


def _kernels(elf: ELFFile, region: Region) -> tuple[Kernel, ...]:
    table = elf.get_section_by_name(".dynsym") or elf.get_section_by_name(".symtab")
    if not isinstance(table, SymbolTableSection):
        return ()
    section_region(region, table)
    symbols = {symbol.name: symbol for symbol in table.iter_symbols()}
    code: dict[int, tuple[int, bytes]] = {}
    kernels = []
    for name, symbol in symbols.items():
        index = symbol["st_shndx"]
        # A kernel, unlike a device function, has a descriptor.
        if f"{name}.kd" not in symbols or not isinstance(index, int):
            continue
        if index not in code:
            section = elf.get_section(index)
            code[index] = section["sh_addr"], section_region(region, section).peek(region.size)
        address, text = code[index]
        start = symbol["st_value"] - address
        if not 0 <= start <= len(text) - symbol["st_size"]:
            raise Damaged(f"the kernel {name} lies outside its code object")
        kernels.append(Kernel(name, _is_stub(text, start, start + symbol["st_size"])))
    return tuple(kernels)


def _is_stub(text: bytes, start: int, end: int) -> bool:
    """A kernel that can finish holds s_endpgm. Size says nothing: a stub with printf inlined is kilobytes long."""
    return end - start <= _EMPTY_KERNEL_BYTES or not any(_holds(text, word, start, end) for word in _END_OF_PROGRAM)


def _holds(text: bytes, word: bytes, start: int, end: int) -> bool:
    while (found := text.rfind(word, start, end)) >= 0:
        if (found - start) % len(word) == 0:
            return True
        end = found + len(word) - 1
    return False
