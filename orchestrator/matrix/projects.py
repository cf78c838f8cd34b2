"""From a project's name to its source."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from orchestrator.catalog.projects import known_projects
from orchestrator.core.cell import Source
from orchestrator.matrix.mistakes import Mistake, suggest, under
from orchestrator.matrix.schema import SOURCE_KINDS, Project


@dataclass(frozen=True)
class ResolvedProject:
    name: str
    source: Source
    family: str | None
    build: str
    ref: str | None = None


class Projects:
    """The catalog's projects and the file's own."""

    def __init__(self, tables: dict[str, Project], base: Path) -> None:
        self._by_name = {
            name: ResolvedProject(name, known.source, name, known.build) for name, known in known_projects().items()
        }
        for name, table in tables.items():
            with under("project", name):
                self._by_name[name] = _resolve(name, table, base)

    def find(self, name: str) -> ResolvedProject:
        found = self._by_name.get(name) or next(
            (project for project in self._by_name.values() if _folded(project.name) == _folded(name)), None
        )
        if not found:
            fix = f"{suggest(name, self._by_name)} For a project of your own, add a [project.NAME] table."
            raise Mistake(f"unknown project {name!r}", fix=fix)
        return found


def _folded(name: str) -> str:
    return name.lower().replace("_", "-")


def _resolve(name: str, table: Project, base: Path) -> ResolvedProject:
    kind = next(kind for kind in SOURCE_KINDS if getattr(table, kind))
    location: str = getattr(table, kind)
    if kind == "path" or (kind in ("git", "archive") and not re.match(r"[^/]+:", location)):
        location = os.path.normpath(base.absolute() / os.path.expanduser(location))  # noqa: PTH111 (never raises)
    if table.like and _folded(table.like) not in known_projects():
        raise Mistake(f"unknown project {table.like!r}", fix=suggest(table.like, known_projects()), at=("like",))
    # A folder's or an archive's name says too little about what is in it.
    package = "" if kind in ("path", "archive") else re.split(r"[/:]", location.rstrip("/"))[-1].removesuffix(".git")
    family = next((word for word in map(_folded, (table.like or "", name, package)) if word in known_projects()), None)
    usual = "wheel" if kind == "pypi" else known_projects()[family].build if family else "cmake"
    source = Source(kind=kind, location=location, sha256=table.sha256 and table.sha256.lower())
    return ResolvedProject(name, source, family, table.build or usual, table.ref)
