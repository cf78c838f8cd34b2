"""The `.llvm.offloading` section, where clang's new driver keeps device code that is not linked yet."""

from orchestrator.audit.facts import Bundle, CodeObject
from orchestrator.audit.formats.code_object import read_code_object
from orchestrator.audit.formats.region import Damaged, Region

_MAGIC = b"\x10\xff\x10\xad"
_HEADER_BYTES = 32
_MAX_STRINGS = 256
_WHAT = "an LLVM offload binary"


def read_offload_binaries(region: Region) -> Bundle:
    """An object has one offload binary for each target; together they are its bundle."""
    code_objects = []
    while (region := region.without_padding()).size:
        magic, version, size, entry = region.unpack("<4sIQQ8x", 0, _WHAT)
        if magic != _MAGIC or size < _HEADER_BYTES:
            raise Damaged(f"it has other bytes where {_WHAT} should start")
        if version != 1:
            raise Damaged(f"{_WHAT} has version {version}; only version 1 is known")
        code_objects.append(_read_entry(region.part(0, size, _WHAT), entry))
        region = region.after(size)
    return tuple(code_objects)


def _read_entry(region: Region, entry: int) -> CodeObject:
    strings, count, image, image_size = region.unpack("<8xQQQQ", entry, _WHAT)
    pairs = (region.unpack("<QQ", strings + 16 * index, _WHAT) for index in range(min(count, _MAX_STRINGS)))
    target = {_string(region, key): _string(region, value) for key, value in pairs}.get("arch") or "unknown"
    content = region.part(image, image_size, f"the code for {target}")
    return read_code_object(content, target) if target.startswith("gfx") else CodeObject(target)


def _string(region: Region, offset: int) -> str:
    return region.peek(256, offset).partition(b"\0")[0].decode(errors="replace")
