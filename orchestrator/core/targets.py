"""AMDGPU target ids, such as `gfx90a:xnack+` and `gfx11-generic`."""

import re
from dataclasses import dataclass

from orchestrator.core.errors import BadInput

_PROCESSOR = re.compile(r"gfx(?:\d{2,3}[0-9a-f](?:-strict)?|\d{1,2}(?:-\d)?-generic)")
_FEATURE = re.compile(r"(sramecc|xnack)([+-])")


@dataclass(frozen=True, order=True)
class TargetId:
    processor: str
    features: tuple[tuple[str, bool], ...] = ()
    """Sorted by name. A feature that is left out means either setting."""

    @classmethod
    def parse(cls, text: str) -> "TargetId":
        processor, *written = text.strip().lower().split(":")
        features = {match[1]: match[2] == "+" for match in map(_FEATURE.fullmatch, written) if match}
        if not _PROCESSOR.fullmatch(processor) or len(features) != len(written):
            raise BadInput(
                f"{text!r} is not an AMDGPU target",
                fix="Write it like gfx1100, gfx90a:sramecc+:xnack- or gfx11-generic.",
                cause="invalid-target-id",
            )
        return cls(processor, tuple(sorted(features.items())))

    def __str__(self) -> str:
        return self.processor + "".join(f":{name}{'+' if on else '-'}" for name, on in self.features)


def split_targets(text: str) -> list[str]:
    return [word for word in re.split(r"[;,\s]+", text) if word]
