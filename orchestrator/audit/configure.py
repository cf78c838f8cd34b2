"""What can be judged right after configuring, so that a doomed cell fails in seconds."""

from collections.abc import Mapping

from orchestrator.audit.checks import flags
from orchestrator.core.cell import Cell
from orchestrator.core.facts import Tree
from orchestrator.core.findings import Finding


def check_configuration(cell: Cell, tree: Tree, defines: Mapping[str, str], configure_log: str) -> list[Finding]:
    """The log is empty where there is none yet, as before a wheel's build, or none at all, as with make."""
    unread = flags.unread_flags(cell, tree, configure_log)
    # A wrong switch that the tree does read may be forwarded to the right one; the binaries will tell.
    wrong = [name for name in flags.wrong_switches(cell, tree, defines) if name in unread]
    return [
        *(flags.wrong_switch(cell, tree, name, unread[name]) for name in wrong),
        *(flags.ignored(cell, name, proof) for name, proof in unread.items() if name not in wrong),
        *flags.unconfirmed_flags(tree, unread),
    ]
