"""In a build that turned rocWMMA on: which targets really use it?"""

from collections.abc import Sequence

from orchestrator.audit.checks.kernels import working_kernels
from orchestrator.audit.facts import Inventory
from orchestrator.catalog.audit import audit_facts
from orchestrator.catalog.gpus import gpus_of
from orchestrator.core.findings import Finding, Severity

_COMPILED_OUT = (
    "ggml does so for RDNA4 below rocWMMA 2.0, for CDNA on 2.0.0, and with GGML_CUDA_FA=OFF. "
    "Change that, or drop the flag."
)


def check_rocwmma(inventory: Inventory, targets: Sequence[str], *, has_flash_attention: bool) -> list[Finding]:
    """Without ggml's flash attention there is no known kernel to look for, and only the targets can be judged."""
    rocwmma = audit_facts().rocwmma
    counts = {target: working_kernels(inventory, target, rocwmma.kernels) for target in targets}
    used_somewhere = any(working for working, _ in counts.values())
    findings = []
    for target, (working, total) in counts.items():
        evidence = f"rocWMMA kernels for {target}: {total}, of which {working} have a body"
        if _lacks_matrix_instructions(target):
            fix = "To test rocWMMA, add a CDNA, RDNA3 or later target."
            findings.append(_not_exercised(target, "it has no matrix instructions", evidence, fix))
        elif working or not has_flash_attention:
            continue
        elif used_somewhere:
            findings.append(_not_exercised(target, "ggml compiled its kernels out", evidence, _COMPILED_OUT))
        else:
            message = f"{rocwmma.flag}=ON had no effect on {target}: ggml compiled its kernels out."
            findings.append(Finding(cause="flag-ignored", message=message, evidence=evidence, fix=_COMPILED_OUT))
    return findings


def _lacks_matrix_instructions(target: str) -> bool:
    gpus = gpus_of(target.partition(":")[0])
    return bool(gpus) and not any(gpu.matrix for gpu in gpus)


def _not_exercised(target: str, reason: str, evidence: str, fix: str) -> Finding:
    return Finding(
        cause="rocwmma-not-exercised",
        severity=Severity.WARNING,
        message=f"This build does not test rocWMMA on {target}: {reason}.",
        evidence=evidence,
        fix=fix,
    )
