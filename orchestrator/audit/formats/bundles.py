"""clang's offload bundles, plain and compressed, as they follow each other in a section."""

import hashlib
import struct
import zlib
from collections.abc import Iterator

import zstandard

from orchestrator.audit.facts import Bundle
from orchestrator.audit.formats.code_object import read_code_object, target_of
from orchestrator.audit.formats.inflation import Inflation
from orchestrator.audit.formats.region import Damaged, Region

PLAIN_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
_MAX_ENTRIES = 1024
_MAX_ID_BYTES = 1024
# After magic, version and method: the total size (not in version 1), the decompressed size, and a hash.
_COMPRESSED_HEADERS = {1: "<8xI8s", 2: "<8xII8s", 3: "<8xQQ8s"}
# zstd expands at most 32,768-fold and its streaming interface has no output limit, so this bounds one step.
_FEED_BYTES = 1024


def read_bundles(region: Region, inflation: Inflation) -> Iterator[Bundle]:
    while (region := region.without_padding()).size:
        if region.peek(len(COMPRESSED_MAGIC)) == COMPRESSED_MAGIC:
            bundle, size = _read_compressed(region, inflation)
        else:
            bundle, size = _read_plain(region)
        yield bundle
        region = region.after(size)


def _read_plain(region: Region) -> tuple[Bundle, int]:
    magic, count = region.unpack("<24sQ", 0, "an offload bundle's header")
    if magic != PLAIN_MAGIC:
        raise Damaged("it has other bytes where an offload bundle should start")
    if count > _MAX_ENTRIES:
        raise Damaged(f"an offload bundle claims {count} entries; the limit is {_MAX_ENTRIES}")
    entries = []
    end = 32
    for _ in range(count):
        offset, size, id_size = region.unpack("<QQQ", end, "an offload bundle's table")
        if id_size > _MAX_ID_BYTES:
            raise Damaged(f"an offload bundle has an entry whose name is {id_size} bytes long")
        entries.append((offset, size, region.read(end + 24, id_size, "an offload bundle's table")))
        end += 24 + id_size
    code_objects = []
    for offset, size, raw_id in sorted(entry for entry in entries if entry[1]):
        entry_id = raw_id.decode(errors="replace")
        if offset < end:
            raise Damaged("the entries of an offload bundle overlap")
        target = target_of(entry_id)
        content = region.part(offset, size, f"the code for {target or entry_id}")
        end = offset + size
        if target:
            code_objects.append(read_code_object(content, target))
    return tuple(code_objects), end


def _read_compressed(region: Region, inflation: Inflation) -> tuple[Bundle, int]:
    what = "a compressed offload bundle"
    version, method = region.unpack("<4xHH", 0, what)
    if version not in _COMPRESSED_HEADERS:
        raise Damaged(f"{what} has version {version}; versions 1 to {max(_COMPRESSED_HEADERS)} are known")
    *total, declared, digest = region.unpack(_COMPRESSED_HEADERS[version], 0, what)
    start = struct.calcsize(_COMPRESSED_HEADERS[version])
    payload = _Payload(region.part(start, total[0] - start, what) if total else region.after(start), method)
    with inflation.spool(payload, declared, what) as plain:
        if any(digest) and payload.md5.digest()[: len(digest)] != digest:
            raise Damaged(f"{what} does not match its checksum")
        return _read_plain(plain)[0], total[0] if total else start + payload.consumed


class _Payload:
    """Decompresses one stream. Version 1 does not say where that ends, so the decompressor has to."""

    def __init__(self, region: Region, method: int) -> None:
        if method not in (0, 1):
            raise Damaged(f"a compressed offload bundle uses method {method}, which is neither zlib nor zstd")
        self._region = region
        self._decompressor = zstandard.ZstdDecompressor().decompressobj() if method else zlib.decompressobj()
        self.md5 = hashlib.md5(usedforsecurity=False)
        self.consumed = 0

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._region.chunks(_FEED_BYTES):
            try:
                plain = self._decompressor.decompress(chunk)
            except (zlib.error, zstandard.ZstdError) as fault:
                raise Damaged(f"a compressed offload bundle does not decompress ({fault})") from fault
            self.md5.update(plain)
            self.consumed += len(chunk) - len(self._decompressor.unused_data)
            yield plain
            if self._decompressor.eof:
                return
        raise Damaged("a compressed offload bundle is cut short")
