"""The smallest conditions on a run's axes that tell its failures from its passes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import combinations
from operator import and_

from orchestrator.core.base import Frozen
from orchestrator.core.cell import Cell
from orchestrator.core.result import Result, Stage, Status
from orchestrator.core.versions import version_key

_MOST_CONDITIONS = 3
_MOST_RIVALS_NAMED = 3
_UNSET = "(unset)"
_RELEASE = re.compile(r"b\d{3,5}|v?\d+(?:\.\d+)+|\d{1,2}")

_Conditions = tuple[str, ...]


class Explanation(Frozen):
    cause: str
    cells: tuple[str, ...]
    """The failed cells that it accounts for."""
    conditions: _Conditions = ()
    """True of all of them, and together of no cell that passed. Empty if there are no such conditions."""
    rivals: tuple[_Conditions, ...] = ()
    """Other conditions that fit these results just as well."""
    sentence: str


def blame(results: Iterable[Result]) -> list[Explanation]:
    """Explain each cause's failures, the commonest first. Errors, skips and expected failures are no evidence."""
    results = list(results)
    by_cause: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        if result.status is Status.FAILED:
            by_cause[result.cause or "unknown"].append(result)
    explanations = [
        explanation
        for cause, failed in by_cause.items()
        for explanation in _explain(cause, [result.cell for result in failed], _passed(results, failed))
    ]
    return sorted(explanations, key=lambda explanation: -len(explanation.cells))


def _passed(results: Sequence[Result], failed: Sequence[Result]) -> list[Cell]:
    """A cell that no GPU ran says nothing about a failure on a GPU."""
    on_gpu = all(result.stage is Stage.SMOKE and any(run.target for run in result.smokes) for result in failed)
    passing = {Status.VERIFIED} if on_gpu else {Status.VERIFIED, Status.BUILT}
    return [result.cell for result in results if result.status in passing]


def _explain(cause: str, failed: Sequence[Cell], passed: Sequence[Cell]) -> Iterator[Explanation]:
    """Sets of cells are bit masks here: the failed cells in the low bits, the passed ones above them."""
    conditions = _conditions([*failed, *passed])
    left, unexplained = (1 << len(failed)) - 1, 0
    passing = ((1 << len(passed)) - 1) << len(failed)

    def ids(mask: int) -> tuple[str, ...]:
        return tuple(cell.id for index, cell in enumerate(failed) if mask >> index & 1)

    while left:
        seed = left & -left
        useful = {key: mask for key, mask in conditions.items() if mask & seed and passing & ~mask}
        covered, fits = _best_fits(useful, left, passing)
        if covered:
            sentence = _sentence(cause, covered.bit_count(), len(failed), fits)
            yield Explanation(
                cause=cause, cells=ids(covered), conditions=fits[0], rivals=tuple(fits[1:]), sentence=sentence
            )
        else:
            unexplained |= seed
        left &= ~(covered | seed)
    if unexplained:
        why = "no few axes tell it from the cells that passed" if passed else "no comparable cell passed"
        count = unexplained.bit_count()
        sentence = f"{cause}: {count} {'cell' if count == 1 else 'cells'} failed, and {why}."
        yield Explanation(cause=cause, cells=ids(unexplained), sentence=sentence)


def _best_fits(conditions: dict[tuple[str, str], int], failing: int, passing: int) -> tuple[int, list[_Conditions]]:
    """The most failures that a conjunction covers without covering a pass, and each shortest way to say it."""
    covered, size_of_best = 0, 0
    fits: dict[frozenset[str], _Conditions] = {}
    for size in range(1, _MOST_CONDITIONS + 1):
        for chosen in combinations(conditions, size):
            mask = reduce(and_, map(conditions.__getitem__, chosen))
            if mask & passing:
                continue
            if (mask & failing).bit_count() > covered.bit_count():
                covered, size_of_best, fits = mask & failing, size, {}
            if mask & failing == covered and size == size_of_best:
                # Conditions come narrowest first, so the wording kept for these axes claims the least.
                fits.setdefault(frozenset(axis for axis, _ in chosen), tuple(text for _, text in chosen))
        if covered == failing:
            break
    return covered, list(fits.values())


def _conditions(cells: Sequence[Cell]) -> dict[tuple[str, str], int]:
    """Each condition worth trying, by axis and wording, with the cells that meet it."""
    coordinates = [cell.axes() for cell in cells]
    conditions: dict[tuple[str, str], int] = {}
    for axis in dict.fromkeys(axis for axes in coordinates for axis in axes):
        cells_with: dict[str, int] = defaultdict(int)
        for index, axes in enumerate(coordinates):
            cells_with[axes.get(axis, _UNSET)] |= 1 << index
        # Two projects' version numbers have nothing to do with each other.
        ordered = axis == "rocm" or (axis == "ref" and len({cell.project for cell in cells}) == 1)
        for text, holds in _tests(axis, list(cells_with), ordered):
            conditions[axis, text] = sum(mask for value, mask in cells_with.items() if holds(value))
    return conditions


def _tests(axis: str, values: list[str], ordered: bool) -> Iterator[tuple[str, Callable[[str], bool]]]:
    for value in values:
        yield f"{axis}={value}", value.__eq__
    if axis == "targets":
        for target in sorted({target for value in values for target in value.split(";")}):
            yield f"{target} among the targets", partial(_includes, target)
    if ordered:
        releases = sorted(filter(_RELEASE.fullmatch, values), key=version_key)
        for series in ([r for r in releases if r[0] == "b"], [r for r in releases if r[0] != "b"]):
            for index in reversed(range(len(series) - 1)):
                yield f"{axis}>={series[index]}", series[index:].__contains__
            for index in range(1, len(series)):
                yield f"{axis}<={series[index]}", series[: index + 1].__contains__


def _includes(target: str, targets: str) -> bool:
    return target in targets.split(";")


def _sentence(cause: str, count: int, total: int, fits: list[_Conditions]) -> str:
    if count == total:
        subject = {1: "the one failure has", 2: "both failures have"}.get(count, f"all {count} failures have")
    else:
        subject = f"{count} of {total} failures {'has' if count == 1 else 'have'}"
    best, *rivals = (" and ".join(fit) for fit in fits)
    sentence = f"{cause}: {subject} {best}; no such cell passed."
    if rivals:
        more = len(rivals) - _MOST_RIVALS_NAMED
        named = ", or from ".join(rivals[:_MOST_RIVALS_NAMED]) + (f", or from {more} more" if more > 0 else "")
        sentence += f" These results cannot tell that from {named}."
    return sentence
