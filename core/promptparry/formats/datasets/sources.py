"""The file formats: from bytes to records."""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from pathlib import PurePath
from typing import Any

from promptparry.domain.errors import InputError
from promptparry.formats import native
from promptparry.formats.datasets.columns import listing, usual_field
from promptparry.formats.datasets.records import Record, Source
from promptparry.formats.datasets.tables import DELIMITERS, read_delimited
from promptparry.formats.datasets.workbooks import read_workbook
from promptparry.formats.documents import check_size, parse_json, parse_json_lines, parse_yaml, to_text

_LIST_NAMES = ("cases", "tests", "examples", "samples", "data", "rows", "records", "items")


def _json(text: str, _named: Collection[str]) -> Source:
    """JSON and JSON Lines, which people save under each other's suffix."""
    if not text.strip():
        raise InputError("it has no cases")
    # In one JSON value, a closing brace is never followed by an opening one without a comma between.
    if not re.match(r"\s*\{[^\n]*\}[^\S\n]*\n\s*[^\s,\]}]", text):
        return _from_document(parse_json(text))
    # One more line than the limit may hold the tools.
    native.check_count(sum(1 for _ in islice(re.finditer(r"\S[^\n]*", text), native.MAX_CASES + 2)) - 1)
    lines = list(parse_json_lines(text))
    tools = [tool for _, raw in lines if native.is_tools_line(raw) for tool in raw["tools"]]
    records = _records((f"line {number}", raw) for number, raw in lines if not native.is_tools_line(raw))
    return Source(records, {"tools": tools} if tools else {})


def _from_document(document: Any) -> Source:
    if document is None:
        raise InputError("it has no cases")
    if not isinstance(document, dict | list):
        raise InputError("it should hold a list of cases")
    name, envelope, rows = None, {}, document
    if isinstance(document, dict):
        name = _list_name(document)
        rows = [document] if name is None else document[name] or []
        envelope = {} if name is None else {key: value for key, value in document.items() if key != name}
    if not isinstance(rows, list):
        advice = "; other files are not opened, so import that file itself" if isinstance(rows, str) else ""
        raise InputError(f"'{name}' should be a list{advice}")
    native.check_count(len(rows))
    return Source(_records((f"case {number}", raw) for number, raw in enumerate(rows, start=1)), envelope, name)


def _list_name(document: dict[str, Any]) -> str | None:
    """Where the cases are listed, or None when the document is itself one case."""
    if name := next((name for name in ("cases", "tests") if name in document), None):
        return name
    if any(usual_field(key) == "input" and key not in ("questions", "prompts") for key in document):
        return None
    lists = [key for key, value in document.items() if isinstance(value, list) and key != "tools"]
    if lists := [key for key in lists if key in _LIST_NAMES] or [
        key for key in lists if usual_field(key) == "input" or any(isinstance(row, dict) for row in document[key])
    ]:
        if len(lists) > 1 and "assert" not in lists:
            raise InputError(f"any of {listing(lists)} could hold the cases; name one of them 'cases'")
        return None if lists[0] in ("assert", "checks") else lists[0]
    if document.keys() <= {"tools"}:
        raise InputError("it has no cases")
    return None


def _records(rows: Iterable[tuple[str, Any]]) -> list[Record]:
    records = []
    for place, raw in rows:
        if not isinstance(raw, dict | str):
            raise InputError(f"{place}: should be a set of fields")
        records.append(Record(place, {"input": raw} if isinstance(raw, str) else raw))
    return records


_TEXT_FORMATS: dict[str, Callable[[str, Collection[str]], Source]] = {
    ".csv": lambda text, named: read_delimited(text, DELIMITERS, named),
    ".tsv": lambda text, named: read_delimited(text, "\t", named),
    ".json": _json,
    ".jsonl": _json,
    ".ndjson": _json,
    ".yaml": lambda text, _: _from_document(parse_yaml(text)),
    ".yml": lambda text, _: _from_document(parse_yaml(text)),
}
SUFFIXES = (*_TEXT_FORMATS, ".xlsx")


def load(data: bytes, filename: str, named: Collection[str]) -> Source:
    check_size(len(data))
    suffix = PurePath(filename).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"a dataset file should end in one of {', '.join(SUFFIXES)}")
    if suffix == ".xlsx":
        source = read_workbook(data, named)
    else:
        text = to_text(data)
        source = _TEXT_FORMATS[suffix](text, named)
        # Single-byte code pages cannot be told apart reliably, so the user gets to check.
        if not text.isascii() and len(text) == len(data) - data.count(b"\r\n"):
            word = next(word for match in re.finditer(r"[^\s,;\"]+", text) if not (word := match[0]).isascii())
            source.note(
                f"The file is not Unicode and was read as Windows-1252 (Western European). "
                f"If “{word[:40]}” looks wrong, save it as UTF-8."
            )
    if not source.records:
        raise InputError("it has no cases")
    native.check_count(len(source.records))
    return source
