"""Does each target have real kernels for ggml's ops, and did rocWMMA reach any of them?"""

from collections.abc import Iterable, Sequence
from re import Pattern

from orchestrator.audit.coverage import is_code_for
from orchestrator.audit.facts import Inventory, Kernel
from orchestrator.audit.wording import some_lines
from orchestrator.catalog.audit import OpKernels, audit_facts
from orchestrator.catalog.gpus import gpus_of
from orchestrator.core.findings import Finding, Severity


def ops_in(inventory: Inventory) -> list[str]:
    """The ops that the binaries have kernels for, on any target."""
    symbols = {kernel.symbol for code in inventory.code_objects() for kernel in code.kernels}
    return [op for op, known in audit_facts().ops.items() if any(map(known.kernels.search, symbols))]


def check_kernels(
    inventory: Inventory, targets: Sequence[str], ops: Iterable[str], *, maybe_off: bool = False
) -> list[Finding]:
    """`maybe_off` says that the flags are unknown, so an op with a switch may have been compiled out on purpose."""
    findings = []
    for op in ops:
        known = audit_facts().ops[op]
        for target in targets:
            kernels = _kernels(inventory, target, known.kernels)
            if not kernels:
                findings.append(_absent(op, known, target))
            elif all(kernel.stub for kernel in kernels):
                findings.append(_only_stubs(op, known, target, kernels, maybe_off))
    return findings


def _kernels(inventory: Inventory, target: str, pattern: Pattern[str]) -> list[Kernel]:
    code_objects = (code for code in inventory.code_objects() if is_code_for(code.target, target))
    return [kernel for code in code_objects for kernel in code.kernels if pattern.search(kernel.symbol)]


def _absent(op: str, known: OpKernels, target: str) -> Finding:
    return Finding(
        cause="kernel-missing",
        message=f"The project implements {op}, but the code for {target} has no kernel for it.",
        evidence=f"No kernel's symbol matches {known.kernels.pattern}",
        fix="Look for a source file that the HIP build leaves out, or a condition that excludes this target.",
    )


def _only_stubs(op: str, known: OpKernels, target: str, kernels: list[Kernel], maybe_off: bool) -> Finding:
    def has(pattern: Pattern[str] | None) -> bool:
        return pattern is not None and any(pattern.search(kernel.symbol) for kernel in kernels)

    severity, fix = Severity.ERROR, f"Look for an architecture condition in the kernels that leaves out {target}."
    if has(known.early) and not has(known.mature):
        severity = Severity.WARNING
        fix = f"This early ggml has no {op} for {target}, and uses it only on request. Leave it off, or update ggml."
    elif maybe_off and known.switch:
        severity = Severity.WARNING
        fix = f"That is as intended if it was built with {known.switch}=OFF. Otherwise: {fix[0].lower()}{fix[1:]}"
    return Finding(
        cause="kernel-stub",
        severity=severity,
        message=f"Every {op} kernel for {target} is a stub, which would trap or compute nothing.",
        evidence=some_lines(kernel.symbol for kernel in kernels),
        fix=fix,
    )


def check_rocwmma(inventory: Inventory, targets: Sequence[str]) -> list[Finding]:
    """For a build that turned rocWMMA on."""
    rocwmma = audit_facts().rocwmma
    kernels = {target: _kernels(inventory, target, rocwmma.kernels) for target in targets}
    idle = [target for target in targets if all(kernel.stub for kernel in kernels[target])]
    findings = []
    for target in idle:
        evidence = f"{len(kernels[target])} rocWMMA kernels for {target}, none with a body"
        gpus = gpus_of(target.partition(":")[0])
        if gpus and not any(gpu.matrix for gpu in gpus):
            reason, fix = "it has no matrix instructions", "To test rocWMMA, add a CDNA, RDNA3 or later target."
        else:
            reason = "ggml compiled its kernels out"
            fix = "ggml does so for RDNA4 below rocWMMA 2.0 and for CDNA on 2.0.0: change ROCm, or drop the flag."
            if len(idle) == len(targets):
                message = f"{rocwmma.flag}=ON had no effect on {target}: {reason}."
                findings.append(Finding(cause="flag-ignored", message=message, evidence=evidence, fix=fix))
                continue
        findings.append(
            Finding(
                cause="rocwmma-not-exercised",
                severity=Severity.WARNING,
                message=f"This build does not test rocWMMA on {target}: {reason}.",
                evidence=evidence,
                fix=fix,
            )
        )
    return findings
