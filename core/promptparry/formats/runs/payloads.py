"""Making what a program sent fit to keep: plain JSON, without its keys."""

import json
import re
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json, to_jsonable_python

MAX_DEPTH = 100
_PARSER_DEPTH = 200
_NOT_KEPT = f"[not kept: circular, or nested more than {MAX_DEPTH} levels deep]"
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
    try:
        try:
            data = to_json(value, fallback=repr, inf_nan_mode="null", bytes_mode="base64")
        except ValueError:
            # Half of a surrogate pair, which JSON can carry and no database accepts.
            text = json.dumps(value, ensure_ascii=False, default=lambda v: to_jsonable_python(v, fallback=repr))
            data = text.encode(errors="replace")
        return _shallow(data)
    except (ValueError, TypeError, RecursionError):
        return _NOT_KEPT


def parse_plain(data: bytes) -> Any:
    """JSON text as `plain` would leave it. Raises `ValueError` or `RecursionError` when it is not JSON."""
    try:
        return _shallow(data)
    except ValueError:
        return _pruned(json.loads(data), MAX_DEPTH)


def _shallow(data: bytes) -> Any:
    # The parser's own limit, less this padding, measures the depth far faster than a walk would.
    padding = _PARSER_DEPTH - MAX_DEPTH if data.count(b"[") + data.count(b"{") > MAX_DEPTH else 0
    value = from_json(b"[" * padding + data + b"]" * padding)
    for _ in range(padding):
        [value] = value
    return value


def _pruned(value: Any, levels: int) -> Any:
    if not isinstance(value, dict | list):
        return plain(value)
    if levels == 0:
        return _NOT_KEPT
    if isinstance(value, list):
        return [_pruned(item, levels - 1) for item in value]
    return {plain(name): _pruned(item, levels - 1) for name, item in value.items()}


def without_secrets(value: Any) -> Any:
    """Leaves out text that is named or spelled like a key, a password or an address with one."""
    if isinstance(value, list):
        return [without_secrets(item) for item in value if not _is_secret("", item)]
    if isinstance(value, dict):
        return {name: without_secrets(item) for name, item in value.items() if not _is_secret(name, item)}
    return value


def _is_secret(name: str, value: object) -> bool:
    return isinstance(value, str) and bool(_is_secret_name(name) or _SECRET_VALUE.match(value))


@lru_cache(maxsize=1024)
def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))
