"""Trimming a build's collected files, so that each piece of device code is kept once."""

import mmap
import os
import re
import shutil
import stat
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path, PurePosixPath

from orchestrator.audit.formats.bundles import COMPRESSED_MAGIC, PLAIN_MAGIC
from orchestrator.audit.formats.host_elf import read_headers
from orchestrator.catalog.drivers import driven_programs
from orchestrator.core import layout
from orchestrator.core.archives import pack_folder
from orchestrator.core.archives.containers import AR_MAGIC
from orchestrator.core.build_traits import BUILD_TRAITS
from orchestrator.core.digest import walk_files
from orchestrator.run.shared_device_code import SharedDeviceCode

_BUNDLE_MAGICS = (PLAIN_MAGIC, COMPRESSED_MAGIC)
_LIBRARY_NAME = re.compile(r"\.(a|so(\..*)?)$")


def objects_to_keep(build: str) -> str:
    """Return a pattern for the objects that are kept even if they were linked.

    The smoke program links ggml's own where make leaves no library.
    """
    return r"ggml.*\.o$|gemm\.o$" if BUILD_TRAITS[build].in_source else "(?!)"


def tidy_artifacts(artifacts: Path, source: Path, build: str) -> None:
    """Finish what guest/scripts/workspace/collect.sh began."""
    shared = SharedDeviceCode(artifacts)

    def pack(folder: str, archive: str) -> None:
        if (artifacts / folder).is_dir():
            pack_folder(artifacts / folder, artifacts / archive, shared.consume)
            shutil.rmtree(artifacts / folder)

    with ThreadPoolExecutor(1) as meanwhile:
        installed = meanwhile.submit(pack, "install", layout.INSTALL)
        if not BUILD_TRAITS[build].makes_wheel:
            _trim_files(artifacts, source, shared, objects_to_keep(build))
        pack("trees", layout.TREES)
        pack("repeats", layout.REPEATS)
    installed.result()
    shutil.rmtree(shared.folder, ignore_errors=True)


def _trim_files(artifacts: Path, source: Path, shared: SharedDeviceCode, keep: str) -> None:
    files = artifacts / layout.FILES
    collected = [_Collected(files, name) for name in _regular_files(files)]
    repeats = _repeated_programs(collected, shared)
    moving = {each.path.resolve() for each in repeats}
    for alias in [path for path in files.rglob("*") if path.is_symlink() and Path(os.path.realpath(path)) in moving]:
        shared.move(alias, artifacts / "repeats" / alias.relative_to(files))
    for each in repeats:
        shared.move(each.path, artifacts / "repeats" / each.name)
        collected.remove(each)
    if repeats:
        lines = (f"{each.name}: as {kept.name}\n" for each, kept in repeats.items())
        (artifacts / layout.LEFT_OUT).write_text("".join(lines), encoding="utf-8", errors="replace")
    for each in collected:
        shared.fill(each.path)
    wanted = [each for each in collected if each.is_product or re.search(keep, each.name)]
    wanted += _unlinked([each for each in collected if each.elf.kind == "object" and each not in wanted], wanted)
    for each in collected:
        if each not in wanted:
            each.path.unlink()
    _add_vendored(files, source, wanted)
    for path in sorted(files.rglob("*"), reverse=True):
        if not path.exists():
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()


class _Collected:
    """A collected file, by its headers alone. Of a damaged one nothing is known here, and the audit reports it."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name, self.path = name, folder / name
        self.elf = read_headers(self.path)

    @cached_property
    def is_product(self) -> bool:
        """A library, a program or device code in a file of its own, whatever its name."""
        with self.path.open("rb") as file:
            head = file.read(len(PLAIN_MAGIC))
        if not head.startswith(b"\x7fELF"):
            return head.startswith((AR_MAGIC, *_BUNDLE_MAGICS))
        runnable = bool(self.path.stat().st_mode & stat.S_IXUSR or _LIBRARY_NAME.search(self.name))
        return self.elf.kind != "object" and (runnable or self.elf.has_device_code or self.elf.kind == "device code")

    @property
    def holds_device_code(self) -> bool:
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return self.elf.has_device_code or any(content.find(mark) >= 0 for mark in (*_BUNDLE_MAGICS, b"nv_fatbin"))


def _unlinked(objects: Sequence[_Collected], products: Sequence[_Collected]) -> list[_Collected]:
    """The objects whose device code is in no library or program.

    Of those with a .hip_fatbin, no others have left the workspace. Any other device code is rewritten by the linker,
    so it cannot be followed, and counts as linked where a product has some.
    """
    left = [each for each in objects if each.elf.has_device_code]
    followed = [each for each in left if each.elf.fatbin.stop]
    return followed if followed == left or any(each.holds_device_code for each in products) else left


def _repeated_programs(collected: Sequence[_Collected], shared: SharedDeviceCode) -> dict[_Collected, _Collected]:
    """Map each program that the audit could not tell from an earlier one to that one."""
    first: dict[tuple[Path, tuple[str, ...]], _Collected] = {}
    repeats, driven = {}, driven_programs()  # the smoke stage runs these, so they stay
    for each in sorted(collected, key=lambda each: each.path.name not in driven):
        if each.elf.kind == "program" and (code := shared.code_of(each.path)):
            kept = first.setdefault((code, each.elf.needed), each)
            if kept is not each and each.path.name not in driven:
                repeats[each] = kept
    return repeats


def _add_vendored(files: Path, source: Path, products: Sequence[_Collected]) -> None:
    """A library that the source brings, and the build links, is part of what runs."""
    shipped = [name for name, _ in walk_files(source) if _LIBRARY_NAME.search(name) and (source / name).is_file()]
    present = {path.name for path in files.rglob("*") if path.exists()}
    linked = list(products)
    for binary in linked:
        for name in shipped:
            library = PurePosixPath(name).name
            if (
                library in set(binary.elf.needed) - present
                and read_headers(source / name).machine == binary.elf.machine
            ):
                present.add(library)
                copy = files / layout.FROM_SOURCE / name
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.unlink(missing_ok=True)
                shutil.copyfile(source / name, copy)
                linked.append(_Collected(files, f"{layout.FROM_SOURCE}/{name}"))


def _regular_files(folder: Path) -> list[str]:
    return [name for name, status in walk_files(folder) if stat.S_ISREG(status.st_mode)]
