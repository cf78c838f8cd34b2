"""One live row per working cell."""

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Column

from orchestrator.core.result import Result, Stage
from orchestrator.report.progress import outcome_line
from orchestrator.report.terminal import STATUS_STYLES
from orchestrator.run.observer import Observer


class LiveProgress(Observer):
    def __init__(self) -> None:
        self.display = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False, table_column=Column(overflow="ellipsis")),
            TextColumn("{task.fields[stage]}", style="cyan", table_column=Column(no_wrap=True, min_width=13)),
            BarColumn(bar_width=16),
            TimeElapsedColumn(),
            console=Console(stderr=True, markup=False, highlight=False),
            transient=True,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self._rows: dict[str, TaskID] = {}
        self._notes: set[str] = set()

    def stage_started(self, cell_id: str, stage: Stage) -> None:
        self.waiting(cell_id)
        self._rows[cell_id] = self.display.add_task(cell_id, total=None, stage=stage)

    def advanced(self, cell_id: str, done: int, total: int) -> None:
        self.display.update(self._rows[cell_id], completed=done, total=total, stage=f"build {done}/{total}")

    def waiting(self, cell_id: str) -> None:
        if cell_id in self._rows:
            self.display.remove_task(self._rows.pop(cell_id))

    def noted(self, cell_id: str, text: str) -> None:
        if text not in self._notes:
            self._notes.add(text)
            self.display.console.print(f"note: {text}", style="dim")

    def finished(self, result: Result) -> None:
        self.waiting(result.id)
        self.display.console.print(f"{result.id}: {outcome_line(result)}", style=STATUS_STYLES[result.status])
