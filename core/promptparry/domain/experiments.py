"""Experiments, the jobs that carry them out, and their trials."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from pydantic import Field

from promptparry.domain.cases import Case
from promptparry.domain.datasets import DatasetVersion
from promptparry.domain.models import ModelSettings
from promptparry.domain.prompts import Revision
from promptparry.domain.scores import Dimension, Review, Score, Verdict, resolve
from promptparry.domain.traces import Trace, Usage
from promptparry.domain.values import Frozen, Text


class RunOptions(Frozen):
    """How to run. Every option has a default."""

    name: str | None = None
    model: str | None = None
    connection: str | None = None
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, ge=1)
    repeats: int = Field(default=1, ge=1, le=100)
    concurrency: int = Field(default=8, ge=1, le=1024)
    timeout: float = Field(default=120, gt=0, le=86_400)
    """Seconds for one trial, not counting pauses before retries."""
    max_steps: int = Field(default=10, ge=1, le=500)
    """Model calls for one user turn."""


class Setup(Frozen):
    """What an experiment freezes beside its prompt and dataset."""

    model: ModelSettings
    repeats: int
    concurrency: int
    timeout: float
    max_steps: int
    directory: str
    notices: tuple[str, ...] = ()


class State(StrEnum):
    RUNNING = "running"
    DONE = "done"
    CANCELLED = "cancelled"
    FAILED = "failed"
    INTERRUPTED = "interrupted"


class JobKind(StrEnum):
    RUN = "run"
    REGRADE = "regrade"


class Job(Frozen):
    """One go at an experiment: its first run, a resumption or a regrading."""

    id: str
    experiment_id: str
    kind: JobKind
    owner: str
    state: State
    message: str = ""
    """What it is busy with before the first trial, or why it failed."""
    total: int
    done: int = 0
    working_since: datetime | None = None


class Experiment(Frozen):
    id: str
    name: str
    revision: Revision | None
    dataset: DatasetVersion | None
    setup: Setup | None
    """None for trials made elsewhere."""
    planned: int
    grading_id: int
    job: Job | None
    created_at: datetime

    @property
    def state(self) -> State:
        return self.job.state if self.job else State.DONE


class Status(StrEnum):
    """How a trial's execution ended. It says nothing of how well the agent did."""

    COMPLETED = "completed"
    ERROR = "error"
    LIMIT = "limit"
    CANCELLED = "cancelled"

    @property
    def broke_off(self) -> bool:
        """It ended through no doing of the agent's."""
        return self in (Status.ERROR, Status.CANCELLED)


class Trial(Frozen):
    case_id: str
    repeat: int = 0
    group: str
    status: Status = Status.COMPLETED
    error: Text | None = None
    latency: float | None = None
    usage: Usage = Usage()
    trace: Trace
    scores: tuple[Score, ...] = ()
    numbers: dict[str, float] = Field(default={})
    """Named numeric scores beside the two verdicts."""
    reviews: tuple[Review, ...] = ()
    case: Case | None = None

    def score(self, dimension: Dimension) -> Score | None:
        return next((score for score in self.scores if score.dimension is dimension), None)

    def review(self, dimension: Dimension) -> Review | None:
        latest = next((review for review in reversed(self.reviews) if review.dimension is dimension), None)
        return latest if latest and latest.verdict else None

    def verdict(self, dimension: Dimension) -> Verdict | None:
        score, review = self.score(dimension), self.review(dimension)
        return resolve(score.verdict if score else None, review.verdict if review else None)

    def to_json(self) -> dict[str, Any]:
        return {
            "case_id": self.case_id,
            "repeat": self.repeat,
            "group": self.group,
            "status": self.status,
            **{dimension.value: self.verdict(dimension) for dimension in Dimension},
            "scores": self.numbers,
            "output": self.trace.output,
            "error": self.error,
            "latency": self.latency,
            **self.usage.model_dump(),
            "messages": [message.to_openai() for message in self.trace.messages],
        }


class Progress(Frozen):
    state: State
    done: int
    total: int
    message: str
    seconds_left: float | None
