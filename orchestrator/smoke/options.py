"""How to smoke-test."""

from orchestrator.core.base import Frozen


class SmokeOptions(Frozen):
    deep: bool = False
    """On a GPU, also run the tree's own test-backend-ops."""
    launcher: tuple[str, ...] = ()
    """Goes in front of the smoke command: a debugger or a GPU emulator."""
    timeout: float = 120
    """Seconds for each op's process."""
    repeat: int = 1
    """Processes for each op, to catch a fault that comes and goes. The first failure counts."""
