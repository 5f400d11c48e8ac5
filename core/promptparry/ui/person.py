"""The person whom a page is working for. The gate names them in a header, which Streamlit keeps with the session."""

from collections.abc import Callable
from contextvars import ContextVar
from html import escape
from typing import TypeVar
from urllib.parse import unquote

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from promptparry.domain.errors import InputError

HEADER, CLAIM = "x-promptparry-person", "promptparry_person"
SIGN_OUT = "/sign-out"

A = TypeVar("A")
_working_for: ContextVar[str | None] = ContextVar("working_for", default=None)


def signed_in() -> str | None:
    """None without sign-in. Every transaction asks, so a session that did not pass the gate can read nothing."""
    if (context := get_script_run_ctx(suppress_warning=True)) is None:
        return _working_for.get()
    if not isinstance(name := context.user_info.get(CLAIM), str):
        raise InputError("This page was started by itself. Start the dashboard with promptparry, or from app.py.")
    return unquote(name) or None


def in_my_name(work: Callable[[A], object]) -> Callable[[A], object]:
    """For work that a page hands to a thread of its own."""
    person = signed_in()

    def named(argument: A) -> object:
        _working_for.set(person)
        return work(argument)

    return named


def sign_out_button() -> None:
    if person := signed_in():
        with st.container(key="account"):
            st.html(
                f'<form class="pp-account" method="post" action="{SIGN_OUT}">'
                f"<span>{escape(person)}</span><button>Sign out</button></form>"
            )
