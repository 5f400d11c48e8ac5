"""Commands for whoever keeps a workspace running."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from promptparry.cli.session import Exit, opened


def worker(
    check: Annotated[bool, typer.Option("--check", help="Only test that a worker on this host is alive.")] = False,
) -> None:
    """Run a team's jobs, from the PostgreSQL at PROMPTPARRY_DATABASE_URL."""
    from promptparry.cli.terminal import say

    if check:
        with opened() as workspace:
            alive = workspace.jobs.has_a_worker_here()
        say("A worker on this host is alive." if alive else "No worker on this host has been heard from lately.")
        raise typer.Exit(Exit.DONE if alive else Exit.GATE_FAILED)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with opened() as workspace, suppress(KeyboardInterrupt):
        workspace.jobs.serve_the_team(on_start=lambda: say("Waiting for jobs. Ctrl-C stops this worker."))


def backup(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Default: a dated file in this folder.")] = None,
) -> None:
    """Copy the database as it is at one moment, even during a run. Keys are left out."""
    from promptparry.cli.terminal import print_line

    with opened() as workspace:
        print_line(str(workspace.back_up(file)))
