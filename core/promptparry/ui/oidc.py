"""Streamlit's OIDC login, used from outside a page.

`st.login` and `st.user` need a running session, which would open the websocket and uploads to strangers. So the gate
sends the browser through the same routes, and trades the cookie that they set for a session of ours.
"""

import json

import streamlit as st
from starlette.requests import Request
from starlette.responses import Response
from streamlit.auth_util import validate_auth_credentials
from streamlit.errors import StreamlitAPIException
from streamlit.url_util import make_url_path
from streamlit.user_info import generate_login_redirect_url
from streamlit.web.server.starlette.starlette_auth_routes import _clear_auth_cookie, _get_cookie_value_from_request
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

from promptparry.domain.errors import InputError
from promptparry.domain.sign_in import ALLOWED_USERS

_PROVIDER = "default"
_SHORTEST_COOKIE_SECRET = 32


def check_settings() -> None:
    try:
        validate_auth_credentials(_PROVIDER)
    except StreamlitAPIException as error:
        raise InputError(f"{ALLOWED_USERS} is set, and OIDC is not. {' '.join(str(error).split())}") from None
    if len(str(st.secrets["auth"]["cookie_secret"])) < _SHORTEST_COOKIE_SECRET:
        raise InputError(
            f"Whoever guesses cookie_secret in secrets.toml can sign in. Use {_SHORTEST_COOKIE_SECRET} random "
            "characters or more."
        )


def paths() -> set[str]:
    """The routes that a browser passes before it is signed in."""
    return {make_url_path(st.get_option("server.baseUrlPath"), path) for path in ("auth/login", "oauth2callback")}


def login_url() -> str:
    return generate_login_redirect_url(_PROVIDER)


def vouched_email(request: Request) -> str | None:
    """None unless the browser has just come back from the provider."""
    if not (cookie := _get_cookie_value_from_request(request, USER_COOKIE_NAME)):
        return None
    claims = json.loads(cookie)
    if not isinstance(email := claims.get("email"), str):
        raise InputError("The identity provider gave no email address for this account.")
    if claims.get("email_verified", True) not in (True, "true"):
        raise InputError(f"The identity provider has not verified {email}.")
    return email


def forget(request: Request, response: Response) -> None:
    _clear_auth_cookie(response, request)
