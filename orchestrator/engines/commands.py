"""How both engines start a command, so that they report its end alike and can find all that it started."""

from collections.abc import Sequence

from orchestrator.core.errors import MachineError
from orchestrator.core.layout import GUEST
from orchestrator.engines.protocol import LineSink

MARKER = "ROCM_MATRIX_COMMAND"
"""An environment variable whose value tells one command's descendants from every other process."""

INTERACTIVE_SHELL = ["/bin/sh", "-c", "if command -v bash >/dev/null; then exec bash --norc; else exec sh; fi"]

_KILL_TREE = (GUEST / "scripts/kill-tree.sh").read_text(encoding="utf-8")


def supervised(argv: Sequence[str], cwd: str) -> list[str]:
    """A shell stays as the parent: a missing program gives 127, and death by signal N gives 128 + N."""
    script = 'exec 2>&1; ulimit -c 0; trap : TERM; cd "$1" && shift && (exec "$@"); exit $?'
    return ["/bin/sh", "-c", script, "sh", cwd, *argv]


def kill_tree_command(marker: str, session: int | None = None) -> list[str]:
    """Ends the commands whose marker starts with `marker`."""
    return ["/bin/sh", "-c", _KILL_TREE, "kill-tree", f"{MARKER}={marker}", str(session or "")]


def interrupted() -> MachineError:
    return MachineError("The work was interrupted.", cause="interrupted", fix="Run the same command again to resume.")


TAIL_BYTES = 1 << 20
WHOLE_BYTES = 64 << 20


class Output:
    """A command's output. Nothing is lost unseen: it goes to `on_line`, or is kept whole, or the command fails."""

    def __init__(self, on_line: LineSink | None) -> None:
        self._on_line = on_line
        self._kept = bytearray()
        self._unfinished = b""

    def feed(self, chunk: bytes) -> None:
        self._kept += chunk
        if self._on_line:
            del self._kept[:-TAIL_BYTES]
            self._split(chunk)
        elif len(self._kept) > WHOLE_BYTES:
            start = self._kept[:200].decode(errors="replace")
            raise MachineError(
                f"A command printed more than the limit of {WHOLE_BYTES >> 20} MiB. It began: {start}",
                fix="Report it to rocm-matrix.",
            )

    def finish(self) -> str:
        if self._unfinished:
            self._emit(self._unfinished)
        return self._kept.decode(errors="replace")

    def _split(self, chunk: bytes) -> None:
        *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
        if len(self._unfinished) > TAIL_BYTES:
            lines.append(self._unfinished)
            self._unfinished = b""
        for line in lines:
            self._emit(line)

    def _emit(self, line: bytes) -> None:
        if self._on_line:
            self._on_line(line.decode(errors="replace").rstrip("\r"))
