"""Prompts, their revisions and their drafts."""

import time

from sqlmodel import Session, col, select

from promptparry.domain.prompts import Draft, Revision
from promptparry.store.tables.prompts import PromptRow, RevisionRow


def names(session: Session) -> list[str]:
    """The one that was last worked on comes first."""
    return list(session.exec(select(PromptRow.name).order_by(col(PromptRow.touched_at).desc())))


def history(session: Session, name: str, number: int | None = None, limit: int | None = None) -> list[Revision]:
    """Newest first."""
    query = select(RevisionRow).where(RevisionRow.name == name).order_by(col(RevisionRow.number).desc()).limit(limit)
    if number is not None:
        query = query.where(RevisionRow.number == number)
    return [to_revision(row) for row in session.exec(query)]


def find(session: Session, name: str, number: int | None = None) -> Revision | None:
    return next(iter(history(session, name, number, limit=1)), None)


def save(session: Session, name: str, text: str, note: str = "", parent: int | None = None) -> Revision:
    """Add a revision, unless the latest already has this text. A draft with other text is kept."""
    prompt = session.get(PromptRow, name) or PromptRow(name=name)
    if prompt.draft == text:
        parent = parent or prompt.draft_parent
        prompt.draft = prompt.draft_parent = None
    prompt.touched_at = time.time()
    session.add(prompt)
    latest = find(session, name)
    if latest and latest.text == text:
        return latest
    number = latest.number + 1 if latest else 1
    row = RevisionRow(name=name, number=number, text=text, note=note, parent=parent or number - 1 or None)
    session.add(row)
    session.flush()
    return to_revision(row)


def draft(session: Session, name: str) -> Draft | None:
    prompt = session.get(PromptRow, name)
    return Draft(text=prompt.draft, parent=prompt.draft_parent) if prompt and prompt.draft is not None else None


def set_draft(session: Session, name: str, draft: Draft | None) -> None:
    prompt = session.get(PromptRow, name) or PromptRow(name=name)
    prompt.draft, prompt.draft_parent = (draft.text, draft.parent) if draft else (None, None)
    prompt.touched_at = time.time()
    session.add(prompt)


def to_revision(row: RevisionRow) -> Revision:
    return Revision.model_validate(row, from_attributes=True)
