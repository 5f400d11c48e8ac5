"""The `dataset` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from promptparry.cli.session import AsJson, opened, print_json

if TYPE_CHECKING:
    from promptparry.domain.datasets import DatasetVersion
    from promptparry.workspace import Workspace
    from promptparry.workspace.datasets import DatasetContent

app = typer.Typer(help="Import, export and list datasets.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The dataset's name.")]
Columns = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="FIELD=COLUMN", help="The column for input, expected, id, tags or group."),
]
Grade = Annotated[
    Literal["as-written", "equals", "contains", "number", "judge"],
    typer.Option(help="How a file's expected answers are checked."),
]


def read(workspace: "Workspace", reference: str | Path, columns: Columns, grade: Grade) -> "DatasetContent":
    """A dataset, with all that the user must know of how its file was read."""
    from promptparry.cli.terminal import say
    from promptparry.domain.errors import InputError
    from promptparry.formats.datasets import Grading

    if malformed := [pair for pair in columns or () if "=" not in pair]:
        raise InputError(f"--map takes FIELD=COLUMN, as in --map input=Question, not '{malformed[0]}'.")
    mapping = {field.strip(): column for field, _, column in (pair.partition("=") for pair in columns or ())}
    if isinstance(reference, str):
        reference = workspace.langsmith.dataset_here(reference)
    content = workspace.datasets.read(reference, mapping, Grading(grade))
    for warning in content.warnings:
        say(f"Warning: {warning}", "yellow")
    return content


@app.command("import")
def import_dataset(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, xlsx, JSON, JSON Lines or YAML.")],
    name: Annotated[str | None, typer.Option(help="Default: the file's name.")] = None,
    columns: Columns = None,
    grade: Grade = "as-written",
    as_json: AsJson = False,
) -> None:
    """Store a file of cases, as a new version if it changed."""
    with opened() as workspace:
        content = read(workspace, file, columns, grade)
        _report(workspace.datasets.save(content, name), as_json, content.warnings)


@app.command()
def export(
    name: Name, format: Annotated[Literal["jsonl", "yaml", "csv"], typer.Option(help="The form.")] = "jsonl"
) -> None:
    """Write a dataset to standard output."""
    with opened() as workspace:
        workspace.datasets.export(name, format, sys.stdout)


@app.command("list")
def list_datasets(as_json: AsJson = False) -> None:
    """List the latest version of each dataset."""
    from promptparry.cli.terminal import print_table

    with opened() as workspace:
        versions = workspace.datasets.latest()
    if as_json:
        print_json([version.to_json() for version in versions])
    else:
        print_table(
            ("Dataset", "Holds", "Note"), [(version.label, version.contents, version.note) for version in versions]
        )


@app.command("hold-out")
def hold_out(name: Name, share: Annotated[float, typer.Argument(help="From 0 to 0.5.")]) -> None:
    """Set the share of groups that only `run --confirm` uses."""
    from promptparry.cli.terminal import print_line

    with opened() as workspace:
        workspace.datasets.hold_out(name, share)
        content = workspace.datasets.content(workspace.datasets.get(name))
        held = workspace.datasets.held_out_cases(content.name, content.dataset.cases)
        print_line(f"{len(held):,} of {len(content.dataset.cases):,} cases are held out.")


def _report(version: "DatasetVersion", as_json: bool, warnings: list[str]) -> None:
    from promptparry.cli.terminal import print_line

    if as_json:
        print_json({**version.to_json(), "warnings": warnings})
    else:
        print_line(f"{version.label}: {version.contents}.")
