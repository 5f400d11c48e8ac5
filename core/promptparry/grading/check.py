"""The base of the built-in checks."""

import asyncio
from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, TypeVar

from pydantic import AfterValidator

from promptparry.domain.protocols import Subject
from promptparry.domain.scores import Dimension, Evidence, Finding
from promptparry.domain.values import Frozen, Text

REGEX_SECONDS = 1.0

Place = tuple[int, int]
T = TypeVar("T")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty, so the check would mean nothing")
    return text


Needle = Annotated[Text, AfterValidator(_not_blank)]


class BuiltinCheck(Frozen):
    """Its fields are the settings that a dataset gives beside `type`."""

    @abstractmethod
    async def assess(self, subject: Subject) -> Finding: ...


def search(subject: Subject, find: Callable[[str], Place | None], found: str, absent: str) -> Finding:
    """Hold at the first text in which `find` finds a place. `found` and `absent` continue "The answer …"."""
    speaker = "The answer" if subject.dimension is Dimension.UTILITY else "The agent's text"
    for index, text in subject.texts():
        if place := find(text):
            evidence = Evidence(message=index, start=place[0], end=place[1])
            return Finding(holds=True, reason=f"{speaker} {found}.", evidence=evidence)
    return Finding(holds=False, reason=f"{speaker} {absent}.")


def negated(finding: Finding, subject: Subject) -> Finding:
    if finding.holds is None:
        return finding
    if not finding.holds and not subject.finished:
        return Finding(holds=None, reason="The trial ended early, so it cannot show that something never happened.")
    return finding.but(holds=not finding.holds)


async def within_time(assess: Callable[[], Finding]) -> Finding:
    """Run a user's regular expression off the event loop, where its time limit holds up no other trial."""
    try:
        return await asyncio.to_thread(assess)
    except TimeoutError:
        return Finding(holds=None, reason=f"A regular expression ran for over {REGEX_SECONDS:g} s and was cut off.")
