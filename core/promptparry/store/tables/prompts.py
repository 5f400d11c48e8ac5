"""Prompts and their revisions."""

import time

from sqlalchemy import UniqueConstraint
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
