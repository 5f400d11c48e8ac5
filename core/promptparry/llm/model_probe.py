"""Tests an OpenAI-compatible server with plain requests shaped like those of `Chat`, which would retry and redirect."""

import time
from difflib import get_close_matches
from typing import Any

from promptparry.domain.diagnosis import Examination, Fault, Layer
from promptparry.domain.messages import ToolCall
from promptparry.domain.models import DEFAULT_CONNECTION, Connection
from promptparry.domain.text import duration
from promptparry.llm.exchange import Answer
from promptparry.llm.network_probe import Server

REPLY_SECONDS = 30.0
_CHAT, _MODELS = "/chat/completions", "/models"
_TOOL = "lookup_order"
_PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
_TOOLS = [
    {"type": "function", "function": {"name": _TOOL, "description": "Fetch an order.", "parameters": _PARAMETERS}}
]


class ModelProbe:
    def __init__(self, exam: Examination, connection: Connection, key: str | None, setting: str) -> None:
        self._exam, self._connection, self._key = exam, connection, key
        self._server = Server(exam, connection.base_url, setting)
        self._is_default = connection.name == DEFAULT_CONNECTION
        self._headers = {"Authorization": f"Bearer {key or 'none'}"}
        if key and self._server.host.endswith((".azure.com", ".azure.us")):
            self._headers["api-key"] = key

    def run(self) -> None:
        self._check_api()
        self._check_model()
        if self._connection.tools:
            self._check_tools()
        else:
            self._exam.skipped(Layer.TOOLS, "The connection is marked as without tools.")

    def _check_api(self) -> None:
        """With no key yet, so that none goes to a web site."""
        answer = self._server.reach(_MODELS)
        if answer.is_web_page or answer.is_redirect:
            # A server with no model list may answer that route with anything.
            answer = self._server.ask(Layer.API, _CHAT, {}, {})
            self._server.refuse_redirect(answer, _CHAT)
            if answer.is_web_page:
                raise self._wrong_path("answers with a web page, not an API. The key was not sent")
        self._exam.passed(Layer.API, "The server answers.")

    def _wrong_path(self, problem: str) -> Fault:
        server = self._server
        fix = f"Set {server.setting} to the base address in the provider's manual; most end in /v1."
        for path in ("/v1", "/api/v1"):
            answer = server.ask(Layer.API, path + _MODELS, {})
            if answer.status in (200, 401) and answer.body is not None:
                fix = f"Add {path} to the end of {server.setting}."
                break
        return Fault(Layer.API, f"{server.shown} {problem}.", fix)

    def _listed(self) -> list[str]:
        """Only a hint: a list may be absent, public, closed to this key, or lack names that work."""
        try:
            body = self._server.ask(Layer.API, _MODELS, self._headers).body
            return [str(entry["id"]) for entry in (body["data"] if isinstance(body, dict) else body)]
        except (Fault, KeyError, TypeError):
            return []

    def _chat(self, layer: Layer, messages: list[dict[str, Any]], **more: object) -> Answer:
        body = {"model": self._connection.model, "messages": messages, "stream": False, **more}
        answer = self._server.ask(layer, _CHAT, self._headers, body, REPLY_SECONDS)
        self._server.refuse_redirect(answer, _CHAT)
        return answer

    def _check_model(self) -> None:
        model, listed, started = self._connection.model, self._listed(), time.monotonic()
        try:
            answer = self._chat(Layer.MODEL, [{"role": "user", "content": "Reply with the word OK."}])
        except Fault:
            self._exam.skipped(Layer.AUTHENTICATION, "No reply came to judge the key by.")
            raise
        seconds, said = time.monotonic() - started, self._server.describe(answer)
        self._check_key(answer)
        names = f"It lists {', '.join(get_close_matches(model, listed, 5, 0))}." if listed else "It lists no models."
        rename = f"{self._exam.mask.said(names)}. Correct {self._place('PROMPTPARRY_MODEL', 'model')}."
        unlisted = bool(listed) and not {model, f"{model}:latest", f"models/{model}"} & set(listed)
        if _reply(answer) is None:
            if answer.status in (400, 403, 404, 422) and (unlisted or _is_about_the_model(answer)):
                if model not in listed:
                    raise Fault(Layer.MODEL, f"The server has no model '{model}' for you ({said}).", rename)
            elif answer.status in (404, 405) or answer.is_web_page:
                raise self._wrong_path(f"has no chat API ({said})")
            raise Fault(Layer.MODEL, f"{model} gave no chat completion ({said}).", _fix_for(answer))
        self._exam.passed(Layer.MODEL, f"{model} answered in {duration(seconds)}.")
        if unlisted:
            detail = f"The server does not list '{model}'. Some servers answer any name with the model they hold."
            self._exam.warn(Layer.MODEL, detail, rename)

    def _check_key(self, answer: Answer) -> None:
        place, said = self._place("OPENAI_API_KEY", "key"), self._server.describe(answer)
        bad_key = answer.status == 400 and "api key" in answer.message.lower()
        if answer.status == 401 or bad_key or (answer.status == 403 and not _is_about_the_model(answer)):
            if not self._key:
                raise Fault(Layer.AUTHENTICATION, f"The server needs a key ({said}).", f"Set {place}.")
            fix = f"Replace {place} with a current key from this provider."
            raise Fault(Layer.AUTHENTICATION, f"The server refused the key ({said}).", fix)
        if answer.status == 402 or "insufficient_quota" in answer.text:
            raise Fault(Layer.AUTHENTICATION, f"The account's quota is spent ({said}).", "Add credit to the account.")
        if _reply(answer) is None:
            self._exam.skipped(Layer.AUTHENTICATION, "The server neither accepted nor refused a key.")
        else:
            self._exam.passed(Layer.AUTHENTICATION, "The key is accepted." if self._key else "No key is needed.")

    def _check_tools(self) -> None:
        where = "add it as a connection in Settings" if self._is_default else "edit the connection"
        fix = (
            "Choose a model that calls tools; vLLM also needs --enable-auto-tool-choice and --tool-call-parser. "
            f"To use this one without tools, {where} and clear “The model can call tools”."
        )

        def reply_to(messages: list[dict[str, Any]], what: str) -> dict[str, Any]:
            answer = self._chat(Layer.TOOLS, messages, tools=_TOOLS)
            if (reply := _reply(answer)) is None:
                detail = f"A request with {what} failed ({self._server.describe(answer)})."
                raise Fault(Layer.TOOLS, detail, _fix_for(answer) if answer.status in (429, 502, 503, 504) else fix)
            return reply

        question = {"role": "user", "content": f"Call the {_TOOL} tool for the order A7."}
        reply = reply_to([question], "a tool")
        if not reply.get("tool_calls"):
            said = self._exam.mask.said(reply.get("content") or "")
            raise Fault(Layer.TOOLS, f"Asked to call a tool, the model only wrote “{said}”.", fix)
        try:
            call = ToolCall.model_validate(reply["tool_calls"][0])
            call = call.but(id=call.id or "call_0")
            if call.name != _TOOL or "order_id" not in (call.args or {}):
                raise ValueError
        except (LookupError, TypeError, ValueError):
            said = self._exam.mask.said(reply["tool_calls"])
            raise Fault(Layer.TOOLS, f"The model's tool call is malformed: {said}.", fix) from None
        sent = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        result = {"role": "tool", "tool_call_id": call.id, "content": "Shipped."}
        reply_to([question, {"role": "assistant", "content": None, "tool_calls": [sent]}, result], "a tool's result")
        self._exam.passed(Layer.TOOLS, "The model called a tool and took its result.")

    def _place(self, variable: str, field: str) -> str:
        return variable if self._is_default else f"the connection's {field} in Settings"


def _reply(answer: Answer) -> dict[str, Any] | None:
    try:
        message = answer.body["choices"][0]["message"]
    except (LookupError, TypeError):
        return None
    return message if answer.status == 200 and isinstance(message, dict) else None


def _is_about_the_model(answer: Answer) -> bool:
    return not answer.is_html and any(word in answer.text.lower() for word in ("model", "deployment"))


def _fix_for(answer: Answer) -> str:
    if answer.status == 429:
        return "The key is over its rate limit. Wait a minute and try again."
    if answer.status >= 500:
        return "The fault is the server's. Try again, and read its log or status page."
    return "Check that this is a chat model, and that the server speaks OpenAI's chat completions."
