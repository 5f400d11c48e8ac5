"""Differences between two texts."""

from typing import Literal, NamedTuple


class Piece(NamedTuple):
    """A stretch of a text diff. The `same` and `removed` pieces make up the old text; `same` and `added`, the new."""

    kind: Literal["same", "removed", "added"]
    text: str
