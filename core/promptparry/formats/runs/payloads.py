"""Making what a program sent fit to keep: plain JSON, without its keys."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json, to_json, to_jsonable_python

MAX_DEPTH = 100
_PARSER_DEPTH = 200
_SECRET_NAME = re.compile(
    r"(?:api|access|private|secret|auth|license|master|subscription)[-_ ]?key|_key$|secret|passw(?:or)?d|passphrase"
    r"|authorization|credential|cookie|token$|(?:^|_)(?:auth|dsn|jwt)$",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"(?:sk-|lsv2_|ls__|hf_|gh[pos]_|github_pat_|xox[abp]-|AKIA|AIza|[Bb]earer )[\w.-]{16}|[\w+]{2,30}://[^/\s@:]*:[^/\s@]+@"
)


def plain(value: object) -> Any:
    """A copy that is JSON through and through, and that can be stored and read back."""
    if value is None:
        return None
    try:
        try:
            data = to_json(value, fallback=repr, inf_nan_mode="strings", bytes_mode="base64")
        except ValueError:
            # Half of a surrogate pair, which JSON can carry and no database accepts.
            text = json.dumps(value, ensure_ascii=False, default=lambda v: to_jsonable_python(v, fallback=repr))
            data = text.encode(errors="replace")
        # The parser's own limit, less this padding, measures the depth far faster than a walk would.
        padding = _PARSER_DEPTH - MAX_DEPTH
        copy = from_json(b"[" * padding + data + b"]" * padding)
    except (ValueError, TypeError, RecursionError):
        return f"[not kept: circular, or nested more than {MAX_DEPTH} levels deep]"
    for _ in range(padding):
        [copy] = copy
    return copy


def without_secrets(value: Any) -> Any:
    """Leaves out text that is named or spelled like a key, a password or an address with one."""
    if isinstance(value, list):
        return [without_secrets(item) for item in value if not _is_secret("", item)]
    if isinstance(value, Mapping):
        return {name: without_secrets(item) for name, item in value.items() if not _is_secret(name, item)}
    return value


def _is_secret(name: str, value: object) -> bool:
    return isinstance(value, str) and bool(_SECRET_NAME.search(name) or _SECRET_VALUE.match(value))
