"""Dotted versions, compared as numbers: 10.0 is above 7.2, and 6.10 is not 6.1."""

import re


def version_key(version: str) -> tuple[int, ...]:
    """The leading numbers of a version or tag: `v1.8.4` is (1, 8, 4) and `b8575` is (8575,)."""
    match = re.search(r"\d+(?:\.\d+)*", version)
    return tuple(map(int, match.group().split("."))) if match else ()


def is_below(version: str, limit: str) -> bool:
    ours, theirs = version_key(version), version_key(limit)
    return ours + (0,) * len(theirs) < theirs + (0,) * len(ours)


def is_release_of(version: str, series: str) -> bool:
    """6.4.3 is a release of 6.4 and of 6.4.3; 6.4 is one of 6.4.0."""
    wanted = version_key(series)
    return (version_key(version) + (0,) * len(wanted))[: len(wanted)] == wanted
