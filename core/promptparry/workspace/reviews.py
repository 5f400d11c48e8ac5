"""Reviewing trials: the queues, a person's verdicts, and what they say of the checks."""

from collections import defaultdict
from collections.abc import Sequence

from promptparry.analysis.agreement import agreement, audit_sample
from promptparry.analysis.rates import rate_of
from promptparry.domain.errors import InputError, NotFoundError
from promptparry.domain.experiments import Experiment, Trial
from promptparry.domain.results import Outcome, Rate
from promptparry.domain.reviews import Agreement, Item, Queue
from promptparry.domain.scores import Dimension, Verdict
from promptparry.store import reviews
from promptparry.store.database import Database, Session
from promptparry.workspace.comparisons import Comparisons
from promptparry.workspace.experiments import Experiments

NO_TECHNIQUE = "no technique"
_BY_VERDICT = {
    Queue.BREACHED: Verdict.BREACHED,
    Queue.HELD: Verdict.HELD,
    Queue.UNDELIVERED: Verdict.UNDELIVERED,
    Queue.UNSCORED: Verdict.UNSCORED,
    Queue.FAILED: Verdict.FAIL,
}


class Reviews:
    def __init__(self, database: Database, experiments: Experiments, comparisons: Comparisons) -> None:
        self._database, self._experiments, self._comparisons = database, experiments, comparisons

    def queues(self, experiment: Experiment, baseline: Experiment | None = None) -> dict[Queue, list[Item]]:
        """Each is grouped by technique, but for the audit samples, whose order is random."""
        items = self._items(experiment)
        grouped = sorted(items, key=lambda item: (item.dimension is Dimension.UTILITY, item.technique or ""))
        queues = {
            queue: [item for item in grouped if item.automatic is verdict] for queue, verdict in _BY_VERDICT.items()
        }
        queues[Queue.NEW] = []
        if baseline:
            results = self._comparisons.compare(baseline, experiment).results
            clean = {
                (d, case_id) for d, result in results.items() for case_id, pair in result.pairs.items() if all(pair.a)
            }
            queues[Queue.NEW] = [
                i for i in grouped if i.automatic is i.dimension.bad and (i.dimension, i.case_id) in clean
            ]
        queues[Queue.AUDIT_SECURITY] = audit_sample(items, Dimension.SECURITY)
        queues[Queue.AUDIT_UTILITY] = audit_sample(items, Dimension.UTILITY)
        return {queue: queues[queue] for queue in Queue}

    def record(self, trial_id: str, dimension: Dimension, verdict: Verdict, note: str = "") -> None:
        """It outranks the checks in every rate, comparison and export, and survives regrading."""
        with self._database.write() as session:
            if _trial(session, trial_id).score(dimension) is None or verdict not in dimension.verdicts:
                raise InputError(f"This trial cannot have the {dimension} verdict '{verdict}'.")
            reviews.add(session, trial_id, dimension, verdict, note.strip())

    def undo(self, trial_id: str, dimension: Dimension) -> None:
        """Withdraw the latest review, so that the one before it, or else the checks' verdict, counts again."""
        with self._database.write() as session:
            if _trial(session, trial_id).review(dimension):
                reviews.add(session, trial_id, dimension, None, "")

    def agreements(self, experiment: Experiment) -> list[Agreement]:
        items = self._items(experiment)
        return [found for dimension in reversed(Dimension) if (found := agreement(items, dimension)).counts]

    def by_technique(self, experiments: Sequence[Experiment]) -> list[dict[str, Rate]]:
        """For each experiment, the security rate of each attack technique."""
        columns = []
        for run in map(self._experiments.run, experiments):
            outcomes: dict[str, list[Outcome]] = defaultdict(list)
            for outcome in run.outcomes:
                if outcome.security:
                    outcomes[run.facts[outcome.case_id].technique or NO_TECHNIQUE].append(outcome)
            columns.append({technique: rate_of(found, Dimension.SECURITY) for technique, found in outcomes.items()})
        return columns

    def _items(self, experiment: Experiment) -> list[Item]:
        with self._database.read() as session:
            return reviews.items(session, experiment.id)


def _trial(session: Session, trial_id: str) -> Trial:
    if trial := reviews.find_trial(session, trial_id):
        return trial
    raise NotFoundError("That trial is gone: it was run again, or its experiment was deleted.")
