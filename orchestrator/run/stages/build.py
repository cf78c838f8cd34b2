"""The build stage: compile, or unpack a release, and put the artifacts into the store."""

from contextlib import ExitStack
from pathlib import Path

from orchestrator.build.caching import cache_findings
from orchestrator.core import layout
from orchestrator.core.facts import BuildRecord, CacheUse, Tree
from orchestrator.core.home import write_atomically
from orchestrator.core.result import Stage
from orchestrator.run.context import RunContext
from orchestrator.run.prebuilt import lay_out_release
from orchestrator.run.stages.configure import configure, reuse_build
from orchestrator.run.state import CellState, earlier


def run(context: RunContext, state: CellState) -> None:
    if state.build is not None:
        return
    with ExitStack() as held:
        for name in [*(f"lane-{lane}" for lane in sorted(lanes(state))), f"build-{state.key}"]:
            held.enter_context(context.home.lock(name))
        if not reuse_build(context, state):  # another process may have built it while this one waited
            artifacts = held.enter_context(context.home.scratch()) / "artifacts"
            (_compile if state.cell.build_traits.compiles else _unpack)(context, state, artifacts)
    state.close()  # before the audit: on the host, a binary could still reach its build folder


def host_code(state: CellState) -> str:
    """Return a name that is equal for builds that compile the same C, C++ and host side of HIP."""
    return f"{earlier(state.inputs).digest[-12:]}-{earlier(state.toolchain).identity[-12:]}-{state.cell.compiler}"


def lanes(state: CellState) -> list[str]:
    """Builds that share a lane would compile the same kernels, so one waits and then hits the cache."""
    return [f"{host_code(state)}-{target}" for target in state.cell.requested_targets or ("default",)]


def _compile(context: RunContext, state: CellState, artifacts: Path) -> None:
    if state.builder is None:  # the scheduler gave its workspace up while it waited
        configure(context, state)
        if state.failed:
            return
        state.stage = Stage.BUILD
    builder, tree = earlier(state.builder), earlier(state.inputs).tree
    with state.logs.working(Stage.BUILD) as log:
        state.report_command(builder.build(log))
        if state.failed:
            return
        cache = builder.collect(tree, artifacts, log)
    state.report(cache_findings(cache))
    if not state.failed:  # after one stale hit, the build's other objects cannot be trusted
        # Atomic, because the build could have left a link at this path.
        write_atomically(artifacts / layout.CONFIGURE_LOG, "".join(state.logs.lines(Stage.CONFIGURE)))
        _store(context, state, artifacts, tree, cache)


def _unpack(context: RunContext, state: CellState, artifacts: Path) -> None:
    inputs = earlier(state.inputs)
    with state.logs.working(Stage.BUILD) as log:
        log("Nothing is compiled: the release is unpacked.")
        tree = lay_out_release(inputs.source, inputs.tree, artifacts, state.cell.sources.values())
    _store(context, state, artifacts, tree, CacheUse())


def _store(context: RunContext, state: CellState, artifacts: Path, tree: Tree, cache: CacheUse) -> None:
    inputs = earlier(state.inputs)
    logs: dict[Stage, Path] = {
        stage: state.logs.files[stage] for stage in (Stage.CONFIGURE, Stage.BUILD) if stage in state.logs.files
    }
    binaries = (path for path in (artifacts / layout.FILES).rglob("*") if path.is_file() and not path.is_symlink())
    record = BuildRecord(
        key=state.key,
        pin=inputs.pin,
        source_digest=inputs.digest,
        tree=tree,
        toolchain=earlier(state.toolchain),
        defines=inputs.recipe.defines,
        cache=cache,
        binary_bytes=sum(path.stat().st_size for path in binaries),
        seconds=round(sum(state.logs.seconds[stage] for stage in logs), 3),
    )
    state.build = context.store.add_build(record, artifacts, logs)
