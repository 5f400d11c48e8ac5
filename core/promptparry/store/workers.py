"""Who is at work, and whose turn it is to call a model. Hosts that share a database need clocks that agree."""

import time

from sqlmodel import Session, col, delete, select, update

from promptparry.store.tables.workers import PaceRow, PresenceRow

SILENT_SECONDS = 15
"""A process that has been silent for this long counts as dead."""


def enrol(session: Session, id_: str, queue: str) -> None:
    session.merge(PresenceRow(id=id_, queue=queue, seen_at=time.time()))


def beat(session: Session, id_: str) -> bool:
    """False if the process has been given up for dead."""
    return session.exec(update(PresenceRow).where(col(PresenceRow.id) == id_).values(seen_at=time.time())).rowcount > 0


def is_enrolled(session: Session, id_: str) -> bool:
    return session.get(PresenceRow, id_) is not None


def leave(session: Session, id_: str) -> None:
    session.exec(delete(PresenceRow).where(col(PresenceRow.id) == id_))


def alive(session: Session, queue: str) -> set[str]:
    heard = PresenceRow.seen_at >= time.time() - SILENT_SECONDS
    return set(session.exec(select(PresenceRow.id).where(PresenceRow.queue == queue, heard)))


def evict_silent(session: Session) -> set[str]:
    """Returns those that remain."""
    session.exec(delete(PresenceRow).where(col(PresenceRow.seen_at) < time.time() - SILENT_SECONDS))
    return set(session.exec(select(PresenceRow.id)))


def take_turn(session: Session, model: str, interval: float) -> float:
    """Book the next free moment to call the model, and return it."""
    row = session.get(PaceRow, model) or PaceRow(model=model, free_at=0)
    moment = max(time.time(), row.free_at)
    row.free_at = moment + interval
    session.add(row)
    return moment
