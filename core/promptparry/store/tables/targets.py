"""Users' agents, saved by name."""

from sqlmodel import Field, SQLModel


class TargetRow(SQLModel, table=True):
    __tablename__ = "target"
    name: str = Field(primary_key=True)
    spec: str
