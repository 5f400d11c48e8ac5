"""Mistakes in an address that show before anything is contacted."""

import re
from urllib.parse import urlsplit

from promptparry.domain.dashboard import is_loopback
from promptparry.domain.diagnosis import Fault, Layer
from promptparry.domain.masking import shown_url
from promptparry.domain.models import OPENAI_URL
from promptparry.domain.settings import LANGSMITH_URL

_AZURE_URL = "https://RESOURCE.openai.azure.com/openai/v1"
WEB_SITES = {
    "smith.langchain.com": LANGSMITH_URL,
    "eu.smith.langchain.com": "https://eu.api.smith.langchain.com",
    "langchain.com": LANGSMITH_URL,
    "openai.com": OPENAI_URL,
    "platform.openai.com": OPENAI_URL,
    "chat.openai.com": OPENAI_URL,
    "chatgpt.com": OPENAI_URL,
    "portal.azure.com": _AZURE_URL,
    "ai.azure.com": _AZURE_URL,
}
"""Hosts that people copy from the browser, and the API that they meant."""


def check_address(address: str, setting: str) -> None:
    """`setting` names where the address is set, for the fix."""
    shown = shown_url(address)
    if re.search(r"""[\s"'“”‘’]""", address) or not address.isprintable():
        raise Fault(Layer.ADDRESS, f"The address {shown} holds quotes or spaces.", f"Remove them from {setting}.")
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host = (parts.hostname or "").encode("idna").decode().rstrip(".")
        if not host or parts.port == 0:
            raise ValueError
    except ValueError:
        fix = f"Set {setting} to the form https://HOST/PATH or http://HOST:PORT/PATH."
        raise Fault(Layer.ADDRESS, f"{shown} has no valid host and port.", fix) from None
    if api := WEB_SITES.get(host.removeprefix("www.")):
        detail = f"{host} is the web site, not the API. Nothing was sent to it."
        raise Fault(Layer.ADDRESS, detail, f"Set {setting} to {api}")
    if parts.scheme not in ("http", "https"):
        meant = f"{'http' if is_loopback(host) else 'https'}://{shown.split('://')[-1]}"
        raise Fault(Layer.ADDRESS, f"{shown} does not start with http:// or https://.", f"Set {setting} to {meant}")
