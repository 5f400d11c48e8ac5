"""Printing for people. Users' and models' text is never read as markup or as terminal codes."""

from collections.abc import Iterable, Sequence

import regex
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

messages = Console(stderr=True, highlight=False)
output = Console(highlight=False, width=None if Console().is_terminal else 160)


def plain(text: str, style: str = "") -> Text:
    visible = regex.sub(r"[[\p{Cc}\p{Bidi_Control}]--[\n\t]]", lambda m: f"<U+{ord(m[0]):04X}>", text, flags=regex.V1)
    return Text(visible, style)


def say(text: str, style: str = "") -> None:
    """To standard error."""
    messages.print(plain(text, style), soft_wrap=True)


def print_line(text: str, style: str = "") -> None:
    output.print(plain(text, style), soft_wrap=not output.is_terminal)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for title in header:
        table.add_column(plain(title), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    output.print(table)
