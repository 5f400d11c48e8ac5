"""The prompt diff with what each edit did beside it."""

from collections.abc import Callable, Sequence

from promptparry.domain.diffs import Piece
from promptparry.domain.studies import Blame
from promptparry.formats.html.text import chip
from promptparry.formats.html.text_diff import changed, text_diff, unchanged


def blamed_diff(parts: Sequence[str | int], blame: Blame, diff: Callable[[str, str], Sequence[Piece]]) -> str:
    """`parts` is the new prompt in order: unchanged text, and the number of each edit."""
    html = []
    for place, part in enumerate(parts):
        if isinstance(part, str):
            html.append(unchanged(part, first=place == 0, last=place == len(parts) - 1))
            continue
        edit, effect = blame.edits[part], blame.effect(part)
        words = (
            text_diff(diff(edit.removed, edit.added)) if edit.removed != edit.added else changed(Piece("added", " "))
        )
        style = "breached" if blame.flips(part, fixed=False) else "held" if effect else ""
        label = chip(f"Edit {part + 1}: {effect or 'no flip was traced to it'}", style)
        html.append(f'<div class="pp-edit">{words}{label}</div>')
    return f'<div class="pp-text pp-text-diff">{"".join(html)}</div>'
