"""What the caches save, against baselines from the same run.

    nox -s benchmark -- caching [ROW ...] [--keep FOLDER] [--project FOLDER --flag NAME]

`large` and `flip` build ggml, and the others llama-cpp-python. Rows share their builds: on 2 cores each of the two sets
takes about half an hour. Making images and fetching sources is timed on neither side. Exits 1 if a row could not be
measured; a missed goal is only reported.
"""

import argparse
import statistics
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from caching_builds import Bench, Subject, Variant

LLAMA = Subject("llama-cpp-python@0.2.69", "debian-trixie", "hipcc", "LLAMA_CUDA_FORCE_MMQ")
GGML = Subject("ggml-debian@0.17.0", "debian-forky", "clang", "GGML_CUDA_FORCE_MMQ", {"debian": "ggml"})

A, B, FAT = (Variant(targets, False) for targets in ("gfx1100", "gfx1030", "gfx1030;gfx1100"))
A_ON, B_ON, FAT_ON = (Variant(variant.targets, True) for variant in (A, B, FAT))
REPEATS = 5


@dataclass(frozen=True)
class Row:
    home: str
    case: str
    baseline: str
    goal: float
    """The most that our time may be, as a share of the baseline's."""
    unit: Callable[[float], str]


ROWS = {
    "cold": Row("small", "One cold cell, all stages", "the same build by hand", 1.05, "{:.3f}x".format),
    "large": Row("ggml", "One large cold cell, all stages", "the same build by hand", 1.05, "{:.3f}x".format),
    "again": Row("small", "The same cell again, whole process", "its cold time", 0.005, "{:.2%}".format),
    "flip": Row("ggml", "One narrow flag flipped", "its cold time", 0.07, "{:.1%}".format),
    "fat": Row("small", "Two targets after each alone", "the same, cached whole", 0.25, "{:.1%}".format),
    "matrix": Row(
        "matrix", "{A, B, A+B} x 2 flag values", "a loop of docker build", 1 / 3, lambda r: f"{1 / r:.2f}x faster"
    ),
}


class Measurements:
    """Each row gives our seconds and the baseline's. A build that two rows need is made once."""

    def __init__(self, benches: dict[str, Bench]) -> None:
        self._benches = benches

    def cold(self) -> tuple[float, float]:
        return self._first, self._benches["cold"].docker_build(A)[0]

    def again(self) -> tuple[float, float]:
        cold = self._first
        return _unchanged(self._benches["again"]), cold

    def large(self) -> tuple[float, float]:
        return self._first_ggml, self._benches["large"].docker_build(A)[0]

    def flip(self) -> tuple[float, float]:
        bench = self._benches["flip"]
        cold = self._first_ggml
        flipped = bench.run(A_ON)
        print(f"  unchanged, this cell takes {_unchanged(bench) / cold:.2%} of its cold time")
        return flipped, cold

    def fat(self) -> tuple[float, float]:
        # No entry of a single-target build matches a whole two-target compile, split or not. So this build finds
        # what it would find after two unsplit ones: the files that name no target.
        bench = self._benches["fat"]
        assert self._first
        bench.run(B)
        return bench.run(FAT), bench.run(FAT, device_cache=False)

    def matrix(self) -> tuple[float, float]:
        bench, variants = self._benches["matrix"], (A, B, FAT, A_ON, B_ON, FAT_ON)
        return bench.run(*variants), sum(bench.docker_build(variant)[1] for variant in variants)

    @cached_property
    def _first(self) -> float:
        return self._bench_of("small").run(A)

    @cached_property
    def _first_ggml(self) -> float:
        return self._bench_of("ggml").run(A)

    def _bench_of(self, home: str) -> Bench:
        return next(bench for row, bench in self._benches.items() if ROWS[row].home == home)


def _unchanged(bench: Bench) -> float:
    return statistics.median(bench.run(A, reused=True) for _ in range(REPEATS))


def _verdict(name: str, ours: float, baseline: float) -> str:
    row, ratio = ROWS[name], ours / baseline
    outcome = "met" if ratio <= row.goal else "MISSED"
    return (
        f"| {row.case} | {ours:.2f} s | {row.baseline}: {baseline:.1f} s "
        f"| {row.unit(ratio)} | {row.unit(row.goal)} | {outcome} |"
    )


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}, in any order; default: all")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder in which the homes and logs stay")
    parser.add_argument("--project", type=Path, metavar="FOLDER", help="build this CMake project in every row instead")
    parser.add_argument("--flag", metavar="NAME", help="that project's narrow flag")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - ROWS.keys():
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if bool(arguments.project) != bool(arguments.flag):
        parser.error("--project and --flag go together")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists, and the homes must be fresh")
    return arguments


def main() -> int:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    arguments = _arguments()
    rows = list(dict.fromkeys(arguments.rows or ROWS))
    subjects = {"small": LLAMA, "matrix": LLAMA, "ggml": GGML}
    if arguments.project:
        own = Subject("own", "debian-trixie", "clang", arguments.flag, {"path": str(arguments.project.resolve())})
        subjects = dict.fromkeys(subjects, own)
    table, failed = {}, False
    with ExitStack() as stack:
        folder = arguments.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        homes = {row: ROWS[row].home for row in rows}
        benches = {
            name: stack.enter_context(Bench(subjects[name], folder.resolve() / name, keep=bool(arguments.keep)))
            for name in dict.fromkeys(homes.values())
        }
        measurements = Measurements({row: benches[name] for row, name in homes.items()})
        for row in rows:
            print(f"\n== {row}")
            try:
                table[row] = _verdict(row, *getattr(measurements, row)())
            except Exception:  # an hour's other rows are still worth having
                traceback.print_exc()
                table[row], failed = f"| {ROWS[row].case} | | | | | not measured |", True
            print(table[row])
    print("\n| Case | Time | Baseline | Result | Goal | |\n| --- | --- | --- | --- | --- | --- |")
    print("\n".join(table[row] for row in ROWS if row in table))
    problems = [problem for bench in benches.values() for problem in bench.problems]
    for problem in problems:
        print(f"Not a fair figure: {problem}")
    return int(failed or bool(problems))


if __name__ == "__main__":
    sys.exit(main())
