"""The stages of a cell, in order."""

from enum import StrEnum


class Stage(StrEnum):
    CHECK = "check"
    SOURCE = "source"
    TOOLCHAIN = "toolchain"
    CONFIGURE = "configure"
    BUILD = "build"
    AUDIT = "audit"
    SMOKE = "smoke"
