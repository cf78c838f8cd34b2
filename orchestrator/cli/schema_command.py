"""`rocm-matrix schema`."""

import json

import typer


def command() -> None:
    """Print the JSON Schema of the matrix file, for editors.

    \b
    Example:
      rocm-matrix schema > matrix.schema.json
    """
    from orchestrator.matrix.schema import json_schema

    typer.echo(json.dumps(json_schema(), indent=2))
