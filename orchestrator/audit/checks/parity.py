"""Does each target have every kernel that the rest of the build knows of?"""

import re
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.audit.coverage import is_code_for, serves
from orchestrator.audit.facts import Binary, CodeObject, Inventory
from orchestrator.core.findings import Finding, Severity, some_lines

_STUB = "__device_stub__"
# The host and each target number lambdas and unnamed types in their own way.
_UNSTABLE_NAME = re.compile(r"Ul|Ut\d*_|\$_\d|__intern__")
_NAMES_A_GPU = re.compile(r"gfx\d")


def check_kernel_parity(inventory: Inventory, targets: Sequence[str]) -> list[Finding]:
    return [finding for target in targets for finding in (*_in_files(inventory, target), *_embedded(inventory, target))]


def _embedded(inventory: Inventory, target: str) -> Iterator[Finding]:
    hosts = (binary for binary in inventory.binaries if binary.machine)
    if lacking := [f"{binary.name}: {symbol}" for binary in hosts for symbol in _left_out(binary, target)]:
        yield Finding(
            cause="kernel-not-in-every-target",
            severity=Severity.WARNING,
            message=f"Some kernels are compiled out for {target}; launching one there would fail.",
            evidence=some_lines(lacking),
            fix="Put the architecture condition inside the kernel's body, or never launch it on this GPU. "
            "With `test`, the trace shows whether it is launched.",
        )


def _left_out(binary: Binary, target: str) -> list[str]:
    code = [each for bundle in binary.bundles for each in bundle]
    ours = [each for each in code if is_code_for(each.target, target)]
    if not ours or any(each.kernels is None for each in ours):
        return []
    present = _symbols(ours)
    if binary.host_stubs:
        candidates = map(_kernel_names, binary.host_stubs)
        lacking = {names[0] for names in candidates if names and present.isdisjoint(names)}
    else:
        lacking = _symbols(code) - present
    return sorted(symbol for symbol in lacking if not _UNSTABLE_NAME.search(symbol))


def _symbols(code: Iterable[CodeObject]) -> set[str]:
    return {kernel.symbol.partition(".")[0] for each in code for kernel in each.kernels or ()}


def _kernel_names(stub: str) -> list[str]:
    """What the kernel may be called: where its length starts in a mangled name cannot be told from the digits alone."""
    before, _, after = stub.partition(_STUB)
    if not before:
        return [after]
    lengths = (before[-digits:] for digits in (2, 3))
    return [
        f"{before.removesuffix(length)}{int(length) - len(_STUB)}{after}"
        for length in lengths
        if length.isdecimal() and int(length) > len(_STUB)
    ]


def _in_files(inventory: Inventory, target: str) -> Iterator[Finding]:
    """Programs load such files by name, often one for each GPU, so any file may bring a kernel for the target."""
    files = {
        binary.name: [each for bundle in binary.bundles for each in bundle if each.target.startswith("gfx")]
        for binary in inventory.binaries
        if not binary.machine
    }
    ours = [each for code in files.values() for each in code if is_code_for(each.target, target)]
    present = _symbols(ours)
    lacking = {
        name: sorted({each.target for each in code})
        for name, code in files.items()
        if not serves((each.target for each in code), target) and not _symbols(code) <= present
    }
    if lacking:
        # A file that is named for its GPU can be passed over by the program.
        deliberate = all(_NAMES_A_GPU.search(name) for name in lacking)
        yield Finding(
            cause="kernel-not-in-every-target",
            severity=Severity.WARNING if deliberate else Severity.ERROR,
            message=f"Some device code in files of its own has no counterpart for {target}.",
            evidence=some_lines(f"{name}: {', '.join(held)}" for name, held in lacking.items()),
            fix="Pass the build's targets to the command that makes these files.",
        )
