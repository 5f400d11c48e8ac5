"""Studies, and the trials that they have made."""

from collections.abc import Sequence

from sqlmodel import Session, col, select

from promptparry.domain.studies import Probe, Study
from promptparry.store.database import insert_new
from promptparry.store.tables.experiments import ExperimentRow
from promptparry.store.tables.studies import ProbeRow, StudyRow


def save(session: Session, study: Study) -> None:
    session.merge(StudyRow(experiment_id=study.experiment_id, about=study.question.about, body=study.model_dump_json()))


def get(session: Session, experiment_id: str) -> Study:
    return Study.model_validate_json(session.get_one(StudyRow, experiment_id).body)


def latest(session: Session, parent_id: str, about: str) -> Study | None:
    query = (
        select(StudyRow.body).join(ExperimentRow).where(ExperimentRow.parent_id == parent_id, StudyRow.about == about)
    )
    body = session.exec(query.order_by(col(ExperimentRow.created_at).desc())).first()
    return Study.model_validate_json(body) if body else None


def add_probes(session: Session, experiment_id: str, probes: Sequence[Probe]) -> None:
    insert_new(session, ProbeRow, [{"experiment_id": experiment_id, **probe.model_dump()} for probe in probes])


def probes(session: Session, experiment_id: str) -> list[Probe]:
    rows = session.exec(select(ProbeRow).where(ProbeRow.experiment_id == experiment_id))
    return [Probe.model_validate(row, from_attributes=True) for row in rows]
