"""Where the server is about to listen, whichever command started it."""

import inspect

import streamlit as st
import uvicorn


def listening_address() -> str | None:
    """Call it during start-up. ASGI names no address before a request, so uvicorn's settings are found on the stack."""
    frame = inspect.currentframe()
    while frame:
        if isinstance(config := getattr(frame.f_locals.get("self"), "config", None), uvicorn.Config):
            # Anything may be in front of a socket that was made elsewhere.
            return "an inherited socket" if config.fd is not None else config.uds or config.host
        frame = frame.f_back
    address: str | None = st.get_option("server.address")
    return address
