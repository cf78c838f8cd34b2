"""A suite is what is run, and a device is where. Any suite runs on any kind of device that it names."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from orchestrator.core.base import Frozen
from orchestrator.core.findings import Finding
from orchestrator.core.suites import DeviceKind, SuiteName
from orchestrator.engines.protocol import Completed, LineSink, Workspace
from orchestrator.smoke.judge import Judgement
from orchestrator.trace.records import Recording


class SmokeOptions(Frozen):
    deep: bool = False
    """On a GPU, also run the tree's own test-backend-ops."""
    launcher: tuple[str, ...] = ()
    """Goes in front of the smoke command: a debugger or a GPU emulator."""
    timeout: float = 120
    """Seconds for each op's process, and for each traced program."""
    repeat: int = 1
    """Processes for each op, to catch a fault that comes and goes. The first failure counts."""


class Execution(NamedTuple):
    lines: list[str]
    completed: Completed
    seconds: float


@dataclass(frozen=True)
class Device:
    kind: DeviceKind
    label: str
    workspace: Workspace
    """It has the build's artifacts, and reaches this device."""
    log: LineSink
    env: Mapping[str, str] = field(default_factory=dict)
    launcher: tuple[str, ...] = ()
    timeout: float = SmokeOptions.model_fields["timeout"].default
    """Seconds for a short program."""
    unchecked: frozenset[str] | None = None
    """The kernels that the other suites do not launch, if a trace has shown that."""

    def execute(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
        logged: Callable[[str], bool] = lambda line: True,
    ) -> Execution:
        """The lines are taken as they come, since AMD_LOG_LEVEL=3 can write more than a workspace returns at once."""
        lines: list[str] = []

        def keep(line: str) -> None:
            lines.append(line)
            if logged(line):
                self.log(line)

        started = time.monotonic()
        completed = self.workspace.run(
            [*self.launcher, *command], env={**self.env, **(env or {})}, timeout=timeout or self.timeout, on_line=keep
        )
        return Execution(lines, completed, time.monotonic() - started)


class Suite(Protocol):
    @property
    def name(self) -> SuiteName: ...

    @property
    def kinds(self) -> tuple[DeviceKind, ...]:
        """Where it can run."""

    def prepare(self, device: Device) -> Finding | None:
        """Get ready for one run or trace. A finding says why there can be none."""

    def run(self, device: Device, earlier: Judgement) -> Judgement:
        """Run on a device that computes, and judge the answers. `earlier` is what the suites before it found there."""

    def trace(self, device: Device) -> list[Recording]:
        """Run on the null GPU, where there are no answers, and return what each case did."""


def merged(judgements: Iterable[Judgement]) -> Judgement:
    each = list(judgements)
    return Judgement(
        results=tuple(result for judgement in each for result in judgement.results),
        findings=tuple(finding for judgement in each for finding in judgement.findings),
        backend=next((judgement.backend for judgement in each if judgement.backend), None),
        speeds=tuple(speed for judgement in each for speed in judgement.speeds),
        placements=tuple(placement for judgement in each for placement in judgement.placements),
    )
