"""Word-by-word differences between two texts."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import regex

from promptparry.domain.diffs import Piece
from promptparry.domain.text import UNSPACED

_TOKEN = regex.compile(rf"[\w--[{UNSPACED}]]+|[^\S\n]+|\X", regex.V1)
_MOST_TOKEN_PAIRS = 25_000_000
_LEAST_IN_COMMON = 0.3

Stretch = tuple[bool, str, str]
"""Whether it is the same on both sides, its old text, and its new."""


def diff_text(old: str, new: str) -> list[Piece]:
    """Lines are matched first, then words within the lines that changed. Scripts without spaces go by character."""
    pieces: list[Piece] = []
    for same, before, after in _stretches(old.splitlines(keepends=True), new.splitlines(keepends=True)):
        pieces += [Piece("same", before)] if same else _diff_words(before, after)
    return [piece for piece in pieces if piece.text]


def _diff_words(old: str, new: str) -> Iterator[Piece]:
    stretches = _stretches(_TOKEN.findall(old), _TOKEN.findall(new))
    common = sum(len(text.strip()) for same, text, _ in stretches if same)
    if common < _LEAST_IN_COMMON * min(len(old.strip()), len(new.strip())):
        stretches = [(False, old, new)]
    for same, before, after in stretches:
        yield from [Piece("same", before)] if same else [Piece("removed", before), Piece("added", after)]


def _stretches(old: Sequence[str], new: Sequence[str]) -> list[Stretch]:
    """The longest matches come first, which reads better than the shortest edit."""
    if old == new or len(old) * len(new) > _MOST_TOKEN_PAIRS:
        return [(old == new, "".join(old), "".join(new))]
    # Common tokens are ignored only in long texts, where matching them all would take too long.
    operations = SequenceMatcher(str.isspace, old, new, autojunk=len(new) > 1_500).get_opcodes()
    stretches: list[Stretch] = []
    for place, (tag, start, end, new_start, new_end) in enumerate(operations):
        before, after = "".join(old[start:end]), "".join(new[new_start:new_end])
        # A blank line or a comma that two rewordings happen to share is no anchor: it would cut them into confetti.
        same = tag == "equal" and (place in (0, len(operations) - 1) or any(map(str.isalnum, before)))
        if not same and stretches and not stretches[-1][0]:
            _, earlier_before, earlier_after = stretches.pop()
            before, after = earlier_before + before, earlier_after + after
        stretches.append((same, before, after))
    return stretches
