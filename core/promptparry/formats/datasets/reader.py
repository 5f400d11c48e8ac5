"""Reading any dataset file, and saying what was made of it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from promptparry.domain.cases import Tool
from promptparry.domain.datasets import Dataset
from promptparry.domain.errors import InputError, located
from promptparry.domain.templates import variables
from promptparry.domain.text import counted
from promptparry.formats.datasets import ours
from promptparry.formats.datasets.columns import FIELDS, NeedsMapping, listing, resolve, settle, usual_field
from promptparry.formats.datasets.dialects import DIALECTS
from promptparry.formats.datasets.grading import Grading, count_long_answers, graded_by
from promptparry.formats.datasets.records import Dialect, Row, Source
from promptparry.formats.datasets.rows import to_case
from promptparry.formats.datasets.sources import load


@dataclass(frozen=True)
class Imported:
    dataset: Dataset
    dialect: str
    notes: tuple[str, ...]
    """What the user must be told, as sentences."""
    skipped: tuple[str, ...]
    """What could not be carried over, each starting with its place in the file."""
    columns: tuple[str, ...]
    mapping: dict[str, str]
    """The column that each field was read from."""
    long_answers: bool
    """Many expected answers are sentences, so a judge suits them better than the default check."""


def read_cases(
    data: bytes, filename: str, mapping: Mapping[str, str] | None = None, grading: Grading = Grading.AS_WRITTEN
) -> Imported:
    """`mapping` names a column for any of `FIELDS`, or "" for none. The other fields are found by their names."""
    asked = mapping or {}
    with located(filename):
        try:
            return _graded(_read(load(data, filename, list(asked.values())), asked), grading)
        except NeedsMapping as error:
            unmapped = error
    # Raised outside `located`, which would keep only the message.
    raise NeedsMapping(f"{filename}: {unmapped}", unmapped.columns, unmapped.sample)


def _read(source: Source, asked: Mapping[str, str]) -> Imported:
    if ours.recognises(source, asked):
        chosen = resolve(asked, source.columns, source.records)
        used = {field: field for field in FIELDS if field in source.columns} | chosen
        mapping = {field: column for field, column in used.items() if column}
        return _imported(ours.read(source, chosen), "PromptParry", source, source.columns, mapping)
    dialect = next(dialect for dialect in DIALECTS if dialect.recognises(source))
    if not asked and dialect is DIALECTS[-1]:
        ours.refuse_typos(source)
    return _read_dialect(dialect, source, asked)


def _read_dialect(dialect: Dialect, source: Source, asked: Mapping[str, str]) -> Imported:
    everything = [Row(place, dict(values)) for place, values in source.records]
    rows = []
    for row in everything:
        with _left_out_if_bad(row):
            dialect.flatten(row, source)
            rows.append(row)
    _require(len(rows), everything)
    columns = tuple({name: None for row in rows for name in row.values})
    mapping = settle(resolve(asked, columns, rows, dialect.variable), dialect.propose(columns), columns, rows)
    names = {column: dialect.variable(column) for column in columns if column not in mapping.values()}
    if len(set(names.values())) < len(names):
        names = {column: column for column in names}
    cases = []
    tools: dict[str, Tool] = {}
    for row in rows:
        with _left_out_if_bad(row):
            offered = [Tool.model_validate(tool) for tool in row.tools]
            cases.append(to_case(row, mapping, names, source))
            for tool in offered:
                if tools.setdefault(tool.name, tool) != tool:
                    row.lost.append(f"it defines the tool '{tool.name}' differently; the first definition is used")
    _require(len(cases), everything)
    dataset = Dataset.of(cases, list(tools.values()))
    source.skipped += [f"{row.place}: {loss}" for row in everything for loss in row.lost]
    if unread := [name for name in source.envelope if name not in dialect.reads]:
        source.note(f"Only the cases were read from the file, not {listing(unread)}.")
    if "input" not in asked and not usual_field(dialect.variable(mapping["input"])):
        source.note(f"The input was taken from '{mapping['input']}'.")
    in_use = variables(cases[0].input[-1].content)
    if unused := [name for name in names.values() if name not in in_use]:
        source.note(
            f"Kept as variables, which the agent sees only where a prompt or input has {{{{name}}}}: {listing(unused)}."
        )
    if tools:
        source.note("The file's tools are simulated and offered in every case. Edit them to set what they return.")
    if unchecked := sum(case.expected is None and not case.checks for case in cases):
        source.note(f"There is no expected answer or check in {counted(unchecked, 'case')}, so they will get no score.")
    return _imported(dataset, dialect.name, source, columns, mapping)


@contextmanager
def _left_out_if_bad(row: Row) -> Iterator[None]:
    try:
        with located("left out"):
            yield
    except InputError as error:
        row.lost[:] = [str(error)]


def _require(usable: int, rows: list[Row]) -> None:
    if not usable:
        raise InputError(f"none of its rows can be used; {rows[0].place}: {rows[0].lost[0].removeprefix('left out: ')}")


def _imported(
    dataset: Dataset, dialect: str, source: Source, columns: tuple[str, ...], mapping: dict[str, str]
) -> Imported:
    return Imported(dataset, dialect, tuple(source.notes), tuple(source.skipped), columns, mapping, long_answers=False)


def _graded(imported: Imported, grading: Grading) -> Imported:
    long = count_long_answers(imported.dataset) if grading is not Grading.JUDGE else 0
    warning = (
        f"The expected answer is as long as a sentence in {counted(long, 'case')}. An answer must contain it word "
        "for word, so these would score near zero. Grade by a judge instead (--grade judge)."
    )
    notes = imported.notes + (warning,) * bool(long)
    return replace(imported, dataset=graded_by(imported.dataset, grading), notes=notes, long_answers=bool(long))
