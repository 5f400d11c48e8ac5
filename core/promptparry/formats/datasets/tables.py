"""Rows of cells as records: CSV and TSV, and the search for a header that workbooks share."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from statistics import multimode
from typing import NamedTuple

from promptparry.domain.errors import InputError
from promptparry.domain.text import counted, quoted
from promptparry.formats.datasets.columns import plain, usual_field
from promptparry.formats.datasets.records import Record, Source
from promptparry.formats.documents import MAX_BYTES
from promptparry.formats.native import check_count

HEAD = 30
"""The header is among this many first rows that are not blank."""
MAX_CELLS = 20_000_000
DELIMITERS = ",;\t|"

# A comma in a sentence or a decimal would make a row of data look wider than the header.
_BETWEEN_NAMES = r"[;\t|]|,(?![ 0-9])"
_RULE = re.compile(r"\s*(?:[-=]{3,}\s*)?")


class Line(NamedTuple):
    number: int
    cells: Sequence[str]

    @property
    def width(self) -> int:
        """Up to the last cell that has text."""
        return next((index for index in range(len(self.cells), 0, -1) if self.cells[index - 1].strip()), 0)


def check_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"it has more than the limit of {MAX_CELLS:,} cells")


def read_delimited(text: str, delimiters: str, named: Collection[str]) -> Source:
    """`named` are columns that the user has named, which help to find the header."""
    # The header alone is sniffed: prose in the cells has commas and apostrophes that mislead the sniffer.
    texts = list(islice((line[:10_000] for line in io.StringIO(text[:1_000_000]) if line.strip()), HEAD))
    rough = [_roughly(index, line, named) for index, line in enumerate(texts)]
    if not (rough := [line for line in rough if line.width]):
        raise InputError("it has no cases")
    try:
        dialect = csv.Sniffer().sniff(texts[rough[find_header(rough, named)].number], delimiters)
        delimiter, padded = dialect.delimiter, dialect.skipinitialspace
    except csv.Error:
        # One column has no delimiter to find.
        delimiter, padded = delimiters[0], False
    return from_lines(_lines(text, delimiter, padded), named)


def _roughly(index: int, text: str, named: Collection[str]) -> Line:
    """A comma and a space are taken for prose, unless they stand between names that we know."""
    text = re.sub(r'"[^"]*"', _bare, text)
    at_every_comma = Line(index, re.split(f"[{DELIMITERS}]", text))
    return at_every_comma if known_names(at_every_comma, named) > 1 else Line(index, re.split(_BETWEEN_NAMES, text))


def _bare(cell: re.Match[str]) -> str:
    return re.sub(f"[{DELIMITERS}]", " ", cell[0][1:-1])


def _lines(text: str, delimiter: str, padded: bool) -> Iterator[Line]:
    csv.field_size_limit(MAX_BYTES)
    texts = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    number = 0
    try:
        for number, cells in enumerate(csv.reader(texts, delimiter=delimiter, skipinitialspace=padded, strict=True), 1):
            yield Line(number, cells)
    except csv.Error:
        raise InputError(
            f"row {number + 1}: a cell opens with a quotation mark and does not end with one; "
            'put the whole cell in quotation marks, and write those inside it as ""'
        ) from None


def known_names(line: Line, named: Collection[str]) -> int:
    names = {cell.strip() for cell in line.cells if 0 < len(cell) < 100}
    wanted = set(map(plain, filter(None, named)))
    return sum(
        bool(usual_field(name)) or plain(name) in wanted or bool(re.match(r"__[a-z]|(in|out)puts?[_.]", name))
        for name in names
    )


def find_header(head: Sequence[Line], named: Collection[str]) -> int:
    """The first row as wide as the table, unless another plainly names the columns."""
    widths = [line.width for line in head]
    usual = max(*multimode(widths), min(2, max(widths)))
    first = next(index for index, width in enumerate(widths) if width >= usual)
    scores = [known_names(line, named) for line in head]
    # One usual name further down proves little: a cell may well say "question".
    rivals = [index for index, score in enumerate(scores) if score > 1 or (score and (index <= first or usual == 1))]
    return max(rivals, key=lambda index: (scores[index], widths[index], -index), default=first)


def from_lines(lines: Iterable[Line], named: Collection[str], *, ragged: bool = False) -> Source:
    """With `ragged`, as in a workbook, a row's length says nothing about a misplaced delimiter."""
    filled = (line for line in lines if line.width)
    if not (head := list(islice(filled, HEAD))):
        raise InputError("it has no cases")
    start = find_header(head, named)
    header, source = head[start], Source([], is_table=True)
    source.skipped += [
        f"row {line.number}: {quoted(' '.join(line.cells))} is above the header"
        for line in head[:start]
        if not line.cells[0].startswith("sep=")
    ]
    body, width = [], header.width
    for line in chain(head[start + 1 :], filled):
        if header.width > 1 and (line.cells == header.cells or all(map(_RULE.fullmatch, line.cells))):
            source.skipped.append(f"row {line.number}: it repeats the header or is a dividing line")
            continue
        if line.width > len(header.cells) and not ragged:
            raise InputError(
                f"row {line.number} has {line.width} cells and the header in row {header.number} has "
                f"{len(header.cells)}; put quotation marks around text that holds the delimiter"
            )
        body.append(line)
        width = max(width, line.width)
        check_count(len(body))
        check_cells(len(body) * width)
    if not ragged and (short := [line.number for line in body if len(line.cells) < header.width]):
        source.note(
            f"There are fewer cells than columns in {counted(len(short), 'row')}, first in row {short[0]}. "
            "The missing cells were read as empty; look for a line break outside quotation marks."
        )
    names = _names(header, body, width)
    for number, cells in body:
        values = {name: cells[index] if index < len(cells) else "" for index, name in names.items()}
        source.records.append(Record(f"row {number}", values))
    return source


def _names(header: Line, body: Sequence[Line], width: int) -> dict[int, str]:
    names = {}
    for index in range(width):
        name = " ".join(header.cells[index].split()) if index < len(header.cells) else ""
        if name or any(index < len(cells) and cells[index].strip() for _, cells in body):
            names[index] = name or f"column {index + 1}"
    [(name, times)] = Counter(names.values()).most_common(1)
    if times > 1:
        raise InputError(f"row {header.number}: the column '{name}' is given twice; rename one")
    return names
