"""Which edits make one case come out as it did under the new prompt. docs/explaining.md gives the method."""

import math
from collections.abc import Sequence

from promptparry.analysis.votes import Voter
from promptparry.domain.studies import Mystery

Mix = frozenset[int]
"""The edits that are made to the old prompt."""

_MOST_TOGETHER = 4
_MOST_CAUSES = 3
# The leads that a vote needs. Confirming asks more than searching, whose mistakes it catches.
_SEARCHING, _REPRODUCING, _CONFIRMING = (2, 3), 3, 4


async def causes(voter: Voter[Mix], edits: int) -> list[Mix] | Mystery:
    """Sets of edits, each enough for the flip and with none to spare. The voter says whether a mix flips the case."""
    remaining = list(range(edits))
    if (
        not edits
        or await voter.vote(Mix(), _REPRODUCING) is not False
        or not await voter.vote(Mix(remaining), _REPRODUCING)
    ):
        return Mystery.NOISE
    found: list[Mix] = []
    while len(found) < _MOST_CAUSES and (cause := await _confirmed_cause(voter, remaining)):
        found.append(cause)
        remaining = [edit for edit in remaining if edit not in cause]
        # Another edit may do the same by itself, and then undoing this one would not help.
        if not (remaining and await voter.vote(Mix(remaining), _SEARCHING[0])):
            break
    return found or Mystery.NO_CAUSE


def most_trials(edits: int) -> int:
    """Enough for one flip, as a rule: a noisy search for two edits together, and its confirmation."""
    return 6 * math.ceil(math.log2(edits)) + 32 if edits else 0


async def _confirmed_cause(voter: Voter[Mix], candidates: Sequence[int]) -> Mix | None:
    for lead in _SEARCHING:
        if (cause := await _search(voter, candidates, lead)) and await _confirm(voter, cause):
            return cause
    return None


async def _search(voter: Voter[Mix], candidates: Sequence[int], lead: int) -> Mix | None:
    """Bisect for the shortest run of edits that flips it. Its last edit is needed; look again among those before."""
    needed = Mix()
    while len(needed) < _MOST_TOGETHER:
        low, high = 1, len(candidates)
        while low < high:
            middle = (low + high) // 2
            if await voter.vote(needed.union(candidates[:middle]), lead):
                high = middle
            else:
                low = middle + 1
        needed, candidates = needed | {candidates[low - 1]}, candidates[: low - 1]
        if not candidates or await voter.vote(needed, lead):
            return needed
    return None


async def _confirm(voter: Voter[Mix], cause: Mix) -> bool:
    if not await voter.vote(cause, _CONFIRMING):
        return False
    for edit in sorted(cause):
        if await voter.vote(cause - {edit}, _CONFIRMING) is not False:
            return False
    return True
