"""Lists that stay readable when a library has hundreds of anything."""

from collections.abc import Iterable

_SHOWN = 6


def some(items: Iterable[str], separator: str = ", ") -> str:
    unique = list(dict.fromkeys(items))
    rest = [f"and {len(unique) - _SHOWN} more"] if len(unique) > _SHOWN else []
    return separator.join(unique[:_SHOWN] + rest)


def some_lines(items: Iterable[str]) -> str:
    return some(items, "\n")
