"""Named model connections. Their keys are never here."""

from sqlmodel import Session, col, delete, select

from promptparry.domain.models import Connection
from promptparry.store.tables.connections import ConnectionRow


def every(session: Session) -> list[Connection]:
    return [Connection(**row.model_dump()) for row in session.exec(select(ConnectionRow).order_by(ConnectionRow.name))]


def save(session: Session, connection: Connection) -> None:
    session.merge(ConnectionRow(**connection.model_dump()))


def remove(session: Session, name: str) -> None:
    session.exec(delete(ConnectionRow).where(col(ConnectionRow.name) == name))
