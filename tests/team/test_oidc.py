import socket
import sys
from pathlib import Path

import httpx

from tests.dashboard import serve
from tests.oidc_provider import CLIENT, oidc_provider
from tests.support import ROOT, write


def test_only_listed_and_verified_addresses_come_in_and_reach_the_link_they_opened(monkeypatch):
    monkeypatch.setenv("PROMPTPARRY_ALLOWED_USERS", "ann@example.com, @example.org")
    monkeypatch.setenv("PROMPTPARRY_INGEST_KEY", "ingest-0123456789")
    claims, link = {}, "/compare?a=one%20two&b=three"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def visit(**account):
        claims.clear()
        claims.update(account)
        with httpx.Client(base_url=url, follow_redirects=True, headers={"accept": "text/html"}) as browser:
            landed = browser.post(browser.get(link).url)
            assert not any(name.startswith("_streamlit_user") for name in browser.cookies)
            assert (browser.get("/settings").url.path == "/settings") == landed.is_success
            browser.post("/sign-out")
            assert browser.get("/settings").url.path == "/sign-in"
            return landed

    with oidc_provider(claims) as metadata:
        auth = {
            "redirect_uri": f"http://127.0.0.1:{port}/oauth2callback",
            "cookie_secret": "0123456789" * 4,
            "client_id": CLIENT,
            "client_secret": "secret",
            "server_metadata_url": metadata,
        }
        Path(".streamlit").mkdir()
        write(".streamlit/secrets.toml", "[auth]\n" + "".join(f'{name} = "{text}"\n' for name, text in auth.items()))
        uvicorn = Path(sys.executable).with_name("uvicorn")
        with serve("app:app", "--app-dir", ROOT, command=uvicorn, port=port) as url:
            assert visit(email="Ann@example.com", email_verified=True).url == url + link
            assert visit(email="bo@example.org").url == url + link
            assert "is not on this dashboard" in visit(email="bo@example.com", email_verified=True).text
            assert "has not verified" in visit(email="ann@example.com", email_verified=False).text
            assert "no email address" in visit().text
