"""The `rocm-matrix` command. Each subcommand is the `command` of a module that is imported only when it is used."""

import ast
import gc
import importlib
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from orchestrator.cli.terminal_loss import survive_terminal_loss
from orchestrator.core.errors import ToolError, machine_error
from orchestrator.core.own_files import note_written, redirected_output
from orchestrator.report.screen import Screen

COMMANDS = (
    *("init", "list", "check", "render", "run", "shell", "audit", "kernels", "diff", "export"),
    *("repro", "diagnose", "bisect"),
    *("report", "ci-matrix", "ci-job", "ci-cache", "slurm", "doctor", "clean", "schema"),
)


def _module(command: str) -> str:
    return f"{command.replace('-', '_')}_command"


def _summary(command: str) -> str:
    """Read the first sentence of a command's help from its source, so that `--help` imports none of them."""
    module = ast.parse(Path(__file__).with_name(f"{_module(command)}.py").read_bytes())
    function = next(node for node in module.body if isinstance(node, ast.FunctionDef) and node.name == "command")
    return (ast.get_docstring(function) or "").partition("\n")[0].partition(". ")[0].removesuffix(".") + "."


class _LazyCommands(TyperGroup):
    """Imports only the command that is run."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _summary(name)) for name in COMMANDS])

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        for name in [cmd_name] if cmd_name in COMMANDS else COMMANDS:  # a misspelt one is compared with them all
            single = typer.Typer(add_completion=False, rich_markup_mode=None)
            single.command(name)(importlib.import_module(f"{__name__}.{_module(name)}").command)
            self.commands[name] = typer.main.get_command(single)
        return self.commands.get(cmd_name)


app = typer.Typer(
    cls=_LazyCommands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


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
    survive_terminal_loss()
    try:
        app(prog_name="rocm-matrix")
    except ToolError as error:
        _fail(error)
    except OSError as error:
        _fail(machine_error(error))
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        note_written(redirected_output())
        gc.freeze()  # or Python would go through every imported object once more as it exits


def _fail(error: ToolError) -> None:
    Screen(stderr=True).say_lines(error.describe())
    sys.exit(error.exit_code)
