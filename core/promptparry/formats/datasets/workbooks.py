"""Excel workbooks, with each cell as the text that was typed."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from datetime import datetime, time
from decimal import Decimal
from functools import cache, partial
from itertools import islice
from typing import Any

from promptparry.domain.errors import InputError, located
from promptparry.formats.datasets.columns import listing
from promptparry.formats.datasets.records import Source
from promptparry.formats.datasets.tables import HEAD, Line, check_cells, from_lines, known_names

MAX_UNPACKED = 500 * 1024 * 1024

_NUMBER_FORMAT = re.compile(r"(0+)(?:\.(0+))?(%?)")


Formulas = Callable[[str], dict[str, str]]
"""From a sheet's title to its formulas, by cell."""


def read_workbook(data: bytes, named: Collection[str]) -> Source:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                raise InputError(f"it unpacks to more than the limit of {MAX_UNPACKED // 1024 // 1024} MB")
        with warnings.catch_warnings(action="ignore", category=UserWarning), _opened(data, values=True) as book:
            return _read_best_sheet(book.worksheets, named, cache(partial(_formulas, data)))
    except InputError:
        raise
    # openpyxl has no error class of its own: a damaged file raises whatever its parsers trip on.
    except Exception as error:
        raise InputError(f"not a readable .xlsx workbook, or it has a password ({error})") from error


def _opened(data: bytes, *, values: bool) -> closing[Any]:
    # Importing openpyxl takes a noticeable time, which other formats need not pay.
    from openpyxl import load_workbook

    return closing(load_workbook(io.BytesIO(data), read_only=True, data_only=values, keep_links=False))


def _formulas(data: bytes, title: str) -> dict[str, str]:
    with _opened(data, values=False) as book:
        cells = (cell for row in _rows(book[title]) for cell in row if cell.data_type == "f")
        return {cell.coordinate: getattr(cell.value, "text", str(cell.value)) for cell in cells}


def _read_best_sheet(sheets: list[Any], named: Collection[str], formulas: Formulas) -> Source:
    scores = {}
    for sheet in sheets:
        if head := list(islice((line for line in _lines(sheet, Source([]), lambda _: {}) if line.width), HEAD)):
            scores[sheet] = (sheet.sheet_state == "visible", min(2, max(known_names(line, named) for line in head)))
    if not scores:
        raise InputError("it has no cases")
    best, remarks = max(scores, key=scores.__getitem__), Source([])
    with located(f"sheet '{best.title}'"):
        source = from_lines(_lines(best, remarks, formulas), named, ragged=True)
    if others := [sheet.title for sheet in scores if sheet is not best]:
        source.note(f"The sheet '{best.title}' was read, and not {listing(others)}.")
    source.notes += remarks.notes
    source.skipped += remarks.skipped
    return source


def _rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    # Some programs record a sheet's size wrongly, which would cut it short.
    sheet.reset_dimensions()
    cells = 0
    for row in sheet.iter_rows():
        cells += len(row) or 1
        check_cells(cells)
        yield row


def _lines(sheet: Any, remarks: Source, formulas: Formulas) -> Iterator[Line]:
    for number, row in enumerate(_rows(sheet), start=1):
        yield Line(number, [_text(cell, remarks, formulas) for cell in row])


def _text(cell: Any, remarks: Source, formulas: Formulas) -> str:
    value = cell.value
    if value is None:
        # A script that writes a workbook makes a formula of any text that starts with =, and saves no value for it.
        unsaved = cell.data_type == "n" and hasattr(cell, "coordinate")
        if formula := formulas(cell.parent.title).get(cell.coordinate, "") if unsaved else "":
            remarks.note(
                "Formulas with no saved value were read as text, from their = sign on. "
                "To get their results, open the workbook in a spreadsheet program and save it."
            )
        return formula
    if cell.data_type == "e":
        remarks.skipped.append(f"row {cell.row}: cell {cell.coordinate} holds the error {value}, and was read as empty")
        return ""
    if isinstance(value, str):
        # Excel stores a carriage return in this form, and openpyxl leaves it so.
        return re.sub(r"(?:_x000D_|\r)\n?", "\n", value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(value, cell.number_format or "")
    remarks.note("Date and time cells were read in the form 2024-01-31 09:30:00. Format them as text to keep another.")
    return str(value.date() if isinstance(value, datetime) and value.time() == time() else value)


def _number(value: float, number_format: str) -> str:
    """With the zeros and percent sign that the cell shows, but never rounded."""
    match = _NUMBER_FORMAT.fullmatch(number_format)
    digits, decimals, percent = match.groups("") if match else ("", "", "")
    number = Decimal(repr(value)) * (100 if percent else 1)
    whole, _, fraction = f"{abs(number):f}".partition(".")
    fraction = fraction.rstrip("0").ljust(len(decimals), "0")
    return ("-" if number < 0 else "") + whole.zfill(len(digits)) + (f".{fraction}" if fraction else "") + percent
