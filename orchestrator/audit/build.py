"""The audit of a built cell: would it run on the GPUs that it names?"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from orchestrator.audit.checks import compile_commands, flags, kernels, loading, targets
from orchestrator.audit.checks.bundled import bundled_copies, check_bundled
from orchestrator.audit.checks.compiler import check_compiler
from orchestrator.audit.checks.parity import check_kernel_parity
from orchestrator.audit.checks.rocwmma import check_rocwmma
from orchestrator.audit.checks.shadowing import shadowed_flags
from orchestrator.audit.coverage import is_complete, targets_in
from orchestrator.audit.facts import Inventory
from orchestrator.audit.loader import ask_loader
from orchestrator.audit.needs import check_needs
from orchestrator.audit.plugins import find_hosts
from orchestrator.audit.reader import read_build
from orchestrator.catalog.audit import audit_facts
from orchestrator.core import layout
from orchestrator.core.base import Frozen
from orchestrator.core.cell import Cell
from orchestrator.core.cmake import is_off, is_on
from orchestrator.core.facts import BuildRecord
from orchestrator.core.findings import Finding, errors_first
from orchestrator.core.targets import is_cuda_target
from orchestrator.engines.protocol import Workspace


class Audit(Frozen):
    present: tuple[str, ...]
    """The targets that all of the device code was compiled for."""
    findings: tuple[Finding, ...]
    """Errors first, and among them the root cause."""


def audit_build(
    cell: Cell,
    record: BuildRecord,
    artifacts: Path,
    get_workspace: Callable[[], Workspace],
    inventory: Inventory | None = None,
) -> Audit:
    """The workspace has a copy of the artifacts at `artifacts`. It may still be opening, so it is asked for late.

    What `check_configuration` finds is not repeated.
    """
    inventory = inventory or read_build(artifacts)
    held = [target for target in targets_in(inventory) if is_cuda_target(target) == (cell.backend == "cuda")]
    machine = record.toolchain.machine
    with ThreadPoolExecutor(1) as meanwhile:  # the loader works in the workspace, and the other checks here
        loaded = meanwhile.submit(lambda: audit_loading(cell, artifacts, inventory, machine, get_workspace()))
        findings = _check_contents(cell, record, artifacts, inventory, held)
    findings += loading.check_architecture(inventory, machine)
    findings += loaded.result()
    findings += [] if cell.build_traits.compiles else check_needs(inventory)
    return Audit(
        present=tuple(target for target in held if is_complete(inventory, target)), findings=errors_first(findings)
    )


def _check_contents(
    cell: Cell, record: BuildRecord, artifacts: Path, inventory: Inventory, held: list[str]
) -> list[Finding]:
    findings = loading.check_readable(inventory)
    if held:
        commands = compile_commands.read_commands(_text(artifacts / layout.COMPILE_COMMANDS))
        ineffective, weakened = _ineffective_flags(cell, record, artifacts, commands)
        findings += [compile_commands.partly_applied(cell, name, proof) for name, proof in weakened.items()]
        findings += [flags.ignored(cell, name, proof) for name, proof in ineffective.items()]
        findings += _device_code(cell, record, inventory, held, ineffective)
        if cell.build_traits.compiles and cell.backend == "hip":
            findings += check_compiler(cell, record.toolchain, inventory, commands)
    elif not findings:
        findings.append(_cpu_only(cell, record, inventory))
    return findings


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _ineffective_flags(
    cell: Cell, record: BuildRecord, artifacts: Path, commands: list[compile_commands.Command]
) -> tuple[dict[str, str], dict[str, str]]:
    """The flags that had no effect, and those that had part of it, each with its proof."""
    lost, weakened = compile_commands.compare_flags(cell.flags, commands)
    lost |= shadowed_flags(cell.flags, _text(artifacts / layout.CMAKE_LISTS), _text(artifacts / layout.CMAKE_INSTALL))
    # The catalog's macros are ggml's; another project may give an option of the same name another meaning.
    lost |= compile_commands.unapplied_flags(cell.flags, commands) if record.tree.ops else {}
    return lost | flags.overridden_flags(cell, _text(artifacts / layout.CMAKE_CACHE)), weakened


def _cpu_only(cell: Cell, record: BuildRecord, inventory: Inventory) -> Finding:
    if wrong := flags.wrong_switches(cell, record.tree, record.defines):
        return flags.wrong_switch(cell, record.tree, wrong[0], "No binary of the build holds device code.")
    if not cell.build_traits.compiles:
        return targets.no_device_code(inventory, "Take the release that was built for this backend.")
    switch = flags.own_switch(cell, record.tree)
    if switch and not is_on(record.defines.get(switch)):
        return targets.no_device_code(inventory, f"Set {switch}=ON.")
    fix = f"Look in the configure log for why {cell.backend.upper()} was left out; the project may have its own switch."
    return targets.no_device_code(inventory, fix)


def _device_code(
    cell: Cell, record: BuildRecord, inventory: Inventory, held: list[str], ineffective: dict[str, str]
) -> list[Finding]:
    named = targets.requested(cell)
    findings = targets.check_targets(inventory, named or held)
    if cell.backend == "cuda":
        return findings
    if not named and cell.build_traits.compiles:
        findings.append(targets.describe_default(held))
    built = [target for target in named or held if is_complete(inventory, target) and target.startswith("gfx")]
    findings += kernels.check_kernels(inventory, built, _expected_ops(record))
    findings += check_kernel_parity(inventory, built)
    rocwmma = audit_facts().rocwmma
    already_reported = (*ineffective, *record.tree.unknown_flags)
    if is_on(cell.flags.get(rocwmma.flag)) and rocwmma.flag not in already_reported:
        findings += check_rocwmma(inventory, built, has_flash_attention=rocwmma.op in record.tree.ops)
    # ggml always calls hipBLAS, though a static archive cannot say so.
    static_ggml = record.tree.ops and not any(each.loadable for each in inventory.binaries)
    if (targets.links_blas(inventory) or static_ggml) and not bundled_copies(inventory, "rocblas"):
        findings += targets.check_blas(built, record.toolchain.rocblas_targets)
    return findings + check_bundled(inventory, built)


def _expected_ops(record: BuildRecord) -> list[str]:
    known = audit_facts().ops
    switched_off = {op for op in known if is_off(record.defines.get(known[op].switch or ""))}
    return [op for op in record.tree.ops if op in known and op not in switched_off]


def audit_loading(
    cell: Cell, artifacts: Path, inventory: Inventory, machine: str, workspace: Workspace, *, as_is: bool = False
) -> list[Finding]:
    """With `as_is`, the binaries must find each other by their own run paths."""
    loadable = [binary for binary in inventory.binaries if binary.loadable]
    native = [binary.name for binary in loadable if binary.machine == machine]
    foreign = [PurePosixPath(binary.name).name for binary in loadable if binary.machine != machine]
    lent = [] if as_is else [*native, *(binary.name for binary in inventory.bundled if binary.loadable)]
    report = ask_loader(workspace, f"{workspace.root}/artifacts/{layout.FILES}", native, lent, cell.env)
    if bundled_copies(inventory, "amdhip64"):  # it brings its own ROCm
        report = report._replace(runtime=None)
    hosts = find_hosts(artifacts / layout.FILES, inventory, report)
    return loading.check_loading(report, foreign, hosts, own=native if cell.build_traits.compiles else ())
