"""Which releases of the known projects have which changes. history.toml explains the fields."""

from functools import cache

from orchestrator.catalog.loader import read_catalog
from orchestrator.core.base import Frozen


class Boundary(Frozen):
    without: str | None = None
    since: str | None = None


class History(Frozen):
    newest: dict[str, tuple[str, ...]]
    change: dict[str, dict[str, Boundary]]


@cache
def history() -> History:
    return History.model_validate(read_catalog("history"))
