"""Tracing a build: its suites run on the null GPU, once for each machine that it poses as."""

import time
from collections import ChainMap
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from orchestrator.audit.checks.bundled import bundled_copies, rocblas_targets
from orchestrator.audit.facts import Inventory
from orchestrator.catalog.audit import audit_facts
from orchestrator.core.cell import Cell
from orchestrator.core.cmake import is_on
from orchestrator.core.findings import Finding, Severity, errors_first, some
from orchestrator.devices.matching import OVERRIDE
from orchestrator.engines.protocol import LineSink
from orchestrator.smoke.program import files_folder
from orchestrator.smoke.suite import Device, Suite
from orchestrator.smoke.transcript import evidence
from orchestrator.trace.findings import findings_of, unexercised_rocwmma, untraced
from orchestrator.trace.judge import OWN_TEST, judge_case
from orchestrator.trace.null_gpu import NullGpu
from orchestrator.trace.poses import Pose, kernels_for, poses_for
from orchestrator.trace.records import Recording
from orchestrator.trace.summary import describe_run, is_rocwmma, sum_up
from orchestrator.trace.table import GpuTrace, Trace

NO_GPUS = {"HIP_VISIBLE_DEVICES": "-1", "CUDA_VISIBLE_DEVICES": "-1", "ROCR_VISIBLE_DEVICES": "-1"}
"""A run without a lease must touch none."""


@dataclass(frozen=True)
class Tracer:
    cell: Cell
    suites: Sequence[Suite]
    inventory: Inventory
    null_gpu: NullGpu
    """Its workspace has the artifacts, of which `inventory` was read."""
    timeout: float
    log: LineSink

    def trace(self, present: Sequence[str]) -> Trace:
        toolchain = self.null_gpu.programs.toolchain
        poses = poses_for(self.cell, present, toolchain.rocm)
        if not poses:
            message = "The build holds code for no GPU in particular, so the trace has none to pose as."
            return Trace(findings=(untraced(message, fix="Name a card in `trace_on`.", our_fault=False),))
        if not (compiled := self.null_gpu.install(self.log)).ok:
            message, fix = "The null GPU does not compile with this toolchain.", "Report it to rocm-matrix."
            finding = untraced(message, evidence(compiled.output), fix=fix)
            return Trace(gpus=tuple(self._nothing(pose) for pose in poses), findings=(finding,))

        traced = [self._trace_on(pose) for pose in poses]
        gpus = [gpu for gpu, _ in traced]
        findings = [
            *findings_of(gpus, rocblas_targets(self.inventory, toolchain.rocblas_targets)),
            *dict.fromkeys(finding for _, found in traced for finding in found),
            *unexercised_rocwmma([gpu for pose, gpu in zip(poses, gpus, strict=True) if self._has_rocwmma(pose, gpu)]),
        ]
        return Trace(gpus=tuple(gpus), findings=errors_first(findings))

    def _trace_on(self, pose: Pose) -> tuple[GpuTrace, list[Finding]]:
        """Also return the findings that belong to no case."""
        if not pose.cards:
            message = f"The catalog has no card for {pose.name}, so the null GPU cannot pose as one."
            return self._nothing(pose), [untraced(message, fix="Add it to rocm-matrix's catalog/hardware.toml.")]
        machine = self.null_gpu.pose_as(pose.cards)
        # Of the cell's variables only an override, without which the runtime may not know the card. Any other
        # variable that breaks the runtime is the configuration's fault.
        overrides = {name: value for name, value in pose.env.items() if name.startswith(OVERRIDE)}
        canary_env, env = machine | overrides | self._bundled_runtime(), {**machine, **pose.env}
        workspace, launcher = self.null_gpu.workspace, self.null_gpu.launcher(env)
        device = Device("null-gpu", pose.name, workspace, self.log, env, launcher, self.timeout)
        with ThreadPoolExecutor(1) as meanwhile:
            running = meanwhile.submit(self.null_gpu.run_canary, canary_env, len(pose.cards))
            obstacles = [suite.prepare(device) for suite in self.suites]
        if not (canary := running.result()).ok:
            message = f"The ROCm runtime does not start on the null GPU as {pose.name}, even with no project."
            fix = "Check that this ROCm release supports the GPU. If it does, report it to rocm-matrix."
            return self._nothing(pose), [untraced(message, evidence(canary.output), fix=fix)]

        recordings, findings = self._record(device, obstacles)
        built = [kernels_for(gpu, self.inventory) for gpu in pose.seen_as]
        cases = [judge_case(recording, pose, built) for recording in recordings]
        findings += _idle_tests([each for each in recordings if each.op == OWN_TEST], pose)
        gpu = sum_up(pose, [suite.name for suite in self.suites], cases, ChainMap(*built), recordings, findings)
        self.log(describe_run(gpu.run))
        return gpu, findings

    def _bundled_runtime(self) -> dict[str, str]:
        """A release that brings its own runtime runs on that, so the canary must too."""
        copies = [each for each in bundled_copies(self.inventory, "amdhip64") if each.loadable]
        return {"LD_PRELOAD": str(files_folder(self.null_gpu.workspace) / copies[0].path)} if copies else {}

    def _record(self, device: Device, obstacles: Sequence[Finding | None]) -> tuple[list[Recording], list[Finding]]:
        """`obstacles` has, for each suite, why it could not be prepared."""
        recordings, findings = list[Recording](), list[Finding]()
        for suite, unprepared in zip(self.suites, obstacles, strict=True):
            if unprepared:
                findings.append(unprepared.model_copy(update={"missing": "trace", "severity": Severity.ERROR}))
            else:
                started = time.monotonic()
                recordings += (traced := suite.trace(device))
                self.log(f"{suite.name} on {device.label}: {len(traced)} cases, {time.monotonic() - started:.2f} s")
        return recordings, [*findings, *(finding for recording in recordings for finding in recording.findings)]

    def _nothing(self, pose: Pose) -> GpuTrace:
        built = [kernels_for(gpu, self.inventory) for gpu in pose.seen_as]
        return sum_up(pose, [suite.name for suite in self.suites], (), ChainMap(*built), (), ())

    def _has_rocwmma(self, pose: Pose, gpu: GpuTrace) -> bool:
        if not gpu.cases or not is_on(self.cell.flags.get(audit_facts().rocwmma.flag)):
            return False
        kernels = kernels_for(pose.seen_as[0], self.inventory).values()
        return any(is_rocwmma(each.symbol) and not each.stub for each in kernels)


def _idle_tests(tests: Sequence[Recording], pose: Pose) -> Iterator[Finding]:
    """One command of several may well need no GPU. If none launches a kernel, the tests show nothing."""
    idle = [each for each in tests if not (each.launches or each.refusals or each.exit_code or each.timed_out)]
    if idle:
        proves_nothing = len(idle) == len(tests)
        yield Finding(
            cause="test-launched-nothing",
            severity=Severity.ERROR if proves_nothing else Severity.WARNING,
            message=f"The test {some(f'`{each.shape}`' for each in idle)} launched no kernel on {pose.name}.",
            evidence="\n".join(idle[0].output[-30:]),
            fix="Check that it finds its tests and its GPU backend, and does not fall back to the CPU.",
            missing="trace" if proves_nothing else None,
        )
