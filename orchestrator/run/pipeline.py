"""One cell's way through the stages, in three phases that the scheduler can interleave with other cells'."""

import random
import traceback
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from orchestrator.audit.checks.flags import check_configuration
from orchestrator.build.caching import cache_findings
from orchestrator.core import layout
from orchestrator.core.cell import Cell
from orchestrator.core.errors import ToolError
from orchestrator.core.facts import BuildRecord, CacheUse, Toolchain, Tree
from orchestrator.core.findings import Finding, Severity
from orchestrator.core.home import write_atomically
from orchestrator.core.result import Result, Stage
from orchestrator.devices.gpus import find_gpus
from orchestrator.engines.protocol import Completed
from orchestrator.matrix.lint import lint_cell
from orchestrator.run.builder import Builder
from orchestrator.run.failures import explain_command, explain_exception, explain_smoke
from orchestrator.run.inputs import Inputs, gather_inputs
from orchestrator.run.observer import Observer
from orchestrator.run.outcome import apply_waivers, root_cause
from orchestrator.run.prebuilt import lay_out_release
from orchestrator.run.result_builder import ResultBuilder
from orchestrator.run.services import Services
from orchestrator.run.stage_log import StageLog
from orchestrator.run.verification import Verification
from orchestrator.store.builds import StoredBuild


class _Over(Exception):
    """The cell has nothing more to do."""


class CellRun:
    _inputs: Inputs
    _toolchain: Toolchain

    def __init__(self, cell: Cell, services: Services, observer: Observer) -> None:
        self.cell = cell
        self.stored: StoredBuild | None = None
        self.over = cell.skip is not None
        self._services = services
        self._options = services.options
        self._observer = observer
        self._stage_log = StageLog(cell.id, services, observer)
        self._result = ResultBuilder(cell)
        self._builder: Builder | None = None
        # A stored build is a cache hit too, so --verify-cache draws among them.
        self._rebuilds = self._options.force or random.random() * 100 < self._options.verify_cache

    def attempt(self, phase: Callable[[], None]) -> None:
        """Whatever goes wrong in a phase becomes this cell's finding, and stops no other cell."""
        try:
            phase()
        except _Over:
            self.over = True
        except Exception as error:
            self.over = True
            finding = explain_exception(error)
            self._result.findings.append(finding)
            if finding.cause == "internal-error":
                self._result.key_lines = tuple(traceback.format_exc().splitlines()[-12:])
        if self.over:
            self.release_workspace()

    def release_workspace(self) -> None:
        builder, self._builder = self._builder, None
        if builder:
            with suppress(ToolError, OSError):  # the next run removes what a lost engine left
                builder.workspace.close()

    def prepare(self) -> None:
        """Everything that takes seconds: a doomed cell ends here, and a stored one is found here."""
        cell, stage_log = self.cell, self._stage_log
        if self.over:
            return
        self.stored = self._options.builds.get(cell.id)
        if self.stored is None:
            self._check()
            self._stop_if_asked()
            with stage_log.enter(Stage.SOURCE) as log:
                self._inputs = self._result.inputs = gather_inputs(cell, self._services, log)
            self._stop_if_asked()
        with stage_log.enter(Stage.TOOLCHAIN) as log:
            engine = self._services.engine(cell.engine)
            cell = self.cell = self._result.cell = engine.pinned(cell, log)
            self._toolchain = engine.toolchain(cell, log)
            log(self._toolchain.model_dump_json(indent=2))
        for note in self._toolchain.notes:
            self._observer.noted(cell.id, note)
        self._check((self.stored.record if self.stored else self._inputs).tree, self._toolchain)
        stage_log.stage = Stage.TOOLCHAIN
        self._stop_if_asked()
        if self._reuse():
            return
        if cell.build == "prebuilt":
            self._unpack()
        else:
            self._configure()

    @property
    def host_code(self) -> str:
        """Equal for builds that would compile the same C, C++ and host side of HIP, whatever their targets."""
        return f"{self._inputs.digest[-12:]}-{self._toolchain.identity[-12:]}-{self.cell.compiler}"

    @property
    def lanes(self) -> list[str]:
        """Builds that share a lane would compile the same kernels, so one waits and then hits the cache."""
        return [f"{self.host_code}-{target}" for target in self.cell.requested_targets or ("default",)]

    def build(self) -> None:
        with ExitStack() as locks:
            for name in [*(f"lane-{lane}" for lane in sorted(self.lanes)), f"build-{self._key}"]:
                locks.enter_context(self._services.home.lock(name))
            if not self._reuse():  # another process may have built it while this one waited
                self._compile(self._builder or self._configure())
        self.release_workspace()  # before the audit: on the host, a binary could still reach its build folder
        self._stop_if_asked()

    def verify(self) -> None:
        assert self.stored
        with Verification(self._services, self.cell, self.stored, self._toolchain) as verification:
            with self._stage_log.enter(Stage.AUDIT) as log:
                verdict = verification.audit(log)
            self._result.present = verdict.present
            self._judge(verdict.findings)
            self._stop_if_asked()
            with self._stage_log.enter(Stage.SMOKE) as log:
                trace, self._result.trace_file = verification.trace(verdict, log)
                self._result.traces = trace.runs
                self._result.smokes = verification.smoke(verdict, log)
        ran = explain_smoke(self.cell, (finding for run in self._result.smokes for finding in run.findings))
        self._judge([*trace.findings, *ran])  # the trace names the kernel behind a crash, so it comes first
        raise _Over

    @property
    def _key(self) -> str:
        return self._inputs.key(self._toolchain)

    def _check(self, tree: Tree | None = None, toolchain: Toolchain | None = None) -> None:
        self._stage_log.stage = Stage.CHECK
        gpus_present = bool(find_gpus(self.cell.backend))
        findings = lint_cell(self.cell, tree=tree, toolchain=toolchain, gpus_present=gpus_present)
        if not self._options.enforce_checks:
            findings = [finding.model_copy(update={"severity": Severity.WARNING}) for finding in findings]
        self._result.findings = []  # what the real tree and toolchain say replaces what the catalog expected
        self._judge(findings)

    def _reuse(self) -> bool:
        if self.stored is None and not self._rebuilds:
            self.stored = self._services.store.find_build(self._key)
        if self.stored is None:
            return False
        self._result.cached = True
        self._stage_log.logs |= self.stored.logs
        self._judge_configuration(self.stored.record.tree, self.stored.record.defines)
        self._stage_log.stage = Stage.BUILD
        self._stop_if_asked()
        return True

    def _configure(self) -> Builder:
        with self._stage_log.enter(Stage.CONFIGURE) as log:
            self._builder = builder = Builder(self._services, self.cell, self._toolchain, self._inputs.recipe)
            builder.load(self._inputs.source)
            completed = builder.configure(log)
        self._require(completed)
        self._judge_configuration(self._inputs.tree, self._inputs.recipe.defines)
        return builder

    def _judge_configuration(self, tree: Tree, defines: dict[str, str]) -> None:
        self._stage_log.stage = Stage.CONFIGURE
        log = "".join(self._stage_log.lines(Stage.CONFIGURE)) if Stage.CONFIGURE in self._stage_log.logs else ""
        self._judge(check_configuration(self.cell, tree, defines, log))
        self._stop_if_asked()

    def _compile(self, builder: Builder) -> None:
        stage_log = self._stage_log
        with self._services.home.scratch() as scratch:
            artifacts = scratch / "artifacts"
            with stage_log.enter(Stage.BUILD) as log:
                self._require(builder.build(log))
                cache = builder.collect(self._inputs.tree, artifacts, log)
            self._judge(cache_findings(cache))  # after one stale hit, the others cannot be trusted to be stored
            # Atomic, because the build could have left a link at this path.
            write_atomically(artifacts / layout.CONFIGURE_LOG, "".join(stage_log.lines(Stage.CONFIGURE)))
            self._store(artifacts, self._inputs.tree, cache)

    def _unpack(self) -> None:
        inputs, home = self._inputs, self._services.home
        self._judge_configuration(inputs.tree, inputs.recipe.defines)
        with home.lock(f"build-{self._key}"), home.scratch() as scratch:
            if self._reuse():
                return
            with self._stage_log.enter(Stage.BUILD) as log:
                log("Nothing is compiled: the release is unpacked.")
                tree = lay_out_release(inputs.source, inputs.tree, scratch / "artifacts")
            self._store(scratch / "artifacts", tree, CacheUse())
        self._stop_if_asked()

    def _store(self, artifacts: Path, tree: Tree, cache: CacheUse) -> None:
        stage_log, inputs = self._stage_log, self._inputs
        stages: list[Stage] = [stage for stage in (Stage.CONFIGURE, Stage.BUILD) if stage in stage_log.logs]
        record = BuildRecord(
            key=self._key,
            pin=inputs.pin,
            source_digest=inputs.digest,
            tree=tree,
            toolchain=self._toolchain,
            defines=inputs.recipe.defines,
            cache=cache,
            binary_bytes=_size(artifacts / layout.FILES),
            seconds=round(sum(stage_log.seconds[stage] for stage in stages), 3),
        )
        logs = {stage: stage_log.logs[stage] for stage in stages}
        self.stored = self._services.store.add_build(record, artifacts, logs)

    def _require(self, completed: Completed) -> None:
        if not completed.ok:
            stage = self._stage_log.stage
            findings, self._result.key_lines = explain_command(
                self.cell, stage, completed, self._stage_log.lines(stage)
            )
            self._result.findings += findings  # no waiver makes a failed command good
            raise _Over

    def _judge(self, findings: Iterable[Finding]) -> None:
        self._result.findings += [new for new in apply_waivers(self.cell, findings) if new not in self._result.findings]
        if root_cause(self._result.findings):
            raise _Over

    def _stop_if_asked(self) -> None:
        if self._stage_log.stage is self._options.until:
            raise _Over

    def result(self) -> Result:
        return self._result.result(self._stage_log, self.stored, self._options.rerun_command(self.cell.id))


def _size(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
