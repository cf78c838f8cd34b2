"""The audit of a real build: its time as a share of the cold build's, its peak memory, and its growth with size.

    python benchmarks/audit.py ARTIFACTS                   the `artifacts` folder that `run --json` names
    python benchmarks/audit.py PATH --build-seconds 987    any other library or folder

A stored build gets the whole stage, with its container and the loader check; another path gets `rocm-matrix audit`.
The largest library is then read as it is, and with ten times its device code. Each measurement has a fresh process.
Exits 1 past 2% of the build, 300 MB, or 13 times the time for ten times the code.
"""

import argparse
import multiprocessing
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from orchestrator.audit.build import audit_build
from orchestrator.audit.standalone import audit_path
from orchestrator.core.cell import Cell, Source
from orchestrator.core.home import Home
from orchestrator.engines.protocol import Access
from orchestrator.run.context import make_engine
from orchestrator.store.builds import StoredBuild

SHARE_LIMIT = 0.02
MEMORY_LIMIT_MB = 300
GROWTH_LIMIT = 13
SECTION = ".hip_fatbin"


class Measured(NamedTuple):
    summary: str
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:5.1f} s, peak {self.peak_mb:3.0f} MB: {self.summary}"


def whole_stage(build: StoredBuild) -> str:
    record = build.record
    cell = Cell(id="benchmark", project="benchmark", source=Source(kind="path", location="."), flags=record.defines)
    engine = make_engine("docker" if record.toolchain.image else "host", Home.default())
    workspace = engine.open(record.toolchain, Access())
    try:
        workspace.put(build.artifacts, "artifacts")
        audit = audit_build(cell, record, build.artifacts, lambda: workspace)
    finally:
        workspace.close()
    return f"{', '.join(audit.present)}; errors: {sum(finding.blocks for finding in audit.findings)}"


def read_only(path: Path) -> str:
    files = audit_path(path).files
    return f"{sum(file.bundles for file in files)} bundles"


def timed(work: Callable[..., str], subject: object) -> Measured:
    start = time.perf_counter()
    summary = work(subject)
    return Measured(summary, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def measure(work: Callable[..., str], subject: object) -> Measured:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(timed, (work, subject))


def largest_library(path: Path) -> Path:
    held = [path / file.name for file in audit_path(path).files] if path.is_dir() else [path]
    return max(filter(Path.is_file, held), key=lambda file: file.stat().st_size)


def multiply(library: Path, copy: Path, times: int) -> None:
    """Appends the device code so many times over, and points the section at it."""
    shutil.copyfile(library, copy)
    with library.open("rb") as original, copy.open("r+b") as file:
        elf = ELFFile(original)
        index = elf.get_section_index(SECTION)
        if index is None:
            sys.exit(f"{library} has no {SECTION} section")
        header = elf.get_section(index).header
        start = file.seek(0, 2)
        for _ in range(times):
            original.seek(header.sh_offset)
            for done in range(0, header.sh_size, 1 << 20):
                file.write(original.read(min(1 << 20, header.sh_size - done)))
        header.sh_offset, header.sh_size = start, header.sh_size * times
        file.seek(elf["e_shoff"] + index * elf["e_shentsize"])
        file.write(elf.structs.Elf_Shdr.build(header))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--build-seconds", type=float, help="the cold build's time; default: the stored build's")
    arguments = parser.parse_args()
    path = arguments.path.resolve()
    build = StoredBuild.open(path.parent) or StoredBuild.open(path)
    was_cold = build and build.record.cache.hits <= build.record.cache.misses / 10
    cold = arguments.build_seconds or (build.record.seconds if build and was_cold else None)
    if not cold:
        parser.error("this is not a stored cold build, so give --build-seconds")

    audit = measure(whole_stage, build) if build else measure(read_only, path)
    print(f"audit               {audit}\n  {audit.seconds / cold:.2%} of a cold build of {cold:.0f} s")
    library = largest_library(build.artifacts if build else path)
    with tempfile.TemporaryDirectory() as scratch:
        multiply(library, large := Path(scratch, library.name), 10)
        once, tenfold = measure(read_only, library), measure(read_only, large)
    print(f"{library.name:19} {once} in {library.stat().st_size / 1e6:.0f} MB")
    print(f"ten times its code  {tenfold}\n  {tenfold.seconds / once.seconds:.1f} times the time")
    return int(
        audit.seconds > SHARE_LIMIT * cold
        or max(audit.peak_mb, tenfold.peak_mb) > MEMORY_LIMIT_MB
        or tenfold.seconds > GROWTH_LIMIT * once.seconds
    )


if __name__ == "__main__":
    sys.exit(main())
