"""What was read from binaries. Plain tuples, since a real library has tens of thousands of kernels."""

from typing import NamedTuple


class Kernel(NamedTuple):
    symbol: str
    stub: bool
    """It can only trap, or it returns at once."""


class CodeObject(NamedTuple):
    target: str
    """An AMDGPU target id; for CUDA, sm_90 (machine code) or compute_90 (PTX)."""
    kernels: tuple[Kernel, ...] | None = None
    """None where the code is not AMDGPU machine code: bitcode, SPIR-V or CUDA's."""


Bundle = tuple[CodeObject, ...]
"""The device code of one source file. The runtime picks one code object from each bundle."""


class Binary(NamedTuple):
    name: str
    """Its path in what was audited. A member of an archive or wheel is `outer(inner)`."""
    bundles: tuple[Bundle, ...] = ()
    machine: str | None = None
    """The CPU architecture, as `uname -m` spells it. None for device code in a file of its own."""
    loadable: bool = False
    """A dynamically linked program or library, in a file of its own."""
    needed: tuple[str, ...] = ()


class Unreadable(NamedTuple):
    name: str
    reason: str


class Inventory(NamedTuple):
    binaries: tuple[Binary, ...] = ()
    unreadable: tuple[Unreadable, ...] = ()

    def code_objects(self) -> list[CodeObject]:
        return [code for binary in self.binaries for bundle in binary.bundles for code in bundle]

    def kernel_symbols(self) -> set[str]:
        return {kernel.symbol for code in self.code_objects() for kernel in code.kernels or ()}
