"""Running many cells: configure all, then build in an order that fills the cache once, verifying alongside."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Sequence

from orchestrator.core.cell import Cell
from orchestrator.core.errors import ToolError
from orchestrator.core.result import Result, Status
from orchestrator.run.observer import Observer
from orchestrator.run.options import RunOptions
from orchestrator.run.pipeline import CellRun
from orchestrator.run.services import Services
from orchestrator.store.history import History
from orchestrator.store.results import LatestResults

_WARM_WORKSPACES = 32
"""So many configured workspaces wait for their build. Later cells configure again, rather than fill the disk."""
_VERIFICATIONS = 4
_SLOTS_PER_BUILD = 16
"""About as many as one build keeps busy. Beyond that it mostly waits for its longest files."""


class Interrupted(KeyboardInterrupt):
    def __init__(self, results: list[Result]) -> None:
        super().__init__()
        self.results = results
        """Of the cells that had finished."""


def run_cells(cells: Sequence[Cell], options: RunOptions, observer: Observer | None = None) -> list[Result]:
    """One result per cell, in the cells' order. On Ctrl-C, stops all work and raises `Interrupted`."""
    services = Services(options)
    scheduler = _Scheduler(cells, services, observer or Observer())
    try:
        with options.home.in_use():
            scheduler.run()
    except KeyboardInterrupt:
        raise Interrupted(scheduler.results()) from None
    finally:
        services.abort()
    return scheduler.results()


class _Scheduler:
    def __init__(self, cells: Sequence[Cell], services: Services, observer: Observer) -> None:
        self._cells = cells
        self._services = services
        self._observer = observer
        # Single targets first: a fat cell is then put together from their pieces.
        by_width = sorted(cells, key=lambda cell: len(cell.requested_targets))
        self._to_prepare = deque(CellRun(cell, services, observer) for cell in by_width)
        self._turn = {run: turn for turn, run in enumerate(self._to_prepare)}
        self._to_build: list[CellRun] = []
        self._to_verify: deque[CellRun] = deque()
        self._preparing: set[CellRun] = set()
        self._building: set[CellRun] = set()
        self._verifying: set[CellRun] = set()
        self._cached_host_code: set[str] = set()
        self._phase_ended: queue.SimpleQueue[CellRun] = queue.SimpleQueue()
        self._results: dict[str, Result] = {}

    def results(self) -> list[Result]:
        return [self._results[cell.id] for cell in self._cells if cell.id in self._results]

    def run(self) -> None:
        self._start_what_can_start()
        while self._preparing or self._building or self._verifying:
            self._advance(self._phase_ended.get())
            self._start_what_can_start()

    def _start_what_can_start(self) -> None:
        slots = self._services.slots
        while self._to_prepare and len(self._preparing) < min(slots, 8):
            run = self._to_prepare.popleft()
            self._start(run, run.prepare, self._preparing)
        # A second build fills the cores that the first leaves idle; the slots keep the total in bounds.
        while (
            not self._preparing
            and len(self._building) < 2 + slots // _SLOTS_PER_BUILD
            and (ready := self._next_build())
        ):
            self._to_build.remove(ready)
            self._start(ready, ready.build, self._building)
        while self._to_verify and len(self._verifying) < _VERIFICATIONS:
            run = self._to_verify.popleft()
            self._start(run, run.verify, self._verifying)

    def _next_build(self) -> CellRun | None:
        taken = {lane for run in self._building for lane in run.lanes}
        for run in sorted(self._to_build, key=self._turn.__getitem__):
            if taken.isdisjoint(run.lanes) and not self._would_repeat_host_code(run):
                return run
            taken.update(run.lanes)
        return None

    def _would_repeat_host_code(self, run: CellRun) -> bool:
        """Two builds that start cold side by side both miss on each file that they share."""
        return (
            self._services.slots <= _SLOTS_PER_BUILD
            and run.host_code not in self._cached_host_code
            and any(other.host_code == run.host_code for other in self._building)
        )

    def _start(self, run: CellRun, phase: Callable[[], None], running: set[CellRun]) -> None:
        def work() -> None:
            try:
                run.attempt(phase)
            finally:
                self._phase_ended.put(run)

        running.add(run)
        # A daemon, so that a thread waiting on a lock or a download cannot hold up an interrupt.
        threading.Thread(target=work, daemon=True).start()

    def _advance(self, run: CellRun) -> None:
        if run in self._building and run.stored:
            self._cached_host_code.add(run.host_code)
        for running in (self._preparing, self._building, self._verifying):
            running.discard(run)
        if run.over:
            self._finish(run.result())
        elif run.stored:
            self._to_verify.append(run)
        else:
            self._to_build.append(run)
            self._observer.waiting(run.cell.id)
            if len(self._to_build) > _WARM_WORKSPACES:
                run.release_workspace()

    def _finish(self, result: Result) -> None:
        self._results[result.id] = result
        stopped_early = result.status is Status.SKIPPED and not result.cell.skip
        if self._services.options.keep_results and not stopped_early:
            self._keep(result)
        self._observer.finished(result)

    def _keep(self, result: Result) -> None:
        try:
            LatestResults(self._services.home).keep(result)
            History.of(self._services.home).record([result])
        except (OSError, ToolError) as error:  # the result is still printed
            self._observer.noted(result.id, f"The result could not be stored: {error}")
