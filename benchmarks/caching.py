"""What the caches save, against baselines from the same run.

    nox -s benchmark -- caching [ROW ...] [--keep FOLDER] [--project FOLDER --flag NAME]

`large`, `flip`, `edit`, `header` and `shift` build ggml, and the others llama-cpp-python. Rows share their builds: on 2
cores each of the two sets takes about an hour. Making images and fetching sources is timed on neither side. A loop
of `docker build` is timed once for each list of targets, and multiplied. Exits 1 if a row could not be measured; a
missed goal is only reported.
"""

import argparse
import statistics
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from caching_builds import Bench, Subject, Variant

LLAMA = Subject(
    *("llama-cpp-python@0.2.69", "debian-trixie", "hipcc"),
    flags=("LLAMA_CUDA_FORCE_MMQ", "LLAMA_CUDA_FORCE_DMMV", "LLAMA_CUDA_NO_PEER_COPY", "LLAMA_HIP_UMA"),
    waive=dict.fromkeys(("stub-launched", "dispatch-aborted"), "its flash attention is known to be broken on AMD"),
)
GGML = Subject("ggml-debian@0.17.0", "debian-forky", "clang", ("GGML_CUDA_FORCE_MMQ",), {"debian": "ggml"})

A, B, C, AB, ABC = "gfx1100", "gfx1030", "gfx90a", "gfx1030;gfx1100", "gfx1030;gfx1100;gfx90a"
SIX_SETTINGS = ((), (0,), (1,), (2,), (3,), (0, 3))
SMALL_KERNEL, SHARED_HEADER = "src/ggml-cuda/scale.cu", "src/ggml-cuda/common.cuh"
UNUSED_FUNCTION = "static __device__ __forceinline__ int unused(int x) { return x + 1; }\n\n"
REPEATS = 5


@dataclass(frozen=True)
class Row:
    home: str
    case: str
    baseline: str
    goal: float
    """The most that our time may be, as a share of the baseline's."""
    unit: Callable[[float], str]


def _faster(ratio: float) -> str:
    return f"{1 / ratio:.2f}x faster"


ROWS = {
    "cold": Row("small", "One cold cell, all stages", "the same build by hand", 1.05, "{:.3f}x".format),
    "large": Row("ggml", "One large cold cell, all stages", "the same build by hand", 1.05, "{:.3f}x".format),
    "again": Row("small", "The same cell again, whole process", "its cold time", 0.005, "{:.2%}".format),
    "flip": Row("ggml", "One narrow flag flipped", "its cold time", 0.03, "{:.1%}".format),
    "edit": Row("ggml", "One line of a small kernel edited", "its cold time", 0.03, "{:.1%}".format),
    "header": Row("ggml", "An unused function at the end of common.cuh", "its cold time", 0.4, "{:.1%}".format),
    "shift": Row("ggml", "The same near its top, which moves __LINE__", "its cold time", 0.4, "{:.1%}".format),
    "fat": Row("small", "Two targets after each alone", "the same, cached whole", 0.09, "{:.1%}".format),
    "six": Row("six", "{A, B, A+B} x 2 flag values", "a loop of docker build", 1 / 3.3, _faster),
    "many": Row("many", "{A, B, C, A+B+C} x 6 flag settings", "a loop of docker build", 1 / 7, _faster),
}


class Measurements:
    """Each row gives our seconds and the baseline's. A build that two rows need is made once."""

    def __init__(self, benches: dict[str, Bench]) -> None:
        self._benches = benches
        self._wheel_by_hand = cache(self._docker_build_wheel)

    def cold(self) -> tuple[float, float]:
        return self._first, self._wheel_by_hand(A)[0]

    def again(self) -> tuple[float, float]:
        cold = self._first
        return statistics.median(self._benches["again"].run(Variant(A), reused=True) for _ in range(REPEATS)), cold

    def large(self) -> tuple[float, float]:
        return self._first_ggml, self._benches["large"].docker_build(Variant(A))[0]

    def flip(self) -> tuple[float, float]:
        return self._after_cold_ggml(Variant(A, (0,)))

    def edit(self) -> tuple[float, float]:
        return self._edited("edit", SMALL_KERNEL, lambda text: text.replace("x[i] + bias", "x[i] + bias + 0.0f", 1))

    def header(self) -> tuple[float, float]:
        return self._edited("header", SHARED_HEADER, lambda text: text + UNUSED_FUNCTION)

    def shift(self) -> tuple[float, float]:
        first = "static __device__ __forceinline__"
        return self._edited("shift", SHARED_HEADER, lambda text: text.replace(first, UNUSED_FUNCTION + first, 1))

    def fat(self) -> tuple[float, float]:
        # No entry of a single-target build matches a whole two-target compile, split or not. So this build finds
        # what it would find after two unsplit ones: the files that name no target.
        bench = self._benches["fat"]
        assert self._first
        bench.run(Variant(B))
        return bench.run(Variant(AB)), bench.run(Variant(AB), device_cache=False)

    def six(self) -> tuple[float, float]:
        return self._matrix("six", (A, B, AB), SIX_SETTINGS[:2])

    def many(self) -> tuple[float, float]:
        return self._matrix("many", (A, B, C, ABC), SIX_SETTINGS)

    def _matrix(self, row: str, lists: tuple[str, ...], settings: tuple[tuple[int, ...], ...]) -> tuple[float, float]:
        ours = self._benches[row].run(*(Variant(targets, on) for on in settings for targets in lists))
        return ours, len(settings) * sum(self._wheel_by_hand(targets)[1] for targets in lists)

    def _edited(self, row: str, file: str, edit: Callable[[str], str]) -> tuple[float, float]:
        return self._after_cold_ggml(Variant(A, patch=self._benches[row].patch(row, file, edit)))

    def _after_cold_ggml(self, variant: Variant) -> tuple[float, float]:
        cold = self._first_ggml
        return self._bench_of("ggml").run(variant), cold

    def _docker_build_wheel(self, targets: str) -> tuple[float, float]:
        return self._bench_of("small", "six", "many").docker_build(Variant(targets))

    @cached_property
    def _first(self) -> float:
        return self._bench_of("small").run(Variant(A))

    @cached_property
    def _first_ggml(self) -> float:
        return self._bench_of("ggml").run(Variant(A))

    def _bench_of(self, *homes: str) -> Bench:
        return next(bench for row, bench in self._benches.items() if ROWS[row].home in homes)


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
    if arguments.project and (not arguments.rows or {"edit", "header", "shift", "many"} & set(arguments.rows)):
        parser.error("with --project, name rows other than edit, header, shift and many")
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists, and the homes must be fresh")
    return arguments


def main() -> int:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    arguments = _arguments()
    rows = list(dict.fromkeys(arguments.rows or ROWS))
    subjects = {"small": LLAMA, "six": LLAMA, "many": LLAMA, "ggml": GGML}
    if arguments.project:
        own = Subject("own", "debian-trixie", "clang", (arguments.flag,), {"path": str(arguments.project.resolve())})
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
