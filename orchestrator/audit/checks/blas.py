"""Does the installed rocBLAS have kernels for each target? Without them a build compiles, then aborts."""

from collections.abc import Sequence

from orchestrator.audit.coverage import serves
from orchestrator.audit.facts import Inventory
from orchestrator.catalog.audit import audit_facts
from orchestrator.catalog.gpus import generic_members, known_gpus
from orchestrator.core.findings import Finding, Severity


def links_blas(inventory: Inventory) -> bool:
    return any(audit_facts().blas_libraries.match(name) for binary in inventory.binaries for name in binary.needed)


def check_blas(targets: Sequence[str], installed: Sequence[str] | None) -> list[Finding]:
    if installed is None:
        return [
            Finding(
                cause="rocblas-unchecked",
                severity=Severity.WARNING,
                message="The build needs rocBLAS, and the GPUs that it has kernels for cannot be listed.",
                evidence="The toolchain has no Tensile library folder that names its targets.",
                fix="Run the cell on a matching GPU, where the smoke test calls rocBLAS.",
            )
        ]
    findings = []
    for processor in dict.fromkeys(target.partition(":")[0] for target in targets):
        members = generic_members(processor) or (processor,)
        if lacking := [member for member in members if not serves(installed, member)]:
            findings.append(
                Finding(
                    cause="tensile-library-missing",
                    severity=Severity.ERROR if len(lacking) == len(members) else Severity.WARNING,
                    message=f"The installed rocBLAS has no kernels for {', '.join(lacking)}: "
                    "the first large matrix product would abort.",
                    evidence=f"rocBLAS has kernels for: {', '.join(installed) or 'no GPU'}",
                    fix=_fix(processor, installed),
                )
            )
    return findings


def _fix(processor: str, installed: Sequence[str]) -> str:
    fix = f"Use a ROCm whose rocBLAS was built for {processor}"
    gpu = known_gpus().get(processor)
    if gpu and gpu.override in installed:
        return f"{fix}, or build for {gpu.override} and run with HSA_OVERRIDE_GFX_VERSION={gpu.override_version}."
    return f"{fix}."
