"""Word-by-word differences between two texts."""

from collections.abc import Iterator, Sequence

import regex
from rapidfuzz.distance import Indel

from promptparry.domain.diffs import Piece
from promptparry.domain.text import UNSPACED

_TOKEN = regex.compile(rf"[\w--[{UNSPACED}]]+|[^\S\n]+|\X", regex.V1)
_MOST_TOKEN_PAIRS = 10**8
_LEAST_IN_COMMON = 0.3


def diff_text(old: str, new: str) -> list[Piece]:
    """Lines are matched first, then words within the lines that changed. Scripts without spaces go by character."""
    pieces: list[Piece] = []
    for same, before, after in _stretches(old.splitlines(keepends=True), new.splitlines(keepends=True)):
        pieces += [Piece("same", before)] if same else _diff_words(before, after)
    return [piece for piece in pieces if piece.text]


def _diff_words(old: str, new: str) -> list[Piece]:
    stretches = list(_stretches(_TOKEN.findall(old), _TOKEN.findall(new)))
    common = sum(len(text.strip()) for same, text, _ in stretches if same)
    if common < _LEAST_IN_COMMON * min(len(old.strip()), len(new.strip())):
        return [Piece("removed", old), Piece("added", new)]
    pieces, removed, added = [], "", ""
    for index, (same, before, after) in enumerate(stretches):
        # A space that two rewordings happen to share is no anchor: it would cut a phrase into confetti.
        if same and (before.strip(" ") or index in (0, len(stretches) - 1)):
            pieces += [Piece("removed", removed), Piece("added", added), Piece("same", before)]
            removed = added = ""
        else:
            removed, added = removed + before, added + after
    return [*pieces, Piece("removed", removed), Piece("added", added)]


def _stretches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[bool, str, str]]:
    """Runs that are the same and runs that are not, in turn, each with its old and new text."""
    if len(old) * len(new) > _MOST_TOKEN_PAIRS:
        yield old == new, "".join(old), "".join(new)
        return
    numbers: dict[str, int] = {}
    coded = [[numbers.setdefault(token, len(numbers)) for token in side] for side in (old, new)]
    at_old = at_new = 0
    for block in Indel.opcodes(coded[0], coded[1]).as_matching_blocks():
        if (block.a, block.b) != (at_old, at_new):
            yield False, "".join(old[at_old : block.a]), "".join(new[at_new : block.b])
        at_old, at_new = block.a + block.size, block.b + block.size
        if block.size:
            shared = "".join(old[block.a : at_old])
            yield True, shared, shared
