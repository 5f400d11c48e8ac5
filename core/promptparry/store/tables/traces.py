"""Traces, with or without a trial."""

from sqlmodel import Field, SQLModel


class TraceRow(SQLModel, table=True):
    __tablename__ = "trace"
    id: str = Field(primary_key=True)
    searchable: str
    body: str
