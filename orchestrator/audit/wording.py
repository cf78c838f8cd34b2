"""Reports that stay readable when a library has hundreds of anything."""

from collections.abc import Iterable

from orchestrator.core.findings import Finding

_SHOWN = 6


def some(items: Iterable[str], separator: str = ", ") -> str:
    unique = list(dict.fromkeys(items))
    rest = [f"and {len(unique) - _SHOWN} more"] if len(unique) > _SHOWN else []
    return separator.join(unique[:_SHOWN] + rest)


def some_lines(items: Iterable[str]) -> str:
    return some(items, "\n")


def errors_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: not finding.blocks))
