"""What the processes of one nox invocation share: a folder, named in their environment."""

import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.core.cell import Cell
from orchestrator.core.facts import SourcePin
from orchestrator.core.home import write_atomically

if TYPE_CHECKING:
    from orchestrator.engines.protocol import LineSink
    from orchestrator.run.services import Services

FOLDER_VARIABLE = "ROCM_MATRIX_NOX_RUN"


def pin_for_run(cell: Cell, services: "Services", log: "LineSink") -> SourcePin:
    """A branch must mean one commit for the whole run, also when each cell has its own process."""
    folder = os.environ.get(FOLDER_VARIABLE)
    if not folder or cell.source.kind in ("path", "archive"):
        return services.sources.pin(cell.source, cell.ref, log)
    name = hashlib.sha256(f"{cell.source.model_dump_json()} {cell.ref}".encode()).hexdigest()[:24]
    path = Path(folder, f"pin-{name}.json")
    with services.home.lock(f"run-pin-{name}"):
        if not path.exists():
            write_atomically(path, services.sources.pin(cell.source, cell.ref, log).model_dump_json())
        return SourcePin.model_validate_json(path.read_bytes())
