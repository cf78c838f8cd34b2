"""The configure stage: find the build in the store, or configure it in a fresh workspace. Then judge its flags."""

from orchestrator.audit.checks.flags import check_configuration
from orchestrator.core import layout
from orchestrator.core.result import Stage
from orchestrator.run.builder import Builder
from orchestrator.run.context import RunContext
from orchestrator.run.state import CellState, earlier


def run(context: RunContext, state: CellState) -> None:
    if not reuse_build(context, state) and state.cell.build_traits.compiles and not context.options.dry_run:
        configure(context, state)
    if state.failed:
        return
    if state.build is None:
        inputs = earlier(state.inputs)
        tree, defines, log = inputs.tree, inputs.recipe.defines, "".join(state.logs.lines(Stage.CONFIGURE))
    else:
        kept = state.build.artifacts / layout.CONFIGURE_LOG  # this copy is under the build's checksum
        log = kept.read_text(encoding="utf-8") if kept.exists() else ""
        tree, defines = state.build.record.tree, state.build.record.defines
    state.report(check_configuration(state.cell, tree, defines, log))


def reuse_build(context: RunContext, state: CellState) -> bool:
    """Take the build that was given or is stored, with its logs. Return whether there is one."""
    if state.build is None and state.toolchain and not state.rebuilds:
        state.build = context.store.find_build(state.key)
    if state.build is not None:
        state.cached = True
        state.logs.files |= state.build.logs
    return state.cached


def configure(context: RunContext, state: CellState) -> None:
    state.stage = Stage.CONFIGURE
    with state.logs.working(Stage.CONFIGURE) as log:
        completed = open_builder(context, state).configure(log, compile_ahead=state.is_alone)
    state.report_command(completed)


def open_builder(context: RunContext, state: CellState) -> Builder:
    """Open a workspace that has the cell's source and scripts."""
    inputs = earlier(state.inputs)
    state.builder = Builder(context, state.cell, earlier(state.toolchain), inputs.recipe, state.access)
    state.builder.load(inputs.source)
    return state.builder
