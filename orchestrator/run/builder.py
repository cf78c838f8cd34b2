"""One recipe in one workspace: configure, build, collect."""

import os
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from orchestrator.build.caching import LAUNCHER_DIR, LAUNCHER_NAME, cache_environment, read_cache_use
from orchestrator.build.old_outputs import distrust_old_outputs
from orchestrator.build.recipe import Recipe
from orchestrator.core.cell import Cell
from orchestrator.core.facts import CacheUse, Toolchain, Tree
from orchestrator.core.layout import GUEST
from orchestrator.engines.protocol import Access, Completed, LineSink
from orchestrator.run.collecting import objects_to_keep, tidy_artifacts
from orchestrator.run.context import RunContext
from orchestrator.run.trust import is_trusted

_CACHE_LOG = "cache.log"  # guest/scripts/workspace/collect.sh brings it out with the artifacts
_WHEEL_CONFIGURED = "rocm-matrix: configured"  # printed by guest/scripts/workspace/configure-only.sh
# Through the launcher, which waits for a compile slot.
_COMPILE_AHEAD = 'exec "$PWD/tools/launcher/launcher.sh" python3 -ES tools/launcher/ahead.py src'


class Builder:
    def __init__(
        self, context: RunContext, cell: Cell, toolchain: Toolchain, recipe: Recipe, access: Access | None = None
    ) -> None:
        self._context = context
        self._cell = cell
        self._toolchain = toolchain
        self._recipe = recipe
        options = context.options
        self._is_trusted = is_trusted(cell, options)
        network = (options.network or "bridge") if options.remote_cache and self._is_trusted else None
        cache_access = {"compiler_cache": True, "cache_read_only": not self._is_trusted, "network": network}
        access = (access or Access()).model_copy(update=cache_access)
        self.workspace = context.engine(cell.engine).open(toolchain, access)
        self._stats_log = f"{self.workspace.root}/{_CACHE_LOG}"

    def load(self, source: Path) -> None:
        """Every cell starts from a fresh build folder: depfiles omit headers that only device code includes."""
        recipe = self._recipe
        self.workspace.put(source, "src")
        with self._context.home.scratch() as scratch:
            tools = shutil.copytree(GUEST / "scripts/workspace", scratch / "tools")
            shutil.copytree(LAUNCHER_DIR, tools / "launcher", ignore=shutil.ignore_patterns("__pycache__"))
            (tools / "configure.sh").write_text(recipe.script(recipe.configure or recipe.build), encoding="utf-8")
            (tools / "build.sh").write_text(recipe.script(recipe.build), encoding="utf-8")
            (tools / "ahead.sh").write_text(recipe.script(_COMPILE_AHEAD), encoding="utf-8")
            if recipe.install:
                (tools / "install.sh").write_text(recipe.script(recipe.install), encoding="utf-8")
            for file in tools.rglob("*"):
                file.chmod(0o755)
            self.workspace.put(tools, "tools")
        distrust_old_outputs(self._cell, recipe, source, self.workspace, self.environment())
        self._source = source

    def environment(self) -> dict[str, str]:
        toolchain, workspace, options = self._toolchain, self.workspace, self._context.options
        tools = {"ROCM_CLANG": toolchain.clang_c, "ROCM_CLANGXX": toolchain.clang, "ROCM_HIPCC": toolchain.hipcc}
        caching = cache_environment(
            toolchain,
            launcher=f"{workspace.root}/tools/launcher/{LAUNCHER_NAME}",
            cache_dir=workspace.cache_dir,
            private_dir=None if self._is_trusted else f"{workspace.root}/tools/private-cache",
            root=workspace.root,
            stats_log=self._stats_log,
            split=options.device_cache,
            remote=options.remote_cache,
            verify_percent=options.verify_cache,
            script=self._recipe.script(self._recipe.configure) if self._recipe.configure else None,
        )
        return {
            **{name: path for name, path in tools.items() if path},
            **caching,
            "CMAKE_BUILD_PARALLEL_LEVEL": str(self._context.slots),
        }

    def recipe_environment(self) -> dict[str, str]:
        """The variables as the recipe's commands see them, for a person who types those commands."""
        listing = self.workspace.run(["sh", "-c", self._recipe.script("env -0")], env=self.environment()).output
        pairs = (entry.partition("=") for entry in listing.split("\0") if "=" in entry)
        return {name: value for name, _, value in pairs if name not in ("PWD", "SHLVL", "_")}

    def configure(self, log: LineSink, *, compile_ahead: bool = False) -> Completed:
        """With `compile_ahead`, files that were edited since the last build go into the cache meanwhile."""
        completed = self._configure(log, compile_ahead)
        if not completed.ok and "compiler identification is unknown" in completed.output:
            # CMake prints a misleading error then, and keeps the compiler's own to its files.
            files = ["--include=CMakeConfigureLog.yaml", "--include=CMakeError.log"]
            self.workspace.run(["grep", "-rhs", "-m5", *files, "error: ", "build", "src/build"], on_line=log)
        return completed

    def _configure(self, log: LineSink, compile_ahead: bool) -> Completed:
        # Configuring keeps only one core busy, so the launcher gets ready meanwhile.
        meanwhile = "sh tools/launcher/get-ready.sh"
        if self._recipe.configure:
            # The host engine ends a command's background jobs with it. A wrong guess must not hold the only slot.
            if compile_ahead and self._toolchain.image and self._context.slots > 1:
                slots = [f"{name}={value}" for name, value in self._slots().items()]
                meanwhile += f"; {shlex.join(['env', *slots, 'sh', 'tools/ahead.sh'])}"
            start = f"({meanwhile}) >/dev/null 2>&1 & exec sh tools/configure.sh"
            return self._run(["sh", "-c", start], log)
        configured = False

        def log_until_configured(line: str) -> None:
            # What follows is pip's complaint about being stopped.
            nonlocal configured
            configured = configured or _WHEEL_CONFIGURED in line
            if not configured:
                log(line)

        start = f"{meanwhile} >/dev/null 2>&1 & exec sh tools/configure-only.sh tools/configure.sh"
        return self._run(["sh", "-c", start], log_until_configured)

    def build(self, log: LineSink) -> Completed:
        start = ': >> "$1"; exec sh tools/build.sh'
        return self._run(["sh", "-c", start, "sh", self._stats_log], log, self._slots())

    def _slots(self) -> dict[str, str]:
        # A cluster's nodes share the cache's folder, but each node, and each job on one, has cores of its own.
        group = "-".join(filter(None, ["slots", self._context.home.id, os.environ.get("SLURM_JOB_ID")]))
        return {"ROCM_MATRIX_SLOTS": str(self._context.slots), "ROCM_MATRIX_SLOT_GROUP": group}

    def memory_kills(self) -> int:
        """How many processes the kernel has killed for lack of memory in the last step. 0 if it does not say."""
        said = self.workspace.run(["sh", "tools/memory-kills.sh", "since"]).output.strip()
        return int(said) if said.isdecimal() else 0

    def collect(self, tree: Tree, destination: Path, log: LineSink) -> CacheUse:
        """Bring the build's products out, and close the workspace."""
        build, keep_trees = self._cell.build, "keep-trees" if self._cell.test else ""
        arguments = [build, tree.ggml_headers or "", objects_to_keep(build), keep_trees]
        collected = self._run(["sh", "tools/collect.sh", *arguments], log)
        collected.require("The build's output could not be collected", cause="no-artifacts")
        self.workspace.get("artifacts", destination)
        events = (destination / _CACHE_LOG).read_text(encoding="utf-8", errors="replace")
        (destination / _CACHE_LOG).unlink()
        with ThreadPoolExecutor(1) as meanwhile:  # removing a large build folder takes the engine a while
            meanwhile.submit(self.workspace.close)
            tidy_artifacts(destination, self._source, build)
        return read_cache_use(events)

    def _run(self, argv: list[str], log: LineSink, env: dict[str, str] | None = None) -> Completed:
        marked = ["sh", "-c", 'sh tools/memory-kills.sh mark; exec "$@"', "sh", *argv]
        return self.workspace.run(marked, env=self.environment() | (env or {}), timeout=self._cell.timeout, on_line=log)
