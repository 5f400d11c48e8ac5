"""Where the dashboard's files are, and where it may listen."""

import ipaddress
from contextlib import suppress
from pathlib import Path

from promptparry.domain.errors import InputError

_PACKAGE = Path(__file__).parents[1]


def entry_script() -> Path:
    """Inside the package when it was installed from a wheel, and otherwise at the top of the checkout."""
    packaged = _PACKAGE / "_dashboard" / "promptparry_app.py"
    return packaged if packaged.exists() else _PACKAGE.parents[1] / "app.py"


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


def require_loopback(host: str | None) -> None:
    if not is_loopback(host):
        raise InputError(
            f"The dashboard has no sign-in, so it listens only on a loopback address, not on {host or 'all of them'}. "
            "To reach it from another machine, use an SSH tunnel."
        )
