"""Numbers as answers write them."""

from decimal import Decimal
from typing import NamedTuple

import regex

from promptparry.domain.text import UNSPACED

# A dash is a minus sign only where no word or number runs into it, as one does in "5-3" and "A-7".
_IN_TEXT = regex.compile(
    rf"""(?<![[\w]--[_{UNSPACED}]])(?<!\d\.)
    (?P<sign>[-−–]\p{{Sc}}?)?
    (?P<digits>(?:\d{{1,3}}(?:[,\u202f\u2009]\d{{3}})+(?!\d)|\d+)(?:\.\d+)?|(?<!\.)\.\d+)
    (?P<exponent>[eE][-+]?\d{{1,3}}(?!\w))?""",
    regex.VERBOSE | regex.V1,
)
# Leading zeros make a code such as 007, and a comma could be either kind of separator.
_ALONE = regex.compile(r"[-+−]?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+][0-9]{1,3})?")


class Written(NamedTuple):
    value: Decimal
    start: int
    end: int


def last_number(text: str) -> Written | None:
    matches = list(_IN_TEXT.finditer(text))
    if not matches:
        return None
    last = matches[-1]
    digits = regex.sub(r"[^\d.]", "", last["digits"])
    return Written(Decimal(("-" if last["sign"] else "") + digits + (last["exponent"] or "")), *last.span())


def plain_number(text: str) -> Decimal | None:
    """The value of a text that is nothing but a number."""
    text = text.strip()
    return Decimal(text.replace("−", "-")) if _ALONE.fullmatch(text) else None
