"""The timed builds of caching.py: through the real command line, with plain ccache, and by a plain `docker build`."""

import difflib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import tomli_w
from caching_meter import Cost, measure

from orchestrator.core.cell import Cell
from orchestrator.core.home import Home
from orchestrator.core.result import Result, Results, Stage, Status
from orchestrator.engines.protocol import Completed
from orchestrator.matrix.load import load_matrix
from orchestrator.run.builder import Builder
from orchestrator.run.context import RunContext
from orchestrator.run.options import RunOptions
from orchestrator.run.pipeline import STAGES, start
from orchestrator.run.state import Inputs, earlier

_CLOCK = "date +clock=%s.%N"
_LAUNCHERS = tuple(f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "HIP"))
# Fills ccache without a second cold build. On a miss ccache calls this script back in place of the compiler, and the
# launcher then supplies the object from its own cache. ccache's lookups, which are what is timed, are its own.
_FILL_CCACHE = """#!/bin/bash
[ -z "${ROCM_MATRIX_ASKED-}" ] || eval "exec $ROCM_MATRIX_OURS $ROCM_MATRIX_ASKED"
ROCM_MATRIX_ASKED=$(printf '%q ' "$@") CCACHE_PREFIX=$0 exec ccache "$@"
"""


@dataclass(frozen=True)
class Subject:
    project: str
    distro: str
    compiler: str
    flags: tuple[str, ...]
    """Narrow ones, which few files read."""
    source: dict[str, str] | None = None
    """Its [project] table, unless the catalog knows it."""
    waive: dict[str, str] = field(default_factory=dict)


class Variant(NamedTuple):
    targets: str
    on: tuple[int, ...] = ()
    """Which of the subject's flags are on."""
    patch: Path | None = None

    def __str__(self) -> str:
        return f"{self.targets}, flags {self.on}{f', {self.patch.stem}' if self.patch else ''}"


class Bench(ExitStack):
    """One subject in a home of its own, with its toolchain made and its source fetched."""

    def __init__(self, subject: Subject, folder: Path, *, keep: bool) -> None:
        super().__init__()
        self.problems: list[str] = []
        self._subject = subject
        self._folder = folder
        self._keep = keep
        self._home = Home(folder / "home")
        self._tag = f"localhost/rocm-matrix-benchmark:{self._home.id}"

    def __enter__(self) -> Self:
        print(f"Preparing {self._subject.project} on {self._subject.distro} in {self._folder}")
        self._folder.mkdir(parents=True, exist_ok=True)
        # All of the home's containers count towards a row's CPU time, so a second benchmark must wait.
        self.enter_context(self._home.lock("benchmark"))
        self._renew_source()
        matrix = load_matrix(self._matrix_file(Variant("gfx1100")))
        self._context = self.enter_context(RunContext(RunOptions.for_matrix(matrix, home=self._home)))
        engine = self._context.docker()
        self._toolchain = engine.toolchain(matrix.cells[0], print)
        self._source = self._inputs(Variant("gfx1100"))[1].source
        if not self._keep:
            self.callback(engine.storage.remove_cache)
        self.callback(engine.remove_orphans)  # those of an interrupted run
        print(f"{self._toolchain.compiler_version}, {self._context.slots} compilers at once")
        return self

    def empty_cache(self) -> None:
        self._context.docker().storage.remove_cache()

    def run(self, *variants: Variant, options: tuple[str, ...] = (), reused: bool = False) -> Cost:
        """One `rocm-matrix run` process. Its source is new to the store, unless the last run is to be `reused`."""
        if not reused:
            self._renew_source()
        matrix = str(self._matrix_file(*variants))
        command = [sys.executable, "-m", "orchestrator", "run", "--json", "-f", matrix, *options]
        env = {**os.environ, "ROCM_MATRIX_HOME": str(self._home.root), "ROCM_MATRIX_REMOTE_CACHE": ""}
        done = []
        cost = measure(self._home, lambda: done.append(subprocess.run(command, env=env, capture_output=True)))
        if not done[0].stdout:
            raise RuntimeError(done[0].stderr.decode())
        print(f"{cost}: rocm-matrix run {' '.join(options)}")
        for result in Results.model_validate_json(done[0].stdout).results:
            print(f"    {self._profile(result)}")
            if result.build is None:
                raise RuntimeError("\n".join([f"{result.id} was not built: {result.cause}", *result.key_lines]))
            if result.status in (Status.FAILED, Status.ERROR):
                self.problems.append(f"{result.id} ended {result.status} at {result.stage}: {result.cause}")
            if result.cached != reused:
                self.problems.append(f"{result.id} was {'reused' if result.cached else 'built again'}")
        return cost

    def with_ccache(self, variant: Variant, *, fill: bool = False, read_only: bool = False) -> Cost:
        """What a user would do instead: the same recipe, image and fresh folder, with ccache as the launcher."""
        cell, inputs = self._inputs(variant)
        recipe, lines = inputs.recipe, list[str]()

        def build() -> None:
            builder = Builder(self._context, cell, self._toolchain, recipe)
            with closing(builder.workspace) as workspace:
                env = builder.environment()
                if fill:
                    builder.load(inputs.source)
                    workspace.write("tools/fill-ccache", _FILL_CCACHE, executable=True)
                    env["ROCM_MATRIX_OURS"] = env[_LAUNCHERS[0]]
                else:
                    workspace.put(inputs.source, "src")
                env |= dict.fromkeys(_LAUNCHERS, f"{workspace.root}/tools/fill-ccache" if fill else "ccache")
                env |= {"CCACHE_DIR": f"{workspace.cache_dir}/plain", "CCACHE_STATSLOG": "/tmp/ccache.log"}
                env |= {"CCACHE_READONLY": "1"} if read_only else {}
                del env["CCACHE_DISABLE"]
                script = recipe.script(_CLOCK, recipe.configure, _CLOCK, recipe.build, _CLOCK, "cat /tmp/ccache.log")
                _require(workspace.run(["sh", "-c", script], env=env, on_line=lines.append))

        cost = measure(self._home, build)
        removed = time.time()
        start, configured, end = _clocks("\n".join(lines))
        counts = Counter(lines)
        hits = counts["direct_cache_hit"] + counts["preprocessed_cache_hit"]
        print(f"    {hits} hits, {counts['cache_miss']} misses; ", end="")
        print(f"configure {configured - start:.1f}, build {end - configured:.1f}, removal {removed - end:.1f}")
        print(f"{cost}: {'filling' if fill else 'with'} ccache, {variant}")
        return cost

    def compare_objects(self, variant: Variant, every: int, *, cold: bool = False) -> tuple[Cost, Cost]:
        """Compile every Nth file with the launcher and without. Returns both costs; a difference is a problem."""
        cell, inputs = self._inputs(variant)
        builder = Builder(self._context, cell, self._toolchain, inputs.recipe)
        with closing(builder.workspace) as workspace:
            builder.load(inputs.source)
            env = builder.environment()
            env |= {"ROCM_MATRIX_CACHE": "/tmp/cache"} | ({} if cold else {"ROCM_MATRIX_READ_ONLY_CACHE": "/ccache"})
            _require(builder.configure(lambda line: None))
            workspace.put(Path(__file__).with_name("caching_objects.py"), "tools/objects.py")
            # In the recipe's environment, since that is part of a step's key.
            script = inputs.recipe.script(f"python3 tools/objects.py {every} {self._context.slots}")
            sides = json.loads(_require(workspace.run(["sh", "-c", script], env=env)))
            events = workspace.run(["cut", "-d", " ", "-f1", env["ROCM_MATRIX_CACHE_LOG"]]).output.split()
        fresh, cached = sides["fresh"]["digests"], sides["cached"]["digests"]
        different = [name for name in fresh if fresh[name] != cached[name]]
        self.problems += [f"{name} differs from a fresh compile, with {variant}" for name in different]
        print(f"    {len(fresh) - len(different)} of {len(fresh)} objects are equal; {dict(Counter(events))}")
        return Cost(*sides["cached"]["cost"]), Cost(*sides["fresh"]["cost"])

    def _inputs(self, variant: Variant) -> tuple[Cell, Inputs]:
        cell = load_matrix(self._matrix_file(variant)).cells[0]
        state = start(self._context, cell)
        STAGES[Stage.SOURCE](self._context, state)
        return cell, earlier(state.inputs)

    def _renew_source(self) -> None:
        """Add a file that no compile reads, so that no stored build or verdict stands in for the work."""
        addition = f"--- /dev/null\n+++ b/benchmark-run\n@@ -0,0 +1 @@\n+{time.time_ns()}\n"
        (self._folder / "new-run.patch").write_text(addition, encoding="utf-8")

    def docker_build(self, variant: Variant) -> tuple[Cost, Cost]:
        """The cell's own recipe with no cache: the cost of its commands, and of the whole `docker build`."""
        recipe, toolchain = self._inputs(variant)[1].recipe, self._toolchain
        tools = {"ROCM_CLANG": toolchain.clang_c, "ROCM_CLANGXX": toolchain.clang, "ROCM_HIPCC": toolchain.hipcc}
        env = {**toolchain.env, **tools, "CCACHE_DISABLE": "1", "CMAKE_BUILD_PARALLEL_LEVEL": str(self._context.slots)}
        exports = [f"export {name}={shlex.quote(value)}" for name, value in env.items() if value]
        script = "\n".join([*exports, recipe.script(_CLOCK, recipe.configure, recipe.build, _CLOCK, "times")])
        with self._home.scratch() as context, ExitStack() as images:
            shutil.copytree(self._source, context / "source/src", symlinks=True)
            (context / "source/build.sh").write_text(script, encoding="utf-8")
            self._build_image("source", context, f"FROM {toolchain.image}\nWORKDIR /work\nCOPY . .", images)
            started = time.monotonic()
            log = self._build_image("built", context, f"FROM {self._tag}-source\nRUN sh build.sh", images)
            seconds = time.monotonic() - started
        (self._folder / f"docker build, {variant}.log").write_text(log, encoding="utf-8")
        start, end = _clocks(log)
        cpu = sum(60 * int(minutes) + float(rest) for minutes, rest in re.findall(r"(\d+)m([\d.]+)s", log)[-2:])
        print(f"{Cost(seconds, cpu)}: docker build, {variant}; its commands took {end - start:.1f} s")
        return Cost(end - start, cpu), Cost(seconds, cpu)

    def _build_image(self, name: str, contexts: Path, dockerfile: str, images: ExitStack) -> str:
        context, tag = contexts / name, f"{self._tag}-{name}"
        context.mkdir(exist_ok=True)
        (context / "Dockerfile").write_text(dockerfile, encoding="utf-8")
        command = ["docker", "build", "--no-cache", "--force-rm", "--network=none", "--tag", tag, str(context)]
        env = {**os.environ, "BUILDKIT_PROGRESS": "plain"}
        done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
        log = done.stdout.decode(errors="replace")
        if done.returncode:
            raise RuntimeError(log[-3000:])
        images.callback(subprocess.run, ["docker", "rmi", tag], stdout=subprocess.DEVNULL, check=False)
        return log

    def patch(self, name: str, file: str, edit: Callable[[str], str]) -> Path:
        """Write the patch that makes this edit to one file of the source."""
        before = (self._source / file).read_text(encoding="utf-8")
        after = edit(before)
        if after == before:
            raise RuntimeError(f"The edit changes nothing in {file}")
        lines = difflib.unified_diff(before.splitlines(True), after.splitlines(True), f"a/{file}", f"b/{file}")
        path = self._folder / f"{name}.patch"
        path.write_text("".join(lines), encoding="utf-8")
        return path

    def _matrix_file(self, *variants: Variant) -> Path:
        subject = self._subject
        group = {"project": subject.project, "distro": subject.distro, "compiler": subject.compiler}
        groups = {
            f"cell{index}": {
                **group,
                "targets": variant.targets,
                "flags": {flag: number in variant.on for number, flag in enumerate(subject.flags)},
                "waive": subject.waive,
                "patches": [[str(patch) for patch in (self._folder / "new-run.patch", variant.patch) if patch]],
            }
            for index, variant in enumerate(variants)
        }
        projects = {subject.project.partition("@")[0]: subject.source} if subject.source else {}
        path = self._folder / "matrix.toml"
        path.write_text(tomli_w.dumps({"matrix": groups, "project": projects}), encoding="utf-8")
        return path

    def _profile(self, result: Result) -> str:
        on = [name for name, value in result.cell.flags.items() if value == "ON"]
        stages = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in result.stage_seconds.items())
        cache = result.build.cache if result.build and not result.cached else None
        hits = f"{cache.hits} of {cache.hits + cache.misses} hits" if cache else "nothing compiled"
        return f"{' '.join([';'.join(result.cell.targets), *on])}: {result.status}; {hits}; {stages}"


def total(costs: list[Cost]) -> Cost:
    return Cost(sum(cost.wall for cost in costs), sum(cost.cpu for cost in costs))


def _clocks(log: str) -> list[float]:
    return [float(seconds) for seconds in re.findall(r"clock=(\d+\.\d+)", log)]


def _require(done: Completed) -> str:
    if not done.ok:
        raise RuntimeError(done.output[-3000:])
    return done.output
