"""Errors that reach the user as a message and an exit code, never as a traceback."""

from orchestrator.core.secrets import Redactor


class ToolError(Exception):
    exit_code = 1
    default_cause = "tool-error"

    def __init__(self, message: str, *, fix: str = "", cause: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.cause = cause or self.default_cause

    def describe(self) -> str:
        return Redactor()(f"error: {self.message}" + (f"\n  fix: {self.fix}" if self.fix else ""))


class BadInput(ToolError):
    """What the user gave cannot be used. Inside a cell's pipeline, the cell is `failed`."""

    exit_code = 2
    default_cause = "bad-input"


class MachineError(ToolError):
    """The engine, network, disk or driver is at fault. Inside a cell's pipeline, the cell is `error`."""

    exit_code = 3
    default_cause = "machine-error"
