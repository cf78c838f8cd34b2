"""The audit stage: is the device code there, and do the binaries load?"""

from concurrent.futures import ThreadPoolExecutor

from orchestrator.audit.build import audit_build
from orchestrator.core.result import Stage
from orchestrator.run.context import RunContext
from orchestrator.run.inspection import Inspection, is_lasting, log_findings
from orchestrator.run.state import CellState, earlier
from orchestrator.store.builds import Verdict


def run(context: RunContext, state: CellState) -> None:
    build = earlier(state.build)
    with state.logs.working(Stage.AUDIT) as log:
        state.inspection = inspection = Inspection(context, state.cell, build, earlier(state.toolchain))
        verdict = None if context.options.recheck else build.verdict(inspection.key)
        if verdict is None:
            with ThreadPoolExecutor(1) as meanwhile:  # the engine takes as long to open it as reading takes
                opened = meanwhile.submit(lambda: inspection.workspace)
                audit = audit_build(state.cell, inspection.record, build.artifacts, opened.result, inspection.inventory)
            verdict = Verdict(present=audit.present, findings=audit.findings)
            if is_lasting(verdict.findings):
                build.keep_verdict(inspection.key, verdict)
        log(f"device code for: {', '.join(verdict.present) or 'no target'}")
        log_findings(verdict.findings, log)
    state.verdict = verdict
    state.report(verdict.findings)
    state.owed.remove("audit")
