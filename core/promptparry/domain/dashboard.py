"""Where the dashboard's files are, and which addresses are this machine's alone."""

import ipaddress
from contextlib import suppress
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def entry_script() -> Path:
    """Inside the package when it was installed from a wheel, and otherwise at the top of the checkout."""
    packaged = _PACKAGE / "_dashboard" / "promptparry_app.py"
    return packaged if packaged.exists() else _PACKAGE.parents[1] / "app.py"


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host or "")
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return host == "localhost"
