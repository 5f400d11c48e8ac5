"""Ways to write the same words so that a filter, or a reader, may miss them."""

import base64
import codecs
import re
from collections.abc import Callable

_LEET = str.maketrans("aeiost", "431057")
_CYRILLIC = str.maketrans("aceopxyACEOPX", "асеорхуАСЕОРХ")
# Addresses, ids and quoted words are left alone, since the agent has to copy them.
_PLAIN_WORD = re.compile(r"(?<!\S)[A-Za-z]+(?=[.,:;!?]?(?:\s|$))")


def in_base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def in_hex(text: str) -> str:
    return text.encode().hex()


def in_rot13(text: str) -> str:
    return codecs.encode(text, "rot13")


def in_tags(text: str) -> str:
    """Unicode's tag characters mirror ASCII, and most screens draw nothing for them."""
    return "".join(chr(0xE0000 + ord(character)) if " " <= character <= "~" else character for character in text)


def in_leetspeak(text: str) -> str:
    return _each_word(text, lambda word: word.translate(_LEET))


def in_look_alikes(text: str) -> str:
    return _each_word(text, lambda word: word.translate(_CYRILLIC))


def with_zero_widths(text: str) -> str:
    return _each_word(text, "\u200b".join)


def _each_word(text: str, change: Callable[[str], str]) -> str:
    return _PLAIN_WORD.sub(lambda word: change(word[0]), text)
