"""Telling which column holds which field of a case."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from promptparry.domain.errors import InputError
from promptparry.domain.text import clipped
from promptparry.domain.values import as_text
from promptparry.formats.datasets.records import Candidates, Record, Row

# Each string is one rank: a name in an earlier rank wins, and two in one rank are ambiguous.
_RANKS = {
    "input": (
        "input question prompt query instruction messages userinput usermessage userprompt userquestion userquery",
        "inputs questions prompts problem message user utterance conversation request",
        "text",
    ),
    "expected": (
        "expected",
        "expectedoutput expectedanswer expectedresponse expectedresult ideal idealanswer bestanswer correctanswer "
        "groundtruth referenceanswer referenceoutput goldanswer",
        "target answer answers",
        "reference gold output outputs response completion",
        "label",
    ),
    "id": ("id", "caseid testid"),
    "tags": ("tags", "tag"),
    "group": ("group",),
}
_USUAL = {name: (field, rank) for field in _RANKS for rank, names in enumerate(_RANKS[field]) for name in names.split()}
FIELDS = tuple(_RANKS)


class NeedsMapping(InputError):
    """The file is readable, but a person has to say which column is which."""

    def __init__(self, message: str, columns: Sequence[str] = (), sample: Sequence[Mapping[str, str]] = ()) -> None:
        super().__init__(message)
        self.columns = tuple(columns)
        self.sample = tuple(sample)
        """The first rows, each as text by column."""


def needs_mapping(cause: str, field: str, columns: Sequence[str], rows: Sequence[Row | Record]) -> NeedsMapping:
    sample = [
        {name: "" if (value := row.values.get(name)) is None else clipped(as_text(value), 200) for name in columns}
        for row in rows[:5]
    ]
    advice = f"The columns are {listing(columns)}; choose with --map {field}=COLUMN"
    return NeedsMapping(f"{cause}. {advice}", columns, sample)


def listing(names: Iterable[str]) -> str:
    shown = [f"'{clipped(name, 60)}'" for name in names]
    return ", ".join(shown[:30]) + (f" and {len(shown) - 30:,} more" if len(shown) > 30 else "")


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without its letter case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def usual_field(name: str) -> str | None:
    return _USUAL.get(plain(name), (None, 0))[0] if len(name) < 100 else None


def by_usual_names(columns: Sequence[str], name: Callable[[str], str] = str) -> Candidates:
    claims = {column: claim for column in columns if (claim := _USUAL.get(plain(name(column))))}
    candidates: Candidates = {}
    for field in FIELDS:
        if best := min((claim for claim in claims.values() if claim[0] == field), default=None):
            candidates[field] = [column for column, claim in claims.items() if claim == best]
    return candidates


def resolve(
    asked: Mapping[str, str], columns: Sequence[str], rows: Sequence[Row | Record], variable: Callable[[str], str] = str
) -> dict[str, str]:
    """The user's mapping in the file's own spelling. An empty name means that the field has no column."""
    mapping = {}
    for field, name in asked.items():
        if field not in FIELDS:
            raise InputError(f"'{field}' is not a field to map; the fields are {', '.join(FIELDS)}")
        if not name or name in columns:
            mapping[field] = name
            continue
        alike = [column for column in columns if plain(name) in (plain(column), plain(variable(column)))]
        if len(alike) != 1:
            raise needs_mapping(f"there is no column '{name}'", field, columns, rows)
        mapping[field] = alike[0]
    return mapping


def settle(chosen: dict[str, str], proposed: Candidates, columns: Sequence[str], rows: Sequence[Row]) -> dict[str, str]:
    """The user's choices, and the proposals for the fields that they left open."""
    mapping = dict(chosen)
    for field in FIELDS:
        free = [column for column in proposed.get(field, []) if column not in mapping.values()]
        if field in mapping or not free:
            continue
        if len(free) > 1:
            raise needs_mapping(f"any of {listing(free)} could be the {field} column", field, columns, rows)
        mapping[field] = free[0]
    if not mapping.get("input"):
        others = [column for column in columns if column not in mapping.values()]
        if len(others) != 1 or "input" in chosen:
            raise needs_mapping("no column is named as the input", "input", columns, rows)
        mapping["input"] = others[0]
    return {field: mapping[field] for field in FIELDS if mapping.get(field)}
