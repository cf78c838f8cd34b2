"""What the caches save, against baselines from the same run.

    nox -s benchmark -- caching [ROW ...] [--keep FOLDER] [--repeats N] [--every N] [--project FOLDER --flag NAME]

The first rows build ggml, and the others llama-cpp-python. ggml's cache is filled once, which takes 20 minutes on 2
cores. With --keep it stays, and `edit`, `checked` and `flip` then take a few minutes. They only read it, as an
untrusted build does, and plain ccache only reads its own, so each repeat finds the same. `large` empties it.

Making images and fetching sources is timed on neither side. Ours is a whole `rocm-matrix run` process. ccache's time
runs from starting the container to removing it, with no artifacts collected. A loop of `docker build` is
timed once for each list of targets, and multiplied. Exits 1 if a row could not be measured or an object was wrong.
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

from caching_builds import Bench, Subject, Variant, total
from caching_meter import Cost

LLAMA = Subject(
    *("llama-cpp-python@0.2.69", "debian-trixie", "hipcc"),
    flags=("LLAMA_CUDA_FORCE_MMQ", "LLAMA_CUDA_FORCE_DMMV", "LLAMA_CUDA_NO_PEER_COPY", "LLAMA_HIP_UMA"),
    waive=dict.fromkeys(("stub-launched", "dispatch-aborted"), "its flash attention is known to be broken on AMD"),
)
GGML = Subject("ggml-debian", "debian-experimental", "clang", ("GGML_CUDA_FORCE_MMQ",), {"debian": "ggml"})

A, B, C, AB, ABC = "gfx1100", "gfx1030", "gfx90a", "gfx1030;gfx1100", "gfx1030;gfx1100;gfx90a"
SIX_SETTINGS = ((), (0,), (1,), (2,), (3,), (0, 3))
SMALL_KERNEL, SHARED_HEADER = "src/ggml-cuda/scale.cu", "src/ggml-cuda/common.cuh"
UNUSED_FUNCTION = "static __device__ __forceinline__ int unused(int x) { return x + 1; }\n\n"
READ_ONLY = ("--untrusted",)


@dataclass(frozen=True)
class Row:
    home: str
    case: str
    baseline: str


ROWS = {
    "large": Row("ggml", "One large cold cell, all stages", "the same build by hand"),
    "edit": Row("ggml", "One line of a small kernel edited, to the end of the build", "plain ccache"),
    "checked": Row("ggml", "The same, with the audit and the trace", "plain ccache"),
    "flip": Row("ggml", "One narrow flag flipped, all stages", "plain ccache"),
    "miss": Row("ggml", "Each compile on an empty cache", "the compiler alone"),
    "flag": Row("ggml", "Each compile after that flag, its object compared", "the compiler alone"),
    "header": Row("ggml", "The same after an unused function at the end of common.cuh", "the compiler alone"),
    "shift": Row("ggml", "The same with it near the top, which moves __LINE__", "the compiler alone"),
    "cold": Row("small", "One cold cell, all stages", "the same build by hand"),
    "again": Row("small", "The same cell again, whole process", "its cold time"),
    "fat": Row("small", "Two targets after each alone", "the same, cached whole"),
    "six": Row("small", "{A, B, A+B} x 2 flag values", "a loop of docker build"),
    "many": Row("small", "{A, B, C, A+B+C} x 6 flag settings", "a loop of docker build"),
    "untraced": Row("small", "The same 24 cells, to the end of the audit", "a loop of docker build"),
    "loop": Row("small", "The same 24 cells, all stages", "a loop with plain ccache"),
}
ROWS_FOR_ANY_PROJECT = {"large", "flip", "miss", "flag", "cold", "again", "fat", "six"}
MANY = [Variant(targets, on) for on in SIX_SETTINGS for targets in (A, B, C, ABC)]


class Measurements:
    """Each row gives our cost and the baseline's. A build that two rows need is made once."""

    def __init__(self, benches: dict[str, Bench], repeats: int, every: int) -> None:
        self._benches = benches
        self._repeats = repeats
        self._every = every
        self._wheel_by_hand = cache(lambda targets: benches["small"].docker_build(Variant(targets)))

    def large(self) -> tuple[Cost, Cost]:
        bench = self._benches["ggml"]
        bench.empty_cache()
        return bench.run(Variant(B)), bench.docker_build(Variant(B))[0]

    def edit(self) -> tuple[Cost, Cost]:
        return self._against_ccache(self._edit, "--until", "build")

    def checked(self) -> tuple[Cost, Cost]:
        return self._against_ccache(self._edit)

    def flip(self) -> tuple[Cost, Cost]:
        return self._against_ccache(Variant(B, (0,)))

    def miss(self) -> tuple[Cost, Cost]:
        return self._benches["ggml"].compare_objects(Variant(B), self._every, cold=True)

    def flag(self) -> tuple[Cost, Cost]:
        return self._warm.compare_objects(Variant(B, (0,)), self._every)

    def header(self) -> tuple[Cost, Cost]:
        return self._after_header_edit("header", lambda text: text + UNUSED_FUNCTION)

    def shift(self) -> tuple[Cost, Cost]:
        first = "static __device__ __forceinline__"
        return self._after_header_edit("shift", lambda text: text.replace(first, UNUSED_FUNCTION + first, 1))

    def cold(self) -> tuple[Cost, Cost]:
        return self._from_cold(Variant(A)), self._wheel_by_hand(A)[0]

    def again(self) -> tuple[Cost, Cost]:
        cold, bench = self._from_cold(Variant(A)), self._benches["small"]
        return _middle([bench.run(Variant(A), reused=True) for _ in range(self._repeats)]), cold

    def fat(self) -> tuple[Cost, Cost]:
        # No entry of a single-target build matches a whole two-target compile, split or not. So the second build
        # finds what it would find after two unsplit ones: the files that name no target.
        bench = self._benches["small"]
        self._from_cold(Variant(A), Variant(B))
        return bench.run(Variant(AB)), bench.run(Variant(AB), options=("--no-device-cache",))

    def six(self) -> tuple[Cost, Cost]:
        cells = [Variant(targets, on) for on in SIX_SETTINGS[:2] for targets in (A, B, AB)]
        return self._from_cold(*cells), self._loop_by_hand(cells)

    def many(self) -> tuple[Cost, Cost]:
        return self._many, self._loop_by_hand(MANY)

    def untraced(self) -> tuple[Cost, Cost]:
        return self._from_cold(*MANY, options=("--until", "audit")), self._loop_by_hand(MANY)

    def loop(self) -> tuple[Cost, Cost]:
        return self._many, total([self._benches["small"].with_ccache(cell) for cell in MANY])

    @cached_property
    def _many(self) -> Cost:
        return self._from_cold(*MANY)

    def _from_cold(self, *cells: Variant, options: tuple[str, ...] = ()) -> Cost:
        self._benches["small"].empty_cache()
        return self._benches["small"].run(*cells, options=options)

    def _loop_by_hand(self, cells: list[Variant]) -> Cost:
        return total([self._wheel_by_hand(cell.targets)[1] for cell in cells])

    def _after_header_edit(self, name: str, edit: Callable[[str], str]) -> tuple[Cost, Cost]:
        return self._warm.compare_objects(Variant(B, patch=self._warm.patch(name, SHARED_HEADER, edit)), self._every)

    def _against_ccache(self, variant: Variant, *options: str) -> tuple[Cost, Cost]:
        """The two take turns, since a shared machine's speed drifts from minute to minute."""
        bench, ours, theirs = self._warm_ccache, [], []
        for _ in range(self._repeats):
            ours.append(bench.run(variant, options=(*READ_ONLY, *options)))
            theirs.append(bench.with_ccache(variant, read_only=True))
        return _middle(ours), _middle(theirs)

    @cached_property
    def _edit(self) -> Variant:
        patch = self._warm.patch("edit", SMALL_KERNEL, lambda text: text.replace(") + bias);", ") - bias);", 1))
        return Variant(B, patch=patch)

    @cached_property
    def _warm(self) -> Bench:
        self._benches["ggml"].run(Variant(B), options=("--until", "build"))
        return self._benches["ggml"]

    @cached_property
    def _warm_ccache(self) -> Bench:
        self._warm.with_ccache(Variant(B), fill=True)
        return self._warm


def _middle(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def _line(row: Row, ours: Cost, baseline: Cost) -> str:
    ratios = f"{ours.wall / baseline.wall:.3f} | {ours.cpu / baseline.cpu:.3f}"
    return f"| {row.case} | {ours} | {row.baseline}: {baseline} | {ratios} |"


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}, in any order; default: all")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where the homes stay, warm for the next run")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="of the short rows, which give the median")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="rows that go by compile take every Nth")
    parser.add_argument("--project", type=Path, metavar="FOLDER", help="build this CMake project in every row instead")
    parser.add_argument("--flag", metavar="NAME", help="that project's narrow flag")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - ROWS.keys():
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if bool(arguments.project) != bool(arguments.flag):
        parser.error("--project and --flag go together")
    if arguments.project and not set(arguments.rows or ROWS) <= ROWS_FOR_ANY_PROJECT:
        parser.error(f"with --project, name rows of these: {', '.join(sorted(ROWS_FOR_ANY_PROJECT))}")
    if min(arguments.repeats, arguments.every) < 1:
        parser.error("--repeats and --every start at 1")
    return arguments


def main() -> int:
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    arguments = _arguments()
    rows = list(dict.fromkeys(arguments.rows or ROWS))
    subjects = {"small": LLAMA, "ggml": GGML}
    if arguments.project:
        own = Subject("own", "debian-trixie", "clang", (arguments.flag,), {"path": str(arguments.project.resolve())})
        subjects = dict.fromkeys(subjects, own)
    table, failed = {}, False
    with ExitStack() as stack:
        folder = arguments.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        benches = {
            name: stack.enter_context(Bench(subjects[name], folder.resolve() / name, keep=bool(arguments.keep)))
            for name in dict.fromkeys(ROWS[row].home for row in rows)
        }
        measurements = Measurements(benches, arguments.repeats, arguments.every)
        for row in rows:
            print(f"\n== {row}")
            try:
                table[row] = _line(ROWS[row], *getattr(measurements, row)())
            except Exception:  # an hour's other rows are still worth having
                traceback.print_exc()
                table[row], failed = f"| {ROWS[row].case} | not measured | | | |", True
            print(table[row])
    print("\n| Case | Ours | Baseline | Ratio of time | Ratio of CPU |\n| --- | --- | --- | --- | --- |")
    print("\n".join(table[row] for row in ROWS if row in table))
    problems = [problem for bench in benches.values() for problem in bench.problems]
    for problem in problems:
        print(f"Problem: {problem}")
    return int(failed or bool(problems))


if __name__ == "__main__":
    sys.exit(main())
