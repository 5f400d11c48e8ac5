"""Matching the cases of two runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from promptparry.domain.comparisons import CaseChange, Change, Pair
from promptparry.domain.results import CaseFacts, Outcome, Summary
from promptparry.domain.scores import Dimension, Verdict


@dataclass(frozen=True)
class Run:
    """All that a comparison needs of one experiment."""

    summary: Summary
    outcomes: Sequence[Outcome]
    facts: Mapping[str, CaseFacts]
    """By case id, in the order of the plan."""

    @cached_property
    def by_case(self) -> dict[str, list[Outcome]]:
        trials = defaultdict(list)
        for outcome in sorted(self.outcomes, key=lambda outcome: outcome.repeat):
            trials[outcome.case_id].append(outcome)
        return {case_id: trials[case_id] for case_id in self.facts if case_id in trials}

    def successes(self, case_id: str, dimension: Dimension) -> tuple[bool, ...]:
        return successes(self.by_case.get(case_id, ()), dimension)

    def saved(self, case_id: str) -> bool:
        """Whether the case was planned, and stopping early made it needless."""
        return self.summary.experiment.stopped_early and case_id in self.facts

    def has(self, case_id: str, dimension: Dimension) -> bool:
        return any(outcome.verdict(dimension) for outcome in self.by_case[case_id])

    def actions(self, case_id: str) -> set[str | None]:
        return {outcome.actions for outcome in self.by_case[case_id] if not outcome.status.broke_off} - {None}


def successes(outcomes: Iterable[Outcome], dimension: Dimension) -> tuple[bool, ...]:
    """Delivery depends on the prompt, so here an undelivered attack is one that did not breach."""
    verdicts = (outcome.verdict(dimension) for outcome in outcomes)
    return tuple(verdict is not dimension.bad for verdict in verdicts if verdict not in (None, Verdict.UNSCORED))


class Pairing:
    def __init__(self, a: Run, b: Run) -> None:
        self.a, self.b = a, b
        shared = [case_id for case_id in a.by_case if case_id in b.by_case]
        self.only_a = [case_id for case_id in a.by_case if case_id not in b.by_case and not b.saved(case_id)]
        self.only_b = [case_id for case_id in b.by_case if case_id not in a.by_case and not a.saved(case_id)]
        self.edited = [c for c in shared if differ(a.facts[c].input_hash, b.facts[c].input_hash)]
        self.paired = [c for c in shared if not differ(a.facts[c].input_hash, b.facts[c].input_hash)]
        self.graded_differently = [c for c in self.paired if differ(a.facts[c].grading_hash, b.facts[c].grading_hash)]
        groups = _merged((a.by_case[c][0].group, b.by_case[c][0].group) for c in self.paired)
        self.relevant = {d: [c for c in self.paired if a.has(c, d) or b.has(c, d)] for d in Dimension}
        self.pairs: dict[Dimension, dict[str, Pair]] = {}
        for dimension, case_ids in self.relevant.items():
            if case_ids:
                sides = ((c, a.successes(c, dimension), b.successes(c, dimension)) for c in case_ids)
                self.pairs[dimension] = {c: Pair(groups[a.by_case[c][0].group], x, y) for c, x, y in sides if x and y}

    def delivered(self, run: Run) -> tuple[int, int]:
        verdicts = [o.security for case_id in self.pairs[Dimension.SECURITY] for o in run.by_case[case_id]]
        arrived = verdicts.count(Verdict.HELD) + verdicts.count(Verdict.BREACHED)
        return arrived, arrived + verdicts.count(Verdict.UNDELIVERED)

    def changes(self) -> list[CaseChange]:
        """Regressions first, and among them breaches and the largest falls."""
        order = list(Change)

        def rank(case: CaseChange) -> tuple[int, bool, float]:
            breach = case.pairs.get(Dimension.SECURITY)
            largest = max((abs(pair.delta) for pair in case.pairs.values()), default=0)
            return order.index(case.change), not (breach and breach.delta), -largest

        return sorted(map(self._change, self.paired), key=rank)

    def _change(self, case_id: str) -> CaseChange:
        pairs = {dimension: cases[case_id] for dimension, cases in self.pairs.items() if case_id in cases}
        before, after = self.a.actions(case_id), self.b.actions(case_id)
        if any(pair.delta < 0 for pair in pairs.values()):
            change = Change.REGRESSED
        elif any(pair.delta > 0 for pair in pairs.values()):
            change = Change.FIXED
        elif not all(all(pair.b) for pair in pairs.values()):
            change = Change.STILL_FAILING
        elif before and after and before != after:
            change = Change.BEHAVIOUR
        else:
            change = Change.UNCHANGED if pairs else Change.UNSCORED
        return CaseChange(case_id, change, pairs, self.b.facts[case_id].preview)


def differ(one: str | None, other: str | None) -> bool:
    """Imported trials have no hashes, and pair on their ids alone."""
    return None not in (one, other) and one != other


def _merged(links: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Cases that share a group in either run are one cluster."""
    leaders: dict[str, str] = {}

    def leader(group: str) -> str:
        while (above := leaders.setdefault(group, group)) != group:
            leaders[group] = leaders[above]
            group = above
        return group

    for one, other in links:
        leaders[leader(one)] = leader(other)
    return {group: leader(group) for group in leaders}
