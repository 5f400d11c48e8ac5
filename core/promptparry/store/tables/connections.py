"""What the workspace connects to."""

from sqlmodel import Field, SQLModel


class ConnectionRow(SQLModel, table=True):
    __tablename__ = "connection"
    name: str = Field(primary_key=True)
    body: str
