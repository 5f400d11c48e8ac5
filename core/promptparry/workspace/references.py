"""What a user's word for a prompt or dataset refers to."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from promptparry.domain.errors import NotFoundError


def as_file(reference: str | Path) -> Path | None:
    """The file that is meant, if one is: any `Path`, or text that names an existing file."""
    if isinstance(reference, Path):
        return reference
    try:
        return Path(reference) if Path(reference).exists() and not Path(reference).is_dir() else None
    except OSError:
        return None


def not_found(noun: str, name: str, known: Iterable[str]) -> NotFoundError:
    close = difflib.get_close_matches(name, list(known), n=1)
    return NotFoundError(f"There is no {noun} named '{name}'." + (f" Did you mean '{close[0]}'?" if close else ""))
