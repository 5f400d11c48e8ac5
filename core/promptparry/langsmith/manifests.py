"""A prompt's manifest names classes to build. Here it is only ever read as data."""

import copy
import re
from string import Formatter
from typing import Any, NamedTuple

from promptparry.domain.errors import InputError
from promptparry.domain.text import counted

Node = dict[str, Any]

_VARIABLE = re.compile(r"\{\{ *([A-Za-z_]\w*) *\}\}")


class Read(NamedTuple):
    text: str
    left_out: str


def read(manifest: Node) -> Read:
    """The system messages, with their variables in our spelling. Without any, the one message that there is."""
    templates, others = _templates(manifest)
    text = "\n\n".join(map(_text, templates))
    if not text.strip():
        raise InputError("it has no system message")
    return Read(text, counted(others, "other message") if others else "")


def new(text: str) -> Node:
    template = _node("prompt.PromptTemplate", template_format="f-string")
    _write(template["kwargs"], text)
    messages = [
        _node("chat.SystemMessagePromptTemplate", prompt=template),
        _node("chat.MessagesPlaceholder", variable_name="messages", optional=True),
    ]
    return _node("chat.ChatPromptTemplate", messages=messages, input_variables=template["kwargs"]["input_variables"])


def with_text(manifest: Node, text: str) -> Node:
    """Its other messages, schema and model stay as they are."""
    manifest = copy.deepcopy(manifest)
    templates, _ = _templates(manifest)
    if len(templates) != 1:
        raise InputError(
            "In LangSmith this prompt has several system messages, and an edit cannot be shared among them."
        )
    before = set(templates[0].get("input_variables") or ())
    _write(templates[0], text)
    whole = _prompt(manifest)["kwargs"]
    if whole is not templates[0]:
        others = [part for message in whole["messages"] for part in _parts(message)]
        used = {name for part in others for name in part.get("input_variables") or ()}
        whole["input_variables"] = sorted(set(whole.get("input_variables") or ()) - before | used)
    return manifest


def _node(name: str, **kwargs: object) -> Node:
    return {"lc": 1, "type": "constructor", "id": ["langchain", "prompts", *name.split(".")], "kwargs": kwargs}


def _class(node: object) -> str:
    named = isinstance(node, dict) and isinstance(node.get("id"), list) and isinstance(node.get("kwargs"), dict)
    return str(node["id"][-1]) if isinstance(node, dict) and named and node["id"] else ""


def _prompt(node: Node) -> Node:
    """A prompt that was saved with its model is the first step of a chain."""
    while _class(node) in ("RunnableSequence", "PromptPlayground"):
        node = node["kwargs"].get("first")
    if _class(node) not in ("PromptTemplate", "ChatPromptTemplate", "StructuredPrompt"):
        raise InputError(f"it is a {_class(node) or 'manifest'} and not a prompt template")
    return node


def _templates(manifest: Node) -> tuple[list[Node], int]:
    prompt = _prompt(manifest)
    if _class(prompt) == "PromptTemplate":
        return [prompt["kwargs"]], 0
    messages = [each for each in prompt["kwargs"].get("messages") or () if _class(each) != "MessagesPlaceholder"]
    chosen = [message for message in messages if _is_system(message)] or messages[: len(messages) == 1]
    return [part for message in chosen for part in _parts(message)], len(messages) - len(chosen)


def _is_system(message: Node) -> bool:
    name = _class(message)
    return name.startswith("SystemMessage") or (bool(name) and message["kwargs"].get("role") in ("system", "developer"))


def _parts(message: Node) -> list[Node]:
    fields = message["kwargs"] if _class(message) else {}
    if isinstance(fields.get("content"), str):
        return [fields]
    parts: list[Any] = fields["prompt"] if isinstance(fields.get("prompt"), list) else [fields.get("prompt")]
    return [part["kwargs"] for part in parts if _class(part) == "PromptTemplate"]


def _text(fields: Node) -> str:
    text = fields.get("content", fields.get("template"))
    if not isinstance(text, str):
        raise InputError("its template is not text")
    if "content" in fields or fields.get("template_format", "f-string") != "f-string":
        return text
    try:
        return "".join(plain + ("{{" + name + "}}" if name else "") for plain, name, *_ in Formatter().parse(text))
    except ValueError as error:
        raise InputError(f"its template is malformed: {error}") from None


def _write(fields: Node, text: str) -> None:
    if "content" in fields:
        fields["content"] = text
        return
    pieces = _VARIABLE.split(text)
    fields["input_variables"] = sorted(set(pieces[1::2]))
    if fields.get("template_format", "f-string") == "f-string":
        text = "".join(
            "{" + piece + "}" if index % 2 else piece.replace("{", "{{").replace("}", "}}")
            for index, piece in enumerate(pieces)
        )
    fields["template"] = text
