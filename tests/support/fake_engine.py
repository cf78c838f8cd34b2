"""A fake engine, so that the pipeline and the scheduler can be tested with no Docker and no compiler.

Its workspaces are folders, and they run nothing: each command that the stages send gets a scripted answer. A "build"
leaves a real HIP library for gfx1100, which the real audit reads. A source whose kernel has `#error` fails to build.
"""

import shutil
import tempfile
import threading
from pathlib import Path

from orchestrator.core.errors import MachineError
from orchestrator.core.facts import Toolchain
from orchestrator.engines.protocol import Completed

LIBRARY = next((Path(__file__).parents[1] / "released/d6660b4/home/builds").glob("*/artifacts/files/libtiny.so"))
TOOLCHAIN = Toolchain(
    identity="fake-toolchain", rocm="5.7.1", hip="5.7.1", cmake="3.31.6", clang="fake-clang", hipcc="fake-hipcc"
)
_STEPS = {"tools/configure.sh": "configure", "tools/build.sh": "build", "tools/collect.sh": "collect", "ldd -r": "ldd"}


class FakeEngine:
    def __init__(self):
        self.workspaces = []
        self.steps = []
        """The name of each call, in order, such as `open` or `build`."""
        self.before = lambda step, workspace: None
        """Called ahead of each step. It may wait, raise, or return the command's result in place of the script's."""
        self.has_image = True

    def step(self, name, workspace=None):
        self.steps.append(name)
        return self.before(name, workspace)

    def pinned(self, cell, log, newest=None):
        return cell

    def toolchain(self, cell, log):
        self.step("toolchain")
        self.has_image = True
        return TOOLCHAIN

    renewed_toolchain = toolchain

    def known_toolchain(self, cell):
        return TOOLCHAIN if self.has_image else None

    def open(self, toolchain, access):
        self.step("open")
        self.workspaces.append(workspace := FakeWorkspace(self, access))
        return workspace

    def remove_orphans(self):
        return 0

    def abort(self):
        for workspace in self.workspaces:
            workspace.close()


class FakeWorkspace:
    root = "/work"
    cache_dir = "/ccache"

    def __init__(self, engine, access):
        self.access = access
        self.folder = Path(tempfile.mkdtemp(prefix="fake-workspace-"))
        self.environments = []
        self.closed = False
        self._engine = engine
        self._lock = threading.RLock()

    def put(self, local, destination):
        self._step("put")
        (target := self.folder / destination).parent.mkdir(parents=True, exist_ok=True)
        shutil.copytree(local, target, dirs_exist_ok=True) if local.is_dir() else shutil.copy(local, target)

    def write(self, destination, text, *, executable=False):
        self._step("write")
        (target := self.folder / destination).parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)

    def get(self, source, local):
        self._step("get")
        shutil.copytree(self.folder / source, local, dirs_exist_ok=True)

    def run(self, argv, *, env=None, cwd=".", timeout=None, on_line=None):
        name = next((name for sign, name in _STEPS.items() if any(sign in word for word in argv)), "other")
        self.environments.append(dict(env or {}))
        completed = self._step(name) or self._answer(name, argv)
        for line in completed.output.splitlines() if on_line else ():
            on_line(line)
        return completed

    def close(self):
        with self._lock:
            self.closed = True
            shutil.rmtree(self.folder, ignore_errors=True)

    def _step(self, name):
        replaced = self._engine.step(name, self)
        if self.closed:
            raise MachineError("The fake container was stopped from outside.", cause="engine-lost")
        return replaced

    def _answer(self, name, argv):
        if name == "build" and "#error" in (self.folder / "src/kernel.hip").read_text():
            return Completed(exit_code=1, output="[1/1] Building kernel.hip\nkernel.hip:1:2: error: broken\n")
        if name == "collect":
            (self.folder / "artifacts/files").mkdir(parents=True)
            shutil.copy(LIBRARY, self.folder / "artifacts/files")
            (self.folder / "artifacts/cache.log").touch()
        if name == "ldd":
            return Completed(exit_code=0, output="@file\n@status 0\n" * sum(word.endswith(".so") for word in argv))
        return Completed(exit_code=0, output="[1/1] Building kernel.hip\n" if name == "build" else "")
