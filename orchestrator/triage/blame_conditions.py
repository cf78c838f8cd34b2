"""The conditions that blame may put on a cell's axes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from operator import or_
from typing import NamedTuple

from orchestrator.core.cell import Cell
from orchestrator.core.versions import version_key

_UNSET = "(unset)"
# Build numbers and versions cannot be put in one order, and a commit has no place in either.
_ORDERS = (re.compile(r"b\d{3,5}"), re.compile(r"v?\d+(?:\.\d+)+|\d{1,2}"))


class Condition(NamedTuple):
    axis: str
    text: str
    cells: int
    """Bit N is set if cell N meets it."""


Chain = list[Condition]
"""Of those that one cell meets, each is met by all the cells of the one before."""


def condition_chains(cells: Sequence[Cell]) -> list[Chain]:
    coordinates = [cell.axes() for cell in cells]
    cells_with: dict[str, dict[str, int]] = {axis: defaultdict(int) for axes in coordinates for axis in axes}
    for index, axes in enumerate(coordinates):
        for axis, values in cells_with.items():
            values[axes.get(axis, _UNSET)] |= 1 << index
    chains = [
        [Condition(axis, f"{axis}={value}", mask) for value, mask in values.items()]
        for axis, values in cells_with.items()
    ]
    chains += _memberships(cells_with["targets"])
    chains += _bounds("rocm", cells_with.get("rocm", {}))
    # Two projects' version numbers have nothing to do with each other.
    for project, its_cells in cells_with["project"].items():
        refs = {ref: mask & its_cells for ref, mask in cells_with.get("ref", {}).items() if mask & its_cells}
        chains += _bounds("ref", refs, f" of {project}" if len(cells_with["project"]) > 1 else "")
    return chains


def _memberships(cells_with: dict[str, int]) -> Iterator[Chain]:
    for target in sorted({target for value in cells_with if ";" in value for target in value.split(";")}):
        cells = sum(mask for value, mask in cells_with.items() if target in value.split(";"))
        yield [Condition("targets", f"{target} among the targets", cells)]


def _bounds(axis: str, cells_with: dict[str, int], suffix: str = "") -> Iterator[Chain]:
    for order in _ORDERS:
        rising = sorted(filter(order.fullmatch, cells_with), key=version_key)
        for sign, values in ((">=", rising[::-1]), ("<=", rising)):
            reached = zip(values, accumulate(map(cells_with.__getitem__, values), or_), strict=True)
            # The first is the same as an equality.
            yield [Condition(axis, f"{axis}{sign}{value}{suffix}", cells) for value, cells in reached][1:]
