"""Keeping keys and passwords out of what is shown."""

import base64
import re
from collections.abc import Iterable
from urllib.parse import quote, unquote

from promptparry.domain.text import clipped

HIDDEN = "[hidden]"
SHORTEST = 8
"""A shorter secret, such as the key `ollama`, is also an ordinary word, so only others' text is searched for it."""
FRAGMENT = 12
_KEY_SHAPED = re.compile(r"\b(?:sk-|lsv2_|ls__)[\w*.-]{8,}")
_LOGIN = re.compile(r"(?<=://)\S*@")


class Mask:
    def __init__(self, keys: Iterable[str] = (), urls: Iterable[str] = ()) -> None:
        secrets = {key.strip().strip("\"'") for key in keys}
        for url in urls:
            if ":" in (login := url.split("://", 1)[-1].rpartition("@")[0]):
                password = login.partition(":")[2]
                secrets |= {password, unquote(password), base64.b64encode(unquote(login).encode()).decode()}
        self._secrets = {form for secret in secrets if secret for form in (secret, quote(secret, "", errors="ignore"))}

    def __call__(self, text: str) -> str:
        """Long stretches of a secret go too, since servers cut short what they quote."""
        hidden: set[int] = set()
        for secret in self._secrets:
            size = min(len(secret), FRAGMENT)
            for start in range(len(secret) - size + 1) if size >= SHORTEST else ():
                for found in re.finditer(re.escape(secret[start : start + size]), text):
                    hidden.update(range(*found.span()))
        kept = (letter if at not in hidden else "" if at - 1 in hidden else HIDDEN for at, letter in enumerate(text))
        return _LOGIN.sub(f"{HIDDEN}@", _KEY_SHAPED.sub(HIDDEN, "".join(kept)))

    def said(self, text: object) -> str:
        """One short line of what a server or a library said."""
        line = self(str(text)[:5000])
        for secret in self._secrets:
            line = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, line)
        return clipped(line, 300).rstrip(".")


def shown_key(key: str) -> str:
    """Enough to tell two keys apart."""
    return f"a key ending in {key[-4:]}" if len(key) >= 20 else "a short key"


def shown_url(url: str) -> str:
    """Without its login or the values of its parameters, however malformed it is."""
    url = re.sub(r"^(\W*[\w+]+://)?.*@", rf"\1{HIDDEN}@", url, flags=re.DOTALL)
    return re.sub(r"([?&#](?!api-version=)[^=&]*=)[^&]*", rf"\1{HIDDEN}", url)
