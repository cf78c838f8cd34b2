"""Matrix files written in a line."""

from pathlib import Path

import pytest

from orchestrator.core.errors import BadInput
from orchestrator.matrix.load import parse_matrix

_USUAL = {"project": '"llama.cpp@b8575"', "rocm": '"6.4"', "targets": '"gfx1100"'}


def group(*lines, name="main", **keys):
    """A group's text. `keys` hold TOML values, and None leaves out one of the usual three."""
    assignments = [f"{key} = {value}" for key, value in (_USUAL | keys).items() if value is not None]
    return "\n".join([f"[matrix.{name}]", *assignments, *lines, ""])


def parse(text):
    return parse_matrix(text, Path("/base"), name="m.toml")


def cells(*lines, **keys):
    return list(parse(group(*lines, **keys)).cells)


def cell(*lines, **keys):
    (only,) = cells(*lines, **keys)
    return only


def refusal(text):
    with pytest.raises(BadInput) as raised:
        parse(text)
    return raised.value
