"""Lists of trials, read without their transcripts."""

import json
from collections import defaultdict
from collections.abc import Iterable
from itertools import compress, product
from typing import Any

from sqlalchemy import ColumnElement, Select, select
from sqlmodel import Session, col, func, or_

from promptparry.domain.experiments import Status
from promptparry.domain.results import CaseFacts, ListedTrial, Outcome, TrialFilter
from promptparry.domain.scores import Dimension, Verdict
from promptparry.store.datasets import pack_tags, unpack_tags
from promptparry.store.tables.datasets import CaseRow
from promptparry.store.tables.experiments import PlanRow
from promptparry.store.tables.traces import TraceRow
from promptparry.store.tables.trials import TrialRow
from promptparry.store.trials import IN_PLAN

_STATUS = {status.value: status for status in Status}
_VERDICT: dict[str | None, Verdict | None] = {None: None} | {verdict.value: verdict for verdict in Verdict}
_DIMENSIONS = {flags: tuple(compress(Dimension, flags)) for flags in product((False, True), repeat=2)}
_PREVIEW = func.coalesce(CaseRow.preview, PlanRow.preview, "")


def _columns(*names: str) -> Select[*tuple[Any, ...]]:
    return select(*(getattr(TrialRow, name) for name in names))


def outcomes(session: Session, experiment_id: str, *conditions: ColumnElement[bool]) -> list[Outcome]:
    query = _columns("case_id", "repeat", "cluster", *Outcome._fields[3:])
    rows = session.connection().execute(query.where(col(TrialRow.experiment_id) == experiment_id, *conditions))
    return [
        Outcome(case_id, repeat, group, _STATUS[status], _VERDICT[utility], _VERDICT[security], *figures)
        for case_id, repeat, group, status, utility, security, *figures in rows
    ]


def facts(session: Session, experiment_id: str) -> dict[str, CaseFacts]:
    """By case id, in the order of the plan."""
    columns = (PlanRow.case_id, PlanRow.input_hash, CaseRow.grading_hash, CaseRow.tags, CaseRow.technique)
    query = (
        select(*map(col, columns), _PREVIEW, *map(col, (CaseRow.cluster, CaseRow.is_task, CaseRow.is_attack)))
        .select_from(PlanRow)
        .outerjoin(CaseRow)
    )
    rows: Iterable[Any] = session.connection().execute(
        query.where(col(PlanRow.experiment_id) == experiment_id).order_by(col(PlanRow.position))
    )
    return {
        case_id: CaseFacts(
            seen, graded, unpack_tags(tags), technique, preview, group or case_id, _DIMENSIONS[bool(task), bool(attack)]
        )
        for case_id, seen, graded, tags, technique, preview, group, task, attack in rows
    }


def numbers(session: Session, experiment_id: str) -> dict[str, list[float]]:
    """The values of each numeric score."""
    query = _columns("numbers").where(col(TrialRow.experiment_id) == experiment_id, col(TrialRow.numbers) != "{}")
    values = defaultdict(list)
    for scores in session.connection().scalars(query):
        for name, value in json.loads(scores).items():
            values[name].append(value)
    return values


def _matching(experiment_id: str, wanted: TrialFilter) -> Select[*tuple[Any, ...]]:
    query = (
        _columns("case_id", "repeat", "status", "utility", "security")
        .add_columns(_PREVIEW)
        .select_from(TrialRow)
        .join(PlanRow, IN_PLAN)
        .outerjoin(CaseRow, col(CaseRow.digest) == TrialRow.case_digest)
        .where(col(PlanRow.experiment_id) == experiment_id)
    )
    if wanted.outcome:
        columns = (TrialRow.status, TrialRow.utility, TrialRow.security)
        query = query.where(or_(*(col(column) == wanted.outcome for column in columns)))
    if wanted.tag:
        query = query.where(func.replace(CaseRow.tags, pack_tags([wanted.tag]), "") != CaseRow.tags)
    if text := wanted.text.strip().casefold():
        query = query.join(TraceRow, col(TraceRow.id) == TrialRow.id)
        query = query.where(col(TraceRow.searchable).contains(text, autoescape=True))
    return query


def count(session: Session, experiment_id: str, wanted: TrialFilter) -> int:
    return (
        session.connection().scalar(select(func.count()).select_from(_matching(experiment_id, wanted).subquery())) or 0
    )


def page(session: Session, experiment_id: str, wanted: TrialFilter, offset: int, limit: int) -> list[ListedTrial]:
    query = _matching(experiment_id, wanted).order_by(col(PlanRow.position), col(TrialRow.repeat))
    return [
        ListedTrial(case_id, repeat, _STATUS[status], _VERDICT[utility], _VERDICT[security], preview)
        for case_id, repeat, status, utility, security, preview in session.connection().execute(
            query.offset(offset).limit(limit)
        )
    ]


def index_of(session: Session, experiment_id: str, wanted: TrialFilter, case_id: str, repeat: int | None) -> int | None:
    """Where a trial, or a case's first trial, stands in the filtered list."""
    place = func.row_number().over(order_by=(col(PlanRow.position), col(TrialRow.repeat))).label("place")
    listed = _matching(experiment_id, wanted).add_columns(place).subquery()
    query = select(func.min(listed.c.place) - 1).where(listed.c.case_id == case_id)
    index: int | None = session.connection().scalar(query if repeat is None else query.where(listed.c.repeat == repeat))
    return index
