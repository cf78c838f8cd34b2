"""The little that the pipeline needs from a place where commands run."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from orchestrator.core.base import Frozen
from orchestrator.core.cell import Cell
from orchestrator.core.errors import MachineError
from orchestrator.core.facts import Toolchain

LineSink = Callable[[str], None]
"""Takes each line of output, without its line ending."""


class Completed(Frozen):
    exit_code: int
    timed_out: bool = False
    output: str = ""
    """Standard output and error together. All of it, unless `on_line` took the lines: then the last MiB."""

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    def require(self, failure: str, cause: str = "") -> str:
        """Return the output of one of the tool's own commands, whose failure is never the project's fault."""
        if not self.ok:
            ending = "it timed out" if self.timed_out else self.output[-500:].strip() or f"exit code {self.exit_code}"
            raise MachineError(f"{failure}: {ending}", cause=cause, fix="Run again, or try `rocm-matrix doctor`.")
        return self.output


class Access(Frozen):
    """What a workspace may reach. By default: nothing."""

    devices: tuple[str, ...] = ()
    group_ids: tuple[int, ...] = ()
    network: str | None = None
    compiler_cache: bool = False
    cache_read_only: bool = False
    """The host engine cannot enforce this, as it cannot the rest."""


class Workspace(Protocol):
    """A fresh folder in a toolchain's environment. Relative paths start at `root`."""

    @property
    def root(self) -> str:
        """Absolute. It is the same for every cell in Docker, so that ccache hits across cells."""

    @property
    def cache_dir(self) -> str:
        """Where the shared compiler cache is, given `Access.compiler_cache`."""

    def put(self, local: Path, destination: str) -> None:
        """Copy a file or a folder in, so that it becomes `destination`. Parents are made."""

    def write(self, destination: str, text: str, *, executable: bool = False) -> None: ...

    def get(self, source: str, local: Path) -> None:
        """Copy a folder out, so that it becomes `local`. Nothing in it can land or point outside `local`."""

    def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str = ".",
        timeout: float | None = None,
        on_line: LineSink | None = None,
    ) -> Completed:
        """Run with the toolchain's environment plus `env`. A time-out ends the command's whole process tree."""

    def shell(self, *, env: Mapping[str, str], cwd: str) -> int:
        """Hand this process's terminal, or its standard input, to a shell. Returns its exit code."""

    def close(self) -> None:
        """End all that runs here and remove the folder. Safe from any thread, and more than once."""


class Engine(Protocol):
    def pinned(self, cell: Cell, log: LineSink, newest: str | None = None) -> Cell:
        """The cell with its `rocm_pin`, if it needs one. `newest` is what `latest` or `nightly` is known to mean."""

    def toolchain(self, cell: Cell, log: LineSink) -> Toolchain:
        """Make or reuse the cell's toolchain, once across threads and processes, and probe it."""

    def known_toolchain(self, cell: Cell) -> Toolchain | None:
        """The same, but None where something would have to be pulled or built."""

    def renewed_toolchain(self, cell: Cell, log: LineSink) -> Toolchain:
        """The same, brought up to date with its registry and its distro's packages where the engine can do that."""

    def open(self, toolchain: Toolchain, access: Access) -> Workspace: ...

    def remove_orphans(self) -> int:
        """Remove the workspaces of this home whose process is dead. Returns how many."""

    def abort(self) -> None:
        """From another thread: end every workspace and image build of this object, and refuse new ones."""
