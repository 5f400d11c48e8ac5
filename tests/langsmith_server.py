"""A stateful LangSmith on loopback. Every request and reply is checked against the OpenAPI spec."""

import json
import threading
import traceback
from dataclasses import dataclass
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.langsmith_spec import load_spec
from tests.langsmith_state import ROUTES, Refusal, State

KEY = "lsv2_pt_0123456789abcdef"
OTHER_KEY = "lsv2_pt_another_workspace"
ORGANISATION_KEY = "lsv2_sk_whole_organisation"


class Outage(Exception):
    """The connection closes with no answer."""


@dataclass
class Request:
    method: str
    path: str
    """Without the prefix of a self-hosted server."""
    query: dict
    headers: dict
    body: object
    parts: dict

    def one(self, name, default=None):
        return self.query.get(name, [default])[0]

    def is_(self, method, path):
        return self.method == method and self.path.startswith(path)


class LangSmithServer:
    """`before` and `after` see each request, and may raise `Refusal` or `Outage`. `after` runs once it took effect."""

    def __init__(self, spec_path):
        self.state, self.other = State("Fernway"), State("Elsewhere")
        self.before = self.after = lambda request: None
        self.requests, self.faults, self.self_hosted = [], [], False
        self._spec, self._lock = load_spec(spec_path), threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def sent(self, method, path):
        return [request for request in self.requests if request.is_(method, path)]

    def answer(self, method, target, headers, data):
        address, kind = urlsplit(target), headers.get("content-type", "")
        parts = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + data) if "multipart" in kind else None
        request = Request(
            method,
            self._unprefixed(address.path.rstrip("/")),
            parse_qs(address.query),
            headers,
            json.loads(data) if data and parts is None else None,
            {
                part.get_param("name", header="content-disposition"): json.loads(part.get_payload(decode=True))
                for part in (parts.get_payload() if parts else ())
            },
        )
        self.requests.append(request)
        # The SDK sends a null parent for a first commit, which the spec forbids.
        body = request.body
        if request.is_("POST", "/commits/"):
            body = {name: value for name, value in body.items() if (name, value) != ("parent_commit", None)}
        faults = self._spec.request_faults(method, request.path, request.query, body)
        try:
            self.before(request)
            with self._lock:
                status, reply = self._route(request)
                reply = json.loads(json.dumps(reply))
            self.after(request)
            extra = {}
        except Refusal as refusal:
            status, reply, extra = refusal.status, _error(request, refusal), refusal.headers
        faults += self._spec.reply_faults(method, request.path, status, reply)
        self.faults += [f"{method} {request.path}: {fault}" for fault in faults]
        return status, reply, extra

    def _unprefixed(self, path):
        if path.startswith("/api/v2/"):
            return path.removeprefix("/api")
        if self.self_hosted:
            assert path.startswith("/api/v1/"), f"{path} is outside the API"
            return path.removeprefix("/api" if "/platform/" in path else "/api/v1")
        return path

    def _route(self, request):
        key, tenant = request.headers.get("x-api-key"), request.headers.get("x-tenant-id")
        allowed = {KEY: [self.state], OTHER_KEY: [self.other], ORGANISATION_KEY: [self.state, self.other]}.get(key)
        if allowed is None:
            raise Refusal(401, f"Invalid token {key}")
        if len(states := [state for state in allowed if tenant in (None, state.id)]) != 1:
            raise Refusal(403, "org_scoped_key_requires_workspace" if states else "Forbidden")
        for method, pattern, status, handler in ROUTES:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                return status, handler(states[0], request, *match.groups())
        raise AssertionError(f"the test server has no {request.method} {request.path}")


def _error(request, refusal):
    if request.path.startswith(("/runs", "/v1/", "/commits")) or refusal.status == 403:
        return {"error": refusal.message}
    invalid = refusal.status == 422 and not request.path.startswith("/v2/")
    return {
        "detail": [{"loc": ["body"], "msg": refusal.message, "type": "value_error"}] if invalid else refusal.message
    }


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _handle(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            status, reply, extra = self.server.owner.answer(self.command, self.path, headers, data)
        except Outage:
            self.close_connection = True
            return
        except Exception:
            self.server.owner.faults.append(traceback.format_exc())
            status, reply, extra = 400, {"detail": "The test server failed."}, {}
        payload = json.dumps(reply).encode()
        self.send_response(status)
        for name, value in {"Content_Type": "application/json", "Content_Length": len(payload), **extra}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _handle

    def log_message(self, *_arguments):
        pass
