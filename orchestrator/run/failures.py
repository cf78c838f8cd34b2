"""Naming the cause of a failed command, a crashed smoke test or an exception."""

from collections.abc import Iterable

from orchestrator.catalog.causes import known_causes
from orchestrator.core.cell import Cell
from orchestrator.core.errors import ToolError, machine_error
from orchestrator.core.findings import Finding
from orchestrator.core.result import Stage
from orchestrator.core.secrets import Redactor
from orchestrator.diagnose.diagnosis import diagnose
from orchestrator.diagnose.lines import code_under
from orchestrator.diagnose.matches import excerpt
from orchestrator.engines.protocol import Completed

_KILLED = 128 + 9


def explain_command(
    cell: Cell,
    stage: Stage,
    completed: Completed,
    log: Iterable[str],
    *,
    ggml: bool | None = None,
    memory_kills: int = 0,
) -> tuple[list[Finding], tuple[str, ...]]:
    """The findings, of which at least one is an error, and the log's key lines."""
    last_lines = tuple(completed.output.splitlines()[-8:])
    if completed.timed_out and memory_kills:
        # The launcher tries a killed compile again. Short of memory that may crawl, and the log then says nothing.
        cause = "compiler-out-of-memory"
        killed = f"the kernel killed {memory_kills} of its processes to free memory"
        message, fix = f"The {stage} stage ran past {cell.timeout} s, after {killed}.", known_causes().causes[cause].fix
        return [Finding(cause=cause, message=message, fix=fix, machine_fault=True)], last_lines
    if completed.timed_out:
        fix = "Raise the group's `timeout` if the build is only slow. Finished objects stay in the compiler cache."
        return [Finding(cause="timeout", message=f"The {stage} stage ran past {cell.timeout} s.", fix=fix)], last_lines
    diagnosis = diagnose(log, distro=cell.distro, known=_settings(cell), ggml=ggml)
    # Every cell is about ROCm, even where its log does not get as far as saying so.
    findings = [finding for finding in diagnosis.findings if finding.cause != "not-rocm"]
    if completed.exit_code == _KILLED:
        message, fix = f"The {stage} command was killed from outside.", "Check for lack of memory; lower --jobs."
        findings.insert(0, Finding(cause="build-killed", message=message, fix=fix, machine_fault=True))
    if not any(finding.blocks for finding in findings):
        message = f"The {stage} command exited with {completed.exit_code}."
        findings.append(Finding(cause="unknown", message=message, fix="Read the log, or enter the cell's shell."))
    return findings, _with_code(diagnosis.key_lines, completed.output) or last_lines


def _with_code(key_lines: tuple[str, ...], output: str) -> tuple[str, ...]:
    """Show the code of the first error. A generated or piped source is gone with the workspace."""
    code = code_under(key_lines[0], output.splitlines()) if key_lines else None
    return (key_lines[0], excerpt(Redactor()(code)), *key_lines[1:]) if code else key_lines


def explain_smoke(cell: Cell, findings: Iterable[Finding]) -> list[Finding]:
    """Puts the known cause of each crash ahead of the crash."""
    explained: list[Finding] = []
    for finding in findings:
        if finding.cause == "smoke-crashed" and finding.blocks:
            causes = diagnose(finding.evidence.splitlines(), distro=cell.distro, known=_settings(cell)).findings
            explained += [cause for cause in causes if cause.cause not in ("unknown", "not-rocm")]
        explained.append(finding)
    return list({(finding.cause, finding.message): finding for finding in explained}.values())


def _settings(cell: Cell) -> list[str]:
    """The cell's settings as a report would give them, so that no fix advises one of them."""
    settings = {"-DGPU_TARGETS": ";".join(cell.targets), **cell.flags, **cell.env}
    return [f"{name}={value}" for name, value in settings.items()]


def explain_exception(error: Exception) -> Finding:
    if isinstance(error, ToolError | OSError):
        return (machine_error(error) if isinstance(error, OSError) else error).finding()
    message = f"{type(error).__name__}: {error}"
    return Finding(cause="internal-error", message=message, fix="This is a bug in rocm-matrix.", machine_fault=True)
