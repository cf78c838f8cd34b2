"""Running many cells: configure all, then build in an order that fills the cache once, verifying alongside."""

import queue
import threading
from collections import deque
from collections.abc import Sequence

from orchestrator.core.cell import Cell
from orchestrator.core.errors import ToolError
from orchestrator.core.result import Result, Stage, Status
from orchestrator.run.context import RunContext
from orchestrator.run.observer import Observer
from orchestrator.run.options import RunOptions
from orchestrator.run.pipeline import advance, has_ended, start
from orchestrator.run.results import result_of
from orchestrator.run.stages.build import host_code, lanes
from orchestrator.run.state import CellState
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
    with RunContext(options, observer) as context:
        scheduler = _Scheduler(context, cells)
        try:
            scheduler.run()
        except KeyboardInterrupt:
            raise Interrupted(scheduler.results()) from None
    return scheduler.results()


class _Scheduler:
    """Takes each cell through the stages in three phases, which it interleaves with those of other cells."""

    def __init__(self, context: RunContext, cells: Sequence[Cell]) -> None:
        self._context = context
        self._cells = cells
        # Single targets first: a fat cell is then put together from their pieces.
        by_width = sorted(cells, key=lambda cell: len(cell.requested_targets))
        self._to_prepare = deque(start(context, cell) for cell in by_width)
        for state in self._to_prepare:
            state.is_alone = len(cells) == 1
        self._turn = {state: turn for turn, state in enumerate(self._to_prepare)}
        self._to_build: list[CellState] = []
        self._to_verify: deque[CellState] = deque()
        self._preparing: set[CellState] = set()
        self._building: set[CellState] = set()
        self._verifying: set[CellState] = set()
        self._cached_host_code: set[str] = set()
        self._phase_ended: queue.SimpleQueue[CellState] = queue.SimpleQueue()
        self._results: dict[str, Result] = {}

    def results(self) -> list[Result]:
        return [self._results[cell.id] for cell in self._cells if cell.id in self._results]

    def run(self) -> None:
        self._start_what_can_start()
        while self._preparing or self._building or self._verifying:
            self._queue_next_phase(self._phase_ended.get())
            self._start_what_can_start()

    def _start_what_can_start(self) -> None:
        slots = self._context.slots
        while self._to_prepare and len(self._preparing) < min(slots, 8):
            self._start(self._to_prepare.popleft(), Stage.CONFIGURE, self._preparing)
        # A second build fills the cores that the first leaves idle; the slots keep the total in bounds.
        while (
            not self._preparing
            and len(self._building) < 2 + slots // _SLOTS_PER_BUILD
            and (ready := self._next_build())
        ):
            self._to_build.remove(ready)
            self._start(ready, Stage.BUILD, self._building)
        while self._to_verify and len(self._verifying) < _VERIFICATIONS:
            self._start(self._to_verify.popleft(), Stage.SMOKE, self._verifying)

    def _next_build(self) -> CellState | None:
        taken = {lane for state in self._building for lane in lanes(state)}
        for state in sorted(self._to_build, key=self._turn.__getitem__):
            if taken.isdisjoint(lanes(state)) and not self._would_repeat_host_code(state):
                return state
            taken.update(lanes(state))
        return None

    def _would_repeat_host_code(self, state: CellState) -> bool:
        """Two builds that start cold side by side both miss on each file that they share."""
        return (
            self._context.slots <= _SLOTS_PER_BUILD
            and host_code(state) not in self._cached_host_code
            and any(host_code(other) == host_code(state) for other in self._building)
        )

    def _start(self, state: CellState, through: Stage, running: set[CellState]) -> None:
        def work() -> None:
            try:
                advance(self._context, state, through)
                if has_ended(self._context, state):
                    state.close()
            finally:
                self._phase_ended.put(state)

        running.add(state)
        # A daemon, so that a thread waiting on a lock or a download cannot hold up an interrupt.
        threading.Thread(target=work, daemon=True).start()

    def _queue_next_phase(self, state: CellState) -> None:
        if state in self._building and state.build:
            self._cached_host_code.add(host_code(state))
        for running in (self._preparing, self._building, self._verifying):
            running.discard(state)
        if has_ended(self._context, state):
            self._finish(result_of(self._context, state))
        elif state.build:
            self._to_verify.append(state)
        else:
            self._to_build.append(state)
            self._context.observer.waiting(state.cell.id)
            if len(self._to_build) > _WARM_WORKSPACES:
                state.close()

    def _finish(self, result: Result) -> None:
        self._results[result.id] = result
        stopped_early = result.status is Status.SKIPPED and not result.cell.skip
        if self._context.options.keep_results and not stopped_early:
            self._keep(result)
        self._context.observer.finished(result)

    def _keep(self, result: Result) -> None:
        try:
            LatestResults(self._context.home).keep(result)
            History.of(self._context.home).record([result])
        except (OSError, ToolError) as error:  # the result is still printed
            self._context.observer.noted(result.id, f"The result could not be stored: {error}")
