"""`rocm-matrix check`."""

import typer

from orchestrator.cli.common import DEFAULT_MATRIX, AsJson, MatrixFile, Names, Only, print_findings, print_json

_CELLS_SHOWN = 3


def command(names: Names = None, only: Only = None, file: MatrixFile = DEFAULT_MATRIX, as_json: AsJson = False) -> None:
    """Find the cells that cannot work, with no build and no network. Exits 1 on an error.

    \b
    Example:
      rocm-matrix check nightly
    """
    from orchestrator.matrix.lint import MatrixFinding, lint_matrix
    from orchestrator.matrix.load import load_matrix
    from orchestrator.matrix.select import select
    from orchestrator.smoke.gpus import find_gpus

    matrix = load_matrix(file)
    cells = select(matrix, names or (), only or ())
    present = any(map(find_gpus, {cell.backend for cell in cells if cell.engine == "host"}))
    findings = lint_matrix(matrix.cells, present, selected=cells)
    findings += [MatrixFinding(**dict(finding)) for finding in matrix.findings]
    errors = sum(finding.blocks for finding in findings)
    if as_json:
        print_json({"findings": [finding.model_dump(mode="json") for finding in findings]})
    else:
        for finding in findings:
            print_findings([finding])
            for cell_id in finding.cells[:_CELLS_SHOWN]:
                typer.echo(f"    in: {cell_id}")
            if len(finding.cells) > _CELLS_SHOWN:
                typer.echo(f"    and {len(finding.cells) - _CELLS_SHOWN} more")
        waived = sum(finding.waived is not None for finding in findings)
        skipped = sum(cell.skip is not None for cell in cells)
        typer.echo(
            f"Cells checked: {len(cells) - skipped}, skipped: {skipped}. "
            f"Errors: {errors}, warnings: {len(findings) - errors - waived}, waived: {waived}."
        )
    raise typer.Exit(1 if errors else 0)
