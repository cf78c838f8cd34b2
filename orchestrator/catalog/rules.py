from functools import cache

from orchestrator.catalog.loader import read_catalog
from orchestrator.core.base import Frozen


class Rules(Frozen):
    quantity_words: frozenset[str]
    switch_words: frozenset[str]
    distro_aliases: dict[str, str]


@cache
def rules() -> Rules:
    return Rules.model_validate(read_catalog("rules"))
