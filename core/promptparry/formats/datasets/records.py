"""What passes between the steps of an import: file, source, rows, cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from promptparry.domain.errors import InputError


class Record(NamedTuple):
    place: str
    """Where it is in the file, such as "row 7"."""
    values: dict[str, Any]


@dataclass
class Source:
    """A file's records, whatever its format was, before a dialect gives them meaning."""

    records: list[Record]
    envelope: dict[str, Any] = field(default_factory=dict)
    """What the file holds beside its records."""
    list_name: str | None = None
    """The field under which the records were listed."""
    is_table: bool = False
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple({name: None for record in self.records for name in record.values})

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


@dataclass(slots=True)
class Row:
    """A case in the making: flat columns for the mapping to choose from, and what its dialect has settled."""

    place: str
    values: dict[str, Any]
    checks: list[dict[str, Any]] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    vars: dict[str, Any] = field(default_factory=dict)
    tools: list[dict[str, Any]] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    """What could not be carried over, each as a clause."""


Candidates = dict[str, list[str]]
"""For each field, the columns that have an equal claim to it."""


@dataclass(frozen=True)
class Dialect:
    name: str
    recognises: Callable[[Source], bool]
    propose: Callable[[Sequence[str]], Candidates]
    flatten: Callable[[Row, Source], None] = lambda row, source: None
    """Rearranges a row in place. An `InputError` leaves the row out, and is listed."""
    variable: Callable[[str], str] = lambda column: column
    """The name of the variable that an unmapped column becomes."""
    reads: tuple[str, ...] = ()
    """The fields of the envelope that it uses."""


def is_blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value in ([], {})


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if is_blank(value) else [value]


def as_fields(value: Any, name: str) -> dict[str, Any]:
    if not is_blank(value) and not isinstance(value, dict):
        raise InputError(f"'{name}' should be a set of fields")
    return value if isinstance(value, dict) else {}
