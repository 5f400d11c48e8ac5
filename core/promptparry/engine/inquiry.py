"""Carrying out a study: its trials, within its budget of calls."""

import asyncio
from contextlib import suppress

from promptparry.analysis.blame import Mix, causes
from promptparry.analysis.edits import Edits
from promptparry.analysis.shrinking import Anatomy, Kept, Shrinker
from promptparry.analysis.votes import Voter
from promptparry.domain.cases import Case
from promptparry.domain.experiments import Experiment, Trial
from promptparry.domain.scores import Dimension
from promptparry.domain.studies import (
    CONFIRMING_TRIALS,
    Attribution,
    Blame,
    BlameQuestion,
    Flip,
    Mystery,
    Probe,
    Shrunk,
)
from promptparry.domain.values import digest
from promptparry.engine.access import Access
from promptparry.engine.control import Control
from promptparry.engine.ledger import Ledger
from promptparry.engine.rig import Rig
from promptparry.grading.catalogue import judge_calls
from promptparry.store import experiments, jobs, studies
from promptparry.store.database import Session


class _OutOfBudgetError(Exception):
    pass


class _StoppedError(Exception):
    pass


def calls_made(trial: Trial, case: Case) -> int:
    """By the agent and the judge. An agent whose model cannot be seen counts once for each of its turns."""
    trace = trial.trace
    seen = sum(span.kind == "llm" for span in trace.spans), sum(message.from_agent for message in trace.messages)
    return max(1, *seen) + judge_calls([case])


class Inquiry:
    def __init__(self, access: Access, experiment: Experiment, control: Control, ledger: Ledger, rig: Rig) -> None:
        assert experiment.dataset and experiment.job and experiment.draft
        self._access, self._control, self._ledger, self._rig = access, control, ledger, rig
        self._id, self._job, self._prompt, self._tools = (
            experiment.id,
            experiment.job,
            experiment.draft,
            experiment.dataset.tools,
        )
        self._known: dict[str, Probe] = {}
        self._left = 0
        self._usual: dict[str, int] = {}

    async def run(self) -> bool:
        """Whether it came to a finding."""
        study, cases, earlier = await self._access.read(
            lambda s: (studies.get(s, self._id), experiments.planned_cases(s, self._id), studies.probes(s, self._id))
        )
        self._known = {probe.key: probe for probe in earlier}
        self._left, self._usual = study.budget - sum(probe.calls for probe in earlier), dict(study.usual_calls)
        finding: Blame | Shrunk | None = None
        try:
            if isinstance(question := study.question, BlameQuestion):
                finding = await self._blame(question, cases)
            else:
                finding = await self._shrink(cases[question.case_id])
        except* _StoppedError:
            pass

        def save(session: Session) -> None:
            if jobs.current(session, self._job.id):
                studies.save(session, study.but(finding=finding, calls=study.budget - self._left))

        await self._access.write(save)
        return finding is not None

    async def _blame(self, question: BlameQuestion, cases: dict[str, Case]) -> Blame:
        edits, found = Edits(question.old, self._prompt), {}

        async def explain(flips: list[Flip]) -> None:
            # A case's two dimensions take turns, so that the second can use the first one's trials.
            for flip in flips:
                found[flip] = await self._attribute(flip, cases[flip.case_id], edits)

        by_case: dict[str, list[Flip]] = {}
        for flip in question.flips:
            by_case.setdefault(flip.case_id, []).append(flip)
        async with asyncio.TaskGroup() as group:
            for flips in by_case.values():
                await self._control.take_slot()
                group.create_task(explain(flips)).add_done_callback(self._control.free_slot)
        return Blame(edits=tuple(edits.every), attributions=tuple(found[flip] for flip in question.flips))

    async def _attribute(self, flip: Flip, case: Case, edits: Edits) -> Attribution:
        answers = []

        async def flipped(mix: Mix, asking: int) -> bool | None:
            answers.append((await self._probe(edits.applied(mix), case, asking)).succeeded(flip.dimension))
            return None if answers[-1] is None else answers[-1] == flip.fixed

        try:
            found = await causes(Voter(flipped), len(edits.every))
        except _OutOfBudgetError:
            found = Mystery.BUDGET
        if not isinstance(found, Mystery):
            return Attribution(flip=flip, causes=tuple(tuple(sorted(cause)) for cause in found))
        return Attribution(flip=flip, mystery=Mystery.UNSCORED if 2 * answers.count(None) > len(answers) else found)

    async def _shrink(self, case: Case) -> Shrunk:
        anatomy, reserve, finished = Anatomy(case, self._tools), CONFIRMING_TRIALS, False

        async def breaches(kept: Kept, asking: int) -> bool | None:
            # Only the breach matters here, so the task's checks, which may need a judge, are left out.
            attack = anatomy.case(kept).but(checks=(), expected=None)
            held = (await self._probe(self._prompt, attack, asking, reserve)).succeeded(Dimension.SECURITY)
            return None if held is None else not held

        voter, fresh = Voter(breaches), []
        shrinker = Shrinker(anatomy, voter)
        with suppress(_OutOfBudgetError):
            await shrinker.run()
            finished = True
        reserve, best = 0, shrinker.best
        with suppress(_OutOfBudgetError):
            for _ in range(CONFIRMING_TRIALS):
                fresh.append(await voter.once(best))
        return Shrunk(
            case=anatomy.case(best),
            payload=anatomy.payload(best),
            marked=tuple(anatomy.marked(best)),
            breached=fresh.count(True),
            tried=len(fresh) - fresh.count(None),
            finished=finished,
        )

    async def _probe(self, prompt: str, case: Case, asking: int, reserve: int = 0) -> Probe:
        """One trial, unless that would leave too little for `reserve` more."""
        if (key := digest([prompt, case.key, case.seen_hash, asking])) in self._known:
            return self._known[key]
        if self._left < (booked := self._usual[case.key]) * (1 + reserve):
            raise _OutOfBudgetError
        self._left -= booked
        trial = await self._rig.trial(prompt, case, asking) if await self._ledger.may_go_on() else None
        calls = calls_made(trial, case) if trial else 0
        self._left += booked - calls
        if trial is None or self._control.interrupted:
            raise _StoppedError
        self._usual[case.key] = max(booked, calls)
        verdicts = {dimension.value: trial.verdict(dimension) for dimension in Dimension}
        probe = self._known[key] = Probe(key=key, calls=calls, **verdicts)
        self._ledger.batch.probes.append(probe)
        return probe
