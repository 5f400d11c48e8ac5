"""What the processes of a team know of each other."""

from sqlmodel import Field, SQLModel


class PresenceRow(SQLModel, table=True):
    """A process that answers for a queue, for as long as it keeps saying so."""

    __tablename__ = "presence"
    id: str = Field(primary_key=True)
    queue: str
    seen_at: float


class PaceRow(SQLModel, table=True):
    """When a model under a requests-a-minute limit may next be called."""

    __tablename__ = "pace"
    model: str = Field(primary_key=True)
    free_at: float
