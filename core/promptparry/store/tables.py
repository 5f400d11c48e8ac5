"""The tables. They validate nothing: domain types do, and nested values are stored as those types' JSON.

Any change here needs a migration in `migrations/versions`.
"""

import time

from sqlalchemy import Index, UniqueConstraint
from sqlmodel import Field, SQLModel


class PromptRow(SQLModel, table=True):
    __tablename__ = "prompt"
    name: str = Field(primary_key=True)
    draft: str | None = None
    draft_parent: int | None = None
    touched_at: float = Field(default_factory=time.time)


class RevisionRow(SQLModel, table=True):
    __tablename__ = "revision"
    __table_args__ = (UniqueConstraint("name", "number"),)
    id: int = Field(default=None, primary_key=True)
    name: str = Field(foreign_key="prompt.name")
    number: int
    text: str
    note: str
    parent: int | None
    created_at: float = Field(default_factory=time.time)


class VersionRow(SQLModel, table=True):
    __tablename__ = "dataset_version"
    __table_args__ = (UniqueConstraint("name", "number"),)
    id: int = Field(default=None, primary_key=True)
    name: str
    number: int
    note: str
    tools: str
    digest: str
    cases: int
    attacks: int
    created_at: float = Field(default_factory=time.time)


class HoldOutRow(SQLModel, table=True):
    __tablename__ = "hold_out"
    dataset: str = Field(primary_key=True)
    share: float


class CaseRow(SQLModel, table=True):
    """A case's content, stored once however many versions hold it."""

    __tablename__ = "case_content"
    digest: str = Field(primary_key=True)
    case_id: str
    cluster: str
    grading_hash: str
    is_task: bool
    is_attack: bool
    technique: str | None
    tags: str
    """Each tag between line feeds, so that a search matches whole tags."""
    preview: str
    body: str


class MemberRow(SQLModel, table=True):
    __tablename__ = "version_case"
    __table_args__ = (UniqueConstraint("version_id", "case_id"),)
    version_id: int = Field(primary_key=True, foreign_key="dataset_version.id")
    position: int = Field(primary_key=True)
    case_id: str
    input_hash: str
    digest: str = Field(foreign_key="case_content.digest")


class ExperimentRow(SQLModel, table=True):
    __tablename__ = "experiment"
    id: str = Field(primary_key=True)
    name: str = Field(unique=True)
    revision_id: int | None = Field(foreign_key="revision.id")
    version_id: int | None = Field(foreign_key="dataset_version.id")
    setup: str | None
    parent_id: str | None = Field(default=None, foreign_key="experiment.id", ondelete="CASCADE", index=True)
    """Set for trials made on the side of another experiment, which no list shows."""
    draft: str | None = None
    planned: int
    grading_id: int | None = None
    job_id: str | None = None
    """The one job that may write to this experiment."""
    created_at: float = Field(default_factory=time.time)


class PlanRow(SQLModel, table=True):
    """A case that an experiment runs, with the checks that it is graded by now."""

    __tablename__ = "experiment_case"
    __table_args__ = (UniqueConstraint("experiment_id", "case_id"),)
    experiment_id: str = Field(primary_key=True, foreign_key="experiment.id", ondelete="CASCADE")
    position: int = Field(primary_key=True)
    case_id: str
    input_hash: str | None
    digest: str | None = Field(foreign_key="case_content.digest")
    preview: str | None = None
    """Stands in for the case's own, where trials were imported without their cases."""


class JobRow(SQLModel, table=True):
    __tablename__ = "job"
    id: str = Field(primary_key=True)
    experiment_id: str = Field(foreign_key="experiment.id", ondelete="CASCADE", index=True)
    kind: str
    owner: str
    state: str
    message: str = ""
    shards: int
    total: int
    done: int = 0
    working_since: float | None = None
    done_before: int = 0
    """How many were done at `working_since`, which a restart resets."""


class FinishedShardRow(SQLModel, table=True):
    __tablename__ = "finished_shard"
    job_id: str = Field(primary_key=True, foreign_key="job.id", ondelete="CASCADE")
    number: int = Field(primary_key=True)


class GradingRow(SQLModel, table=True):
    __tablename__ = "grading"
    id: int = Field(default=None, primary_key=True)
    experiment_id: str = Field(foreign_key="experiment.id", ondelete="CASCADE", index=True)
    version_id: int | None = Field(foreign_key="dataset_version.id")
    created_at: float = Field(default_factory=time.time)


class TraceRow(SQLModel, table=True):
    __tablename__ = "trace"
    id: str = Field(primary_key=True)
    searchable: str
    messages: str
    spans: str


class TrialRow(SQLModel, table=True):
    """A trial's figures. Its text is in the trace, so that lists and rates never read it."""

    __tablename__ = "trial"
    __table_args__ = (Index("ix_trial_slot", "experiment_id", "case_id", "repeat", unique=True),)
    id: str = Field(primary_key=True, foreign_key="trace.id", ondelete="CASCADE")
    experiment_id: str = Field(foreign_key="experiment.id")
    case_id: str
    repeat: int
    cluster: str
    job_id: str | None
    """The job that last ran or graded it."""
    grading_id: int
    case_digest: str | None
    status: str
    error: str | None
    utility: str | None
    security: str | None
    """With `utility`, the verdict as `resolve` gives it from the latest score and review."""
    numbers: str
    latency: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    cut_off: bool
    actions: str | None


class ScoreRow(SQLModel, table=True):
    """Append-only: a regrading adds rows."""

    __tablename__ = "score"
    trial_id: str = Field(primary_key=True, foreign_key="trial.id", ondelete="CASCADE")
    grading_id: int = Field(primary_key=True)
    dimension: str = Field(primary_key=True)
    verdict: str
    body: str


class ReviewRow(SQLModel, table=True):
    """Append-only: a row without a verdict withdraws the review before it."""

    __tablename__ = "review"
    id: int = Field(default=None, primary_key=True)
    trial_id: str = Field(foreign_key="trial.id", ondelete="CASCADE", index=True)
    dimension: str
    verdict: str | None
    note: str
    created_at: float = Field(default_factory=time.time)


class ConnectionRow(SQLModel, table=True):
    __tablename__ = "connection"
    name: str = Field(primary_key=True)
    base_url: str
    model: str
    tools: bool
