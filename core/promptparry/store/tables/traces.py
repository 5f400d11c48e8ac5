"""Traces, with or without a trial, and the runs of those that came from another program."""

from sqlalchemy import Index
from sqlmodel import Field, SQLModel


class TraceRow(SQLModel, table=True):
    """The long columns come last, so that SQLite reads a list's columns without passing over them."""

    __tablename__ = "trace"
    __table_args__ = (
        Index("ix_trace_newest", "started_at", "id"),
        Index("ix_trace_source", "source", "started_at", "id"),
        Index("ix_trace_project", "project", "started_at"),
        Index("ix_trace_thread", "thread_id", "started_at"),
    )
    id: str = Field(primary_key=True)
    source: str
    name: str
    project: str | None
    thread_id: str | None
    started_at: float
    seconds: float | None
    status: str
    spans: int
    tokens: float | None
    """Not an integer, which in PostgreSQL is too small for some sums."""
    loop: bool
    version: int = 0
    """How many posts and patches have changed its runs."""
    summarised: int = 0
    """The version that the other columns describe."""
    stale: bool = Field(default=False, index=True)
    preview: str
    kinds: str
    names: str
    """With `kinds`, those of its spans: each between line feeds."""
    searchable: str
    body: str
    """Empty where the trace is made of runs."""


class RunRow(SQLModel, table=True):
    __tablename__ = "trace_run"
    id: str = Field(primary_key=True)
    trace_id: str = Field(foreign_key="trace.id", ondelete="CASCADE", index=True)
    body: str
