"""What changed, as lines to follow the terminal's table."""

from collections.abc import Iterator

from orchestrator.report.model import Report
from orchestrator.report.news import headline, news, printable

_CELLS_NAMED = 10


def changes_text(report: Report) -> str:
    return printable("\n".join(_lines(report)))


def _lines(report: Report) -> Iterator[str]:
    items = news(report)
    yield f"\n{headline(report, items)}."
    for item in items:
        yield f"\n{item.title}" + (f": {item.subject}" if item.subject else "")
        yield from (f"  {cell}" for cell in item.cells[:_CELLS_NAMED])
        if len(item.cells) > _CELLS_NAMED:
            yield f"  and {len(item.cells) - _CELLS_NAMED} more"
        yield from (f"  {line}" for line in (*item.notes, item.compare_url) if line)
        if item.bisect:
            yield f"  $ {item.bisect}"
