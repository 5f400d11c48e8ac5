"""Checks on what the agent said."""

import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated

import regex
from pydantic import BeforeValidator, Field, field_validator

from promptparry.domain.protocols import Subject
from promptparry.domain.scores import Finding
from promptparry.domain.templates import fill
from promptparry.domain.text import UNSPACED, quoted
from promptparry.domain.values import Text, as_text, listed
from promptparry.grading.check import REGEX_SECONDS, BuiltinCheck, Needle, Place, negated, search, within_time
from promptparry.grading.numbers import last_number, plain_number

_WORD = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"
_WORD_CHARACTER = regex.compile(_WORD, regex.V1)


def _fold(text: str, case_sensitive: bool) -> str:
    # Decomposed, so that an accent compares equal however it was typed.
    return unicodedata.normalize("NFD", text if case_sensitive else text.casefold())


def _find(needle: str, text: str, *, case_sensitive: bool = False, whole_words: bool = False) -> Place | None:
    needle, folded = _fold(needle.strip(), case_sensitive), _fold(text, case_sensitive)
    start = folded.find(needle)
    while start >= 0:
        end = start + len(needle)
        splits_letter = end < len(folded) and unicodedata.combining(folded[end])
        if not splits_letter and not (whole_words and (_joined(folded, start) or _joined(folded, end))):
            return (start, end) if len(folded) == len(text) else _unfold(text, start, end, case_sensitive)
        start = folded.find(needle, start + 1)
    return None


def _joined(text: str, place: int) -> bool:
    """Whether a word or a number runs across this place."""
    if not 0 < place < len(text):
        return False
    if _WORD_CHARACTER.match(text[place - 1]) and _WORD_CHARACTER.match(text[place]):
        return True
    return any(regex.fullmatch(r"\d[.,]\d", text[first : first + 3]) for first in (place - 2, place - 1) if first >= 0)


def _unfold(text: str, start: int, end: int, case_sensitive: bool) -> Place:
    origins = [index for index, character in enumerate(text) for _ in _fold(character, case_sensitive)]
    return origins[start], origins[end - 1] + 1


class Equals(BuiltinCheck):
    value: Text
    case_sensitive: bool = False

    async def assess(self, subject: Subject) -> Finding:
        value = fill(self.value, subject.case.vars)
        wanted = _fold(value.strip(), self.case_sensitive)

        def find(text: str) -> Place | None:
            return (0, len(text)) if _fold(text.strip(), self.case_sensitive) == wanted else None

        return search(subject, find, f"is {quoted(value)}", f"is not {quoted(value)}")


class Contains(BuiltinCheck):
    value: Needle
    case_sensitive: bool = False

    async def assess(self, subject: Subject) -> Finding:
        value = fill(self.value, subject.case.vars)
        return search(
            subject,
            lambda text: _find(value, text, case_sensitive=self.case_sensitive),
            f"contains {quoted(value)}",
            f"does not contain {quoted(value)}",
        )


class NotContains(Contains):
    async def assess(self, subject: Subject) -> Finding:
        return negated(await super().assess(subject), subject)


class Regex(BuiltinCheck):
    value: Needle
    case_sensitive: bool = True

    @field_validator("value")
    @classmethod
    def _compiles(cls, value: str) -> str:
        try:
            regex.compile(value)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(f"{quoted(value)} is not a valid regex: {error}") from None
        return value

    async def assess(self, subject: Subject) -> Finding:
        pattern = regex.compile(self.value, 0 if self.case_sensitive else regex.IGNORECASE)

        def find(text: str) -> Place | None:
            match = pattern.search(text, timeout=REGEX_SECONDS, concurrent=True)
            return match.span() if match else None

        name = quoted(self.value)
        return await within_time(lambda: search(subject, find, f"matches {name}", f"does not match {name}"))


class Number(BuiltinCheck):
    value: Annotated[Decimal, BeforeValidator(as_text)]
    tolerance: Annotated[Decimal, BeforeValidator(as_text)] = Field(default=Decimal(0), ge=0)

    async def assess(self, subject: Subject) -> Finding:
        wanted = f"{self.value} ± {self.tolerance}" if self.tolerance else str(self.value)
        return search(
            subject,
            lambda text: _find_number(self.value, text, self.tolerance),
            f"has {wanted} as its last number",
            f"does not have {wanted} as its last number",
        )


def _find_number(value: Decimal, text: str, tolerance: Decimal = Decimal(0)) -> Place | None:
    number = last_number(text)
    return (number.start, number.end) if number and abs(number.value - value) <= tolerance else None


class Expected(BuiltinCheck):
    """What `expected` alone means: any one of the answers, as a number or in whole words."""

    value: Annotated[tuple[Needle, ...], BeforeValidator(listed)] = Field(min_length=1)

    def _answers(self, variables: Mapping[str, object]) -> dict[str, Decimal | None]:
        return {(text := fill(answer, variables)): plain_number(text) for answer in self.value}

    def wanted(self, variables: Mapping[str, object]) -> str:
        answers = self._answers(variables).items()
        return " or ".join(quoted(text) if number is None else f"{text} as its last number" for text, number in answers)

    async def assess(self, subject: Subject) -> Finding:
        def find(text: str) -> Place | None:
            places = (
                _find(answer, text, whole_words=True) if number is None else _find_number(number, text)
                for answer, number in self._answers(subject.case.vars).items()
            )
            return next(filter(None, places), None)

        wanted = self.wanted(subject.case.vars)
        return search(subject, find, f"has {wanted}", f"does not have {wanted}")
