"""The `.llvm.offloading` section, where clang's new driver keeps device code that is not linked yet."""

from collections.abc import Iterator

from orchestrator.audit.facts import Bundle, CodeObject
from orchestrator.audit.formats.code_object import read_code_object, target_of
from orchestrator.audit.formats.region import Damaged, Region

_MAGIC = b"\x10\xff\x10\xad"
_HEADER_BYTES = 32
_ENTRY_BYTES = 40
_STRING_ENTRY_BYTES = {1: 16, 2: 24}
_MAX_COUNT = 256
_WHAT = "an LLVM offload binary"


def read_offload_binaries(region: Region) -> Iterator[Bundle]:
    """Each source file leaves one image for each target, so a target that comes again starts the next bundle."""
    bundle: dict[str, CodeObject] = {}
    for code in _images(region):
        if code.target in bundle:
            yield tuple(bundle.values())
            bundle = {}
        bundle[code.target] = code
    yield tuple(bundle.values())


def _images(region: Region) -> Iterator[CodeObject]:
    while (region := region.without_padding()).size:
        magic, version, size, entries, count = region.unpack("<4sIQQQ", 0, _WHAT)
        if magic != _MAGIC or size < _HEADER_BYTES:
            raise Damaged(f"it has other bytes where {_WHAT} should start")
        if version not in _STRING_ENTRY_BYTES:
            raise Damaged(f"{_WHAT} has version {version}; versions 1 to {max(_STRING_ENTRY_BYTES)} are known")
        binary = region.part(0, size, _WHAT)
        # Version 1 has a single entry, and gives its size in place of the count.
        for index in _indices(1 if version == 1 else count):
            yield from _read_entry(binary, entries + index * _ENTRY_BYTES, _STRING_ENTRY_BYTES[version])
        region = region.after(size)


def _read_entry(binary: Region, entry: int, stride: int) -> Iterator[CodeObject]:
    table, count, image, image_size = binary.unpack("<8xQQQQ", entry, _WHAT)
    pairs = (binary.unpack("<QQ", table + stride * index, _WHAT) for index in _indices(count))
    strings = {_string(binary, key): _string(binary, value) for key, value in pairs}
    content = binary.part(image, image_size, _WHAT)
    if content.size and (target := target_of(f"{strings.get('triple')}-{strings.get('arch')}")):
        yield read_code_object(content, target)


def _indices(count: int) -> range:
    if count > _MAX_COUNT:
        raise Damaged(f"{_WHAT} claims a table of {count} entries; the limit is {_MAX_COUNT}")
    return range(count)


def _string(region: Region, offset: int) -> str:
    return region.peek(256, offset).partition(b"\0")[0].decode(errors="replace")
