"""A text diff in one column, with the lines that did not change folded away."""

from collections.abc import Sequence

from promptparry.domain.diffs import Piece
from promptparry.domain.text import counted
from promptparry.formats.html.text import clip, escape, fold

TAGS = {"removed": "del", "added": "ins"}
_CONTEXT_LINES = 1
_FEWEST_FOLDED = 2


def text_diff(pieces: Sequence[Piece]) -> str:
    parts = [
        unchanged(piece.text, first=index == 0, last=index == len(pieces) - 1)
        if piece.kind == "same"
        else changed(piece)
        for index, piece in enumerate(pieces)
    ]
    return f'<div class="pp-text pp-text-diff">{"".join(parts)}</div>'


def changed(piece: Piece) -> str:
    # A change of line breaks alone would otherwise show as nothing.
    text = piece.text if piece.text.strip() else piece.text.replace("\n", "↵\n")
    return f"<{TAGS[piece.kind]}>{clip(text)}</{TAGS[piece.kind]}>"


def unchanged(text: str, *, first: bool, last: bool) -> str:
    lines = text.splitlines(keepends=True)
    start = 0 if first else 1 + _CONTEXT_LINES
    end = len(lines) if last else len(lines) - _CONTEXT_LINES - (not text.endswith("\n"))
    if end - start < _FEWEST_FOLDED:
        return escape(text)
    hidden = fold(counted(end - start, "unchanged line"), escape("".join(lines[start:end])), "pp-more")
    return escape("".join(lines[:start])) + hidden + escape("".join(lines[end:]))
