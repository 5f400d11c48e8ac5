"""Signing in and out. These are plain web pages, so that nothing of Streamlit's is served before them."""

import re
from html import escape
from pathlib import Path
from string import Template
from urllib.parse import parse_qsl, quote, unquote

from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from promptparry.domain.errors import InputError, PromptParryError
from promptparry.domain.sign_in import LONGEST_NAME, SignIn
from promptparry.ui import oidc
from promptparry.workspace.sessions import LIFETIME_SECONDS, Sessions, TooManyGuessesError

SIGN_IN = "/sign-in"
COOKIE, _RETURN_COOKIE = "promptparry_session", "promptparry_return"
_LONGEST_FORM = 8192
_ASSETS = Path(__file__).parent / "assets"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
}


class SignInPages:
    def __init__(self, sign_in: SignIn, sessions: Sessions) -> None:
        self._sign_in, self._sessions = sign_in, sessions

    def person(self, connection: HTTPConnection) -> str | None:
        token = connection.cookies.get(COOKIE)
        return self._sessions.person(token) if token else None

    async def sign_in(self, request: Request) -> Response:
        onward = _here(request.query_params.get("next", ""))
        if request.method != "POST" and self.person(request):
            return RedirectResponse(onward, 303)
        if self._sign_in.allowed:
            return self._by_provider(request, onward)
        return await self._by_password(request, onward) if request.method == "POST" else self._page()

    def sign_out(self, request: Request) -> Response:
        self._sessions.end(request.cookies.get(COOKIE, ""))
        response = RedirectResponse(SIGN_IN, 303)
        response.delete_cookie(COOKIE)
        return response

    async def _by_password(self, request: Request, onward: str) -> Response:
        body = b""
        async for piece in request.stream():
            if len(body := body + piece) > _LONGEST_FORM:
                return PlainTextResponse("The form is too long.", 413)
        form = dict(parse_qsl(body.decode(errors="replace")))
        name, address = form.get("name", ""), request.client.host if request.client else ""
        try:
            return _entering(
                request, self._sessions.begin_with_password(name, form.get("password", ""), address), onward
            )
        except PromptParryError as error:
            return self._page(error, name)

    def _by_provider(self, request: Request, onward: str) -> Response:
        response: Response
        if request.method == "POST":
            response = RedirectResponse(oidc.login_url(), 303)
            # Streamlit comes back to the first page, whatever link was opened.
            _set_cookie(request, response, _RETURN_COOKIE, quote(onward, ""), 600)
            return response
        try:
            if email := oidc.vouched_email(request):
                onward = _here(unquote(request.cookies.get(_RETURN_COOKIE, "")))
                response = _entering(request, self._sessions.begin_with_email(email), onward)
                response.delete_cookie(_RETURN_COOKIE)
            else:
                response = self._page()
        except PromptParryError as error:
            response = self._page(error)
        oidc.forget(request, response)
        return response

    def _page(self, error: PromptParryError | None = None, name: str = "") -> Response:
        fields = (
            f'<label>Your name<input name="name" value="{escape(name)}" maxlength="{LONGEST_NAME}" required '
            f'autocomplete="username" {"" if name else "autofocus"}></label>'
            "<small>It goes on what you make, and your drafts are kept under it.</small>"
            '<label>Team password<input name="password" type="password" required '
            f'autocomplete="current-password" {"autofocus" if name else ""}></label>'
        )
        icon = (_ASSETS / "icon.svg").read_text("utf-8")
        page = Template((_ASSETS / "sign_in.html").read_text("utf-8")).substitute(
            icon=icon,
            favicon=quote(icon),
            problem=f'<p role="alert">{escape(str(error))}</p>' if error else "",
            fields=fields if self._sign_in.password else "<small>Use the account that your team has listed.</small>",
        )
        if isinstance(error, TooManyGuessesError):
            return HTMLResponse(page, 429, _HEADERS | {"Retry-After": str(error.seconds)})
        return HTMLResponse(page, 200 if error is None else 403 if isinstance(error, InputError) else 503, _HEADERS)


def invitation(request: Request) -> Response:
    """For someone who is not signed in: a link that was opened leads to the form, and from there back to itself."""
    if request.method != "GET" or "text/html" not in request.headers.get("accept", ""):
        return PlainTextResponse("Sign in first: reload the page.", 401)
    query = request.scope["query_string"].decode(errors="replace")
    link = quote(request.scope["path"]) + f"?{query}" * bool(query)
    return RedirectResponse(SIGN_IN + f"?next={quote(link, '')}" * (link != "/"), 303)


def _here(link: str) -> str:
    """The link if it stays on this site, and otherwise the first page."""
    return link if re.fullmatch(r"/(?![/\\])[!-~]*", link) else "/"


def _entering(request: Request, token: str, onward: str) -> Response:
    response = RedirectResponse(onward, 303)
    _set_cookie(request, response, COOKIE, token, LIFETIME_SECONDS)
    return response


def _set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    secure = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
    response.set_cookie(name, value, seconds, httponly=True, samesite="lax", secure=secure)
