"""Choosing how expected answers are checked."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import Any

import regex

from promptparry.domain.cases import Case, CheckSpec
from promptparry.domain.datasets import Dataset
from promptparry.domain.errors import InputError, located
from promptparry.domain.templates import fill
from promptparry.domain.text import UNSPACED, quoted
from promptparry.domain.values import as_text

SENTENCE_WORDS = 6

_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")
# In scripts without spaces, about two characters make a word.
_WORD = regex.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")


class Grading(StrEnum):
    AS_WRITTEN = "as-written"
    EQUALS = "equals"
    CONTAINS = "contains"
    NUMBER = "number"
    JUDGE = "judge"


def graded_by(dataset: Dataset, grading: Grading) -> Dataset:
    """Replace the default check of `expected`. Checks that a case spells out stay as they are."""
    if grading == Grading.AS_WRITTEN:
        return dataset
    return dataset.but(cases=tuple(_regraded(case, Grading(grading)) for case in dataset.cases))


def _regraded(case: Case, grading: Grading) -> Case:
    if not (answers := _default_answers(case)):
        return case
    with located(f"case '{case.id}'"):
        chosen = CheckSpec.model_validate(_check(grading, [fill(answer, case.vars) for answer in answers]))
    return case.but(checks=tuple(chosen if check.type == "expected" else check for check in case.checks) or (chosen,))


def _default_answers(case: Case) -> list[str]:
    """An import spells the default check out where a case also expects tool calls."""
    if case.expected is None or (case.checks and all(check.type != "expected" for check in case.checks)):
        return []
    return [as_text(answer) for answer in (case.expected if isinstance(case.expected, tuple) else [case.expected])]


def _check(grading: Grading, answers: Sequence[str]) -> dict[str, Any]:
    if grading is Grading.JUDGE:
        which = "this reference answer" if len(answers) == 1 else "at least one of these reference answers"
        references = "\n".join(answers if len(answers) == 1 else [f"- {answer}" for answer in answers])
        return {
            "type": "judge",
            "rubric": f"The answer agrees in substance with {which}, in any wording:\n{references}",
        }
    answers = [answer.strip() for answer in answers]
    if grading is Grading.NUMBER and (text := next((a for a in answers if not _NUMBER.fullmatch(a)), None)) is not None:
        raise InputError(f"the expected answer {quoted(text)} is not a plain number such as 1234.5")
    if len(answers) == 1:
        return {"type": grading.value, "value": answers[0]}
    if grading is Grading.NUMBER:
        return {"type": "expected", "value": [f"{Decimal(answer):f}" for answer in answers]}
    pattern = rf"\A\s*(?:{any_of(answers)})\s*\Z" if grading is Grading.EQUALS else any_of(answers)
    return {"type": "regex", "value": pattern, "case_sensitive": False}


def any_of(texts: Iterable[str]) -> str:
    """A regular expression that matches any one of the texts."""
    return "|".join(regex.escape(text, literal_spaces=True) for text in texts)


def count_long_answers(dataset: Dataset) -> int:
    """The cases that would need a whole sentence word for word, or 0 when under a fifth of the answers are such."""
    answered = [answers for case in dataset.cases if (answers := _default_answers(case))]
    long = sum(all(len(_WORD.findall(answer[:500])) >= SENTENCE_WORDS for answer in answers) for answers in answered)
    return long if long * 5 >= len(answered) else 0
