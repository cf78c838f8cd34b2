"""What the stages have learnt about one cell so far. Each reads what earlier ones left here, and adds its own."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar, get_args

from orchestrator.build.keys import build_key
from orchestrator.build.recipe import Recipe
from orchestrator.core.cell import Cell
from orchestrator.core.errors import BadInput, MachineError, ToolError
from orchestrator.core.facts import SourcePin, Toolchain, Tree
from orchestrator.core.findings import Evidence, Finding
from orchestrator.core.result import Stage
from orchestrator.core.smoke_run import SmokeRun
from orchestrator.core.trace_run import TraceRun
from orchestrator.engines.protocol import Access, Completed
from orchestrator.run.builder import Builder
from orchestrator.run.failures import explain_command
from orchestrator.run.inspection import Inspection
from orchestrator.run.outcome import apply_waivers
from orchestrator.run.stage_logs import StageLogs
from orchestrator.store.builds import StoredBuild, Verdict

T = TypeVar("T")


@dataclass(frozen=True)
class Inputs:
    """The exact inputs of a build, but for its toolchain."""

    pin: SourcePin
    source: Path
    digest: str
    tree: Tree
    recipe: Recipe
    device_cache: bool

    def key(self, toolchain: Toolchain) -> str:
        return build_key(self.digest, toolchain, self.recipe, device_cache=self.device_cache)


@dataclass(eq=False)
class CellState:
    cell: Cell
    logs: StageLogs
    build: StoredBuild | None = None
    """Set from the start where it was made elsewhere. Otherwise it is found in the store, or built."""
    rebuilds: bool = False
    """A stored build is not to be reused."""
    is_alone: bool = False
    """No other cell of the run wants the cores that this one leaves idle."""
    access: Access = field(default_factory=Access)
    """What the build's workspace may reach. Only `shell` gives it a GPU."""
    started: datetime = field(default_factory=lambda: datetime.now(UTC))

    stage: Stage | None = None
    """The one that is running, or that ran last."""
    findings: list[Finding] = field(default_factory=list)
    key_lines: tuple[str, ...] = ()
    owed: set[Evidence] = field(default_factory=lambda: set(get_args(Evidence)))
    """All evidence is owed until its stage takes it off this list, so a stage that does nothing earns nothing."""
    aborted: bool = False
    """A stage ended in an exception, so later ones cannot run."""

    inputs: Inputs | None = None
    toolchain: Toolchain | None = None
    builder: Builder | None = None
    cached: bool = False
    inspection: Inspection | None = None
    verdict: Verdict | None = None
    traces: tuple[TraceRun, ...] = ()
    trace_file: Path | None = None
    smokes: tuple[SmokeRun, ...] = ()

    @property
    def failed(self) -> bool:
        """Missing evidence stops nothing: a later stage may make up for it, as a real GPU does for a trace."""
        return self.aborted or any(finding.blocks and not finding.missing for finding in self.findings)

    @property
    def key(self) -> str:
        return earlier(self.inputs).key(earlier(self.toolchain))

    def report(self, findings: Iterable[Finding]) -> None:
        self.findings += [new for new in apply_waivers(self.cell, findings) if new not in self.findings]

    def report_command(self, completed: Completed) -> None:
        """Name the cause if this stage's command failed. No waiver makes a failed command good."""
        if not completed.ok:
            stage = earlier(self.stage)
            ggml = self.inputs.tree.ggml_headers is not None if self.inputs else None
            memory_kills = earlier(self.builder).memory_kills() if completed.timed_out else 0
            findings, self.key_lines = explain_command(
                self.cell, stage, completed, self.logs.lines(stage), ggml=ggml, memory_kills=memory_kills
            )
            self.findings += findings

    def raise_if_aborted(self) -> None:
        """For a command that needs its stages to have run, whatever they found."""
        if self.aborted:
            fault = self.findings[-1]
            raise (MachineError if fault.machine_fault else BadInput)(fault.message, fix=fault.fix, cause=fault.cause)

    def close(self) -> None:
        """Remove the cell's workspaces. A stage that needs one later opens a new one."""
        builder, self.builder = self.builder, None
        with suppress(ToolError, OSError):  # the next run removes what a lost engine left
            if builder:
                builder.workspace.close()
            if self.inspection:
                self.inspection.close()


def earlier(value: T | None) -> T:
    """Return a field of the state that an earlier stage has set."""
    assert value is not None, "an earlier stage did not run"
    return value
