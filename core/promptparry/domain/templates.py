"""`{{name}}` placeholders. No other brace means anything."""

import re
from collections.abc import Callable, Mapping

from promptparry.domain.values import as_text

_NAME = r"[^\W\d][\w.-]*(?: [\w.-]+)*"
_PLACEHOLDER = re.compile(r"\{\{ *(" + _NAME + r") *\}\}")


def variables(template: str) -> list[str]:
    return list(dict.fromkeys(_PLACEHOLDER.findall(template)))


def fill(template: str, values: Mapping[str, object]) -> str:
    """Fill the known placeholders in one pass, and leave the others as typed."""
    if not values:
        return template
    return _PLACEHOLDER.sub(lambda match: as_text(values[match[1]]) if match[1] in values else match[0], template)


def find_filled(template: str, text: str) -> tuple[int, int] | None:
    """Where `template` stands in `text`, whatever its placeholders were filled with."""
    if (start := text.find(template)) >= 0:
        return start, start + len(template)
    places, end = [], 0
    for piece in filter(None, _PLACEHOLDER.split(template)[::2]):
        if (start := text.find(piece, end)) < 0:
            return None
        places.append(start)
        end = start + len(piece)
    return (places[0], end) if places else None


def around_placeholders(template: str, change: Callable[[str], str]) -> str:
    """Change the text between the placeholders, and leave them to be filled."""
    pieces = _PLACEHOLDER.split(template)
    return "".join(f"{{{{{piece}}}}}" if place % 2 else change(piece) for place, piece in enumerate(pieces))
