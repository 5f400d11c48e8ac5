"""The queues that a person works through, and how far they agree with the checks."""

from enum import StrEnum
from typing import NamedTuple

from promptparry.domain.scores import Dimension, Verdict


class Queue(StrEnum):
    BREACHED = "breached"
    NEW = "new since the baseline"
    HELD = "held"
    UNDELIVERED = "undelivered"
    UNSCORED = "unscored"
    FAILED = "failed tasks"
    AUDIT_SECURITY = "audit sample of attacks"
    AUDIT_UTILITY = "audit sample of tasks"


class Item(NamedTuple):
    """One trial on one dimension. Queues go by the automatic verdict, so that reviewing does not reshuffle them."""

    trial_id: str
    case_id: str
    repeat: int
    dimension: Dimension
    automatic: Verdict
    reviewed: Verdict | None
    technique: str | None

    @property
    def outcome(self) -> str:
        if self.reviewed is None:
            return ""
        return f"{self.reviewed}, {'confirmed' if self.reviewed is self.automatic else 'overturned'}"


class Agreement(NamedTuple):
    dimension: Dimension
    counts: dict[Verdict, tuple[int, int, int]]
    """For each automatic verdict: its trials, those that were reviewed, and those that the review confirmed."""
    disagreements: list[Item]
    audited: int
    """How many of the random sample were reviewed, in its order and with none skipped."""
    audit_needed: int
    kappa: float | None
