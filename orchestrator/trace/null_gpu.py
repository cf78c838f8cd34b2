"""Putting the null GPU into a workspace, and running a command on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.catalog.hardware import Card
from orchestrator.core.layout import GUEST
from orchestrator.core.versions import is_below
from orchestrator.engines.programs import OUTPUT, Program, Programs
from orchestrator.engines.protocol import Completed, LineSink, Workspace
from orchestrator.trace.topology import write_machine

RECORD_FILE = "ROCM_MATRIX_RECORD"
"""The variable that sends the record to a file, for a program whose output something else may swallow."""
_FOLDER = "null-gpu"
_CANARY_SECONDS = 120
_CHOOSE_GPUS = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")


@dataclass(frozen=True)
class NullGpu:
    programs: Programs
    workspace: Workspace

    def install(self, log: LineSink) -> Completed:
        compiler = self.programs.toolchain.clang or "cc"
        program = Program(_FOLDER, {"src": GUEST / "null_gpu"}, [["sh", "src/build.sh", compiler, OUTPUT]])
        return self.programs.install(program, self.workspace, _FOLDER, log)

    def launcher(self, env: Mapping[str, str]) -> tuple[str, ...]:
        """Return the words in front of a command that will get these variables."""
        # The host engine hands on the user's own choice among the real GPUs.
        unset = [word for name in _CHOOSE_GPUS if name not in env for word in ("-u", name)]
        return ("env", *unset, "sh", f"{self.workspace.root}/{_FOLDER}/pose.sh")

    def pose_as(self, cards: Sequence[Card]) -> dict[str, str]:
        """Return the variables under which the launcher's command finds a machine with these cards."""
        with self.programs.home.scratch() as scratch:
            write_machine(scratch / "machine", cards)
            folder = f"{_FOLDER}/machine-{scratch.name}"
            self.workspace.put(scratch / "machine", folder)
        xnack = {"HSA_XNACK": "1"} if any(card.has("xnack") for card in cards) else {}
        # An old rocBLAS fills gigabytes with its kernels as it starts, which is quicker in large pages.
        rocm = self.programs.toolchain.rocm
        pages = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"} if rocm and is_below(rocm, "6") else {}
        return {"ROCM_MATRIX_MACHINE": f"{self.workspace.root}/{folder}", **xnack, **pages}

    def run_canary(self, env: Mapping[str, str], gpus: int) -> Completed:
        """See whether the toolchain's runtime works on the machine that `env` poses as, with no project involved."""
        command = [*self.launcher(env), f"{self.workspace.root}/{_FOLDER}/canary", str(gpus)]
        return self.workspace.run(command, env={**env, RECORD_FILE: "/dev/null"}, timeout=_CANARY_SECONDS)
