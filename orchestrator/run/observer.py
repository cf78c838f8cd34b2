"""How a run tells of its progress."""

from orchestrator.core.result import Result, Stage


class Observer:
    """Override what you want to hear. Calls come from several threads."""

    def stage_started(self, cell_id: str, stage: Stage) -> None:
        pass

    def advanced(self, cell_id: str, done: int, total: int) -> None:
        pass

    def waiting(self, cell_id: str) -> None:
        pass

    def noted(self, cell_id: str, text: str) -> None:
        pass

    def finished(self, result: Result) -> None:
        pass
