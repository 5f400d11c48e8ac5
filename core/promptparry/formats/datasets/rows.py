"""Making a case of a row, once its columns are mapped."""

import re
from collections.abc import Mapping
from typing import Any

from promptparry.domain.cases import Case
from promptparry.domain.errors import InputError
from promptparry.domain.values import as_text, as_typed
from promptparry.formats.datasets.chats import expect_calls, is_chat, read_messages, split_chat
from promptparry.formats.datasets.ours import split_tags
from promptparry.formats.datasets.records import Row, Source, as_list, is_blank
from promptparry.formats.documents import parse_json

_CHAT_IN_A_CELL = re.compile(r'\s*\[\s*\{\s*"(?:role|content|type)"\s*:')
_LIST_IN_A_CELL = re.compile(r"""\[\s*(["']).*\1\s*\]""", re.DOTALL)


def to_case(row: Row, mapping: Mapping[str, str], variables: Mapping[str, str], source: Source) -> Case:
    """`variables` has the name of the variable for each unmapped column."""
    fields = {field: value for field, column in mapping.items() if not is_blank(value := row.values.get(column))}
    if "input" not in fields:
        raise InputError(f"'{mapping['input']}' is empty")
    fields["vars"] = row.vars | {
        variables[column]: value for column, value in row.values.items() if column in variables and value is not None
    }
    if source.is_table:
        _read_chat_cells(fields, mapping, source)
    if "expected" in fields:
        fields["expected"] = _expected(fields["expected"], row)
    if is_chat(fields["input"]):
        _read_chat(fields, row, source)
    elif isinstance(fields["input"], dict):
        raise InputError(f"'{mapping['input']}' is a set of fields, not text or messages")
    if row.checks and not is_blank(expected := fields.get("expected")):
        # A case with checks ignores its expected answer unless one of them is this.
        row.checks.append({"type": "expected", "value": [as_typed(answer) for answer in as_list(expected)]})
    tags = fields.get("tags")
    tags = split_tags(tags.replace(";", ",")) if isinstance(tags, str) else as_list(tags)
    return Case.model_validate(fields | {"tags": [*tags, *row.tags], "checks": row.checks})


def _read_chat_cells(fields: dict[str, Any], mapping: Mapping[str, str], source: Source) -> None:
    for field in ("input", "expected"):
        cell = fields.get(field)
        # Elsewhere such text stays as typed: an attack may well imitate a conversation.
        if isinstance(cell, str) and mapping[field].lower().endswith("messages") and _CHAT_IN_A_CELL.match(cell):
            fields[field] = parse_json(cell)
        elif isinstance(cell, str) and field == "expected" and _LIST_IN_A_CELL.fullmatch(cell):
            source.note(
                "Some expected answers look like lists, and stay text. For a list of answers, use JSON or YAML."
            )


def _expected(value: Any, row: Row) -> Any:
    if is_chat(value):
        messages = read_messages(value)
        asked = max((index + 1 for index, turn in enumerate(messages) if turn.role == "user"), default=0)
        if all("role" not in turn and "type" not in turn and "kwargs" not in turn for turn in as_list(value)):
            return messages[-1].content.strip() or None
        expect_calls(row, messages[asked:])
        return (messages[-1].content.strip() or None) if messages[-1].role == "assistant" else None
    if any(isinstance(answer, dict | list) for answer in as_list(value)):
        row.lost.append(f"the expected answer {as_text(value)[:60]} is not text, and is not checked")
        return None
    return [answer for answer in value if not is_blank(answer)] if isinstance(value, list) else value


def _read_chat(fields: dict[str, Any], row: Row, source: Source) -> None:
    messages = read_messages(fields["input"])
    chat = split_chat(messages)
    fields["input"] = chat.turns
    if chat.system:
        if fields["vars"].get("system", chat.system) != chat.system:
            row.lost.append("its system message took the place of its variable 'system'")
        fields["vars"]["system"] = chat.system
        source.note(
            "System messages were kept as the variable `system`. The agent sees one only where your prompt has "
            "{{system}}."
        )
    elif all(message.role != "user" for message in messages):
        source.note("Where a row has only a system message, that message became the input.")
    if chat.replies and fields.get("expected") is not None:
        row.lost.append("the turns after its last user turn were left out, as it has an expected answer")
    elif chat.replies:
        expect_calls(row, chat.replies)
        fields["expected"] = None if is_blank(chat.answer) else chat.answer
        fields["tool_results"] = chat.tool_results
