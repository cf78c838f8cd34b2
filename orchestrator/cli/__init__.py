"""The `rocm-matrix` command. Each module has one `command`, which imports what it needs only when it runs."""

import errno
import gc
import importlib
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.core.errors import MachineError, ToolError

COMMANDS = (
    *("init", "list", "check", "render", "run", "shell", "audit"),
    *("repro", "diagnose", "bisect"),
    *("report", "ci-matrix", "ci-job", "doctor", "clean", "schema"),
)

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in COMMANDS:
    app.command(_name)(importlib.import_module(f"{__name__}.{_name.replace('-', '_')}_command").command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"rocm-matrix {version('rocm-matrix')}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    file: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="FILE", help="The matrix file; also after the command.")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Build a matrix of ROCm configurations, and prove that each would run on the GPU it names.

    \b
    Example:
      rocm-matrix run quickstart
    """
    if file:
        context.default_map = {name: {"file": file} for name in COMMANDS}


def main() -> None:
    gc.set_threshold(100_000)  # most of a reused cell's time is imports, which make no garbage
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="rocm-matrix")
    except ToolError as error:
        _fail(error)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        _fail(MachineError(str(error), fix="Free some space, for example with `rocm-matrix clean`." if full else ""))


def _fail(error: ToolError) -> None:
    print(error.describe(), file=sys.stderr)
    sys.exit(error.exit_code)
