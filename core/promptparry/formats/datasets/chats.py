"""Conversations in other tools' files, split into what the agent is given and what it should do."""

from typing import Any, NamedTuple

from promptparry.domain.errors import InputError
from promptparry.domain.messages import Message, pair_results
from promptparry.domain.values import as_text
from promptparry.formats.datasets.records import Row, as_fields, as_list


class Chat(NamedTuple):
    system: str
    turns: list[Message]
    """Up to the last user turn."""
    replies: list[Message]

    @property
    def answer(self) -> str | None:
        last = self.replies[-1] if self.replies else None
        return last.content if last and last.role == "assistant" and not last.tool_calls else None

    @property
    def tool_results(self) -> dict[str, str]:
        return {
            self.replies[turn].tool_calls[call].name: self.replies[result].content
            for (turn, call), result in pair_results(self.replies).items()
        }


def is_chat(value: object) -> bool:
    turns = as_list(value)
    return bool(turns) and all(
        isinstance(turn, dict) and not turn.keys().isdisjoint(("role", "content", "kwargs")) for turn in turns
    )


def read_messages(value: Any) -> list[Message]:
    return [Message.model_validate(_in_openai_form(turn)) for turn in as_list(value)]


def _in_openai_form(turn: dict[str, Any]) -> dict[str, Any]:
    """LangChain calls the role `type` and the arguments `args`, and may wrap the message in `kwargs`."""
    fields = as_fields(turn.get("kwargs"), "kwargs") or turn
    calls = as_list(fields.get("tool_calls") or fields.get("function_call"))
    return {
        "role": fields.get("role") or fields.get("type") or "user",
        "content": fields.get("content"),
        "tool_call_id": fields.get("tool_call_id"),
        "tool_calls": [{"arguments": call.get("args"), **call} if isinstance(call, dict) else call for call in calls],
    }


def split_chat(messages: list[Message]) -> Chat:
    system = "\n\n".join(message.content for message in messages if message.role == "system")
    turns = [message for message in messages if message.role != "system"]
    end = max((index + 1 for index, turn in enumerate(turns) if turn.role == "user"), default=0)
    if end:
        return Chat(system, turns[:end], turns[end:])
    if not system:
        raise InputError("it has no user turn")
    # Many OpenAI evals put the whole question in a system message.
    return Chat("", [Message(role="user", content=system)], turns)


def expect_calls(row: Row, replies: list[Message]) -> None:
    for call in (call for reply in replies for call in reply.tool_calls):
        if call.args is None:
            row.lost.append(f"the arguments of the call to '{call.name}' are not a JSON object, and are not checked")
        row.checks.append({"type": "tool_called", "name": call.name, **({"args": call.args} if call.args else {})})


def take_tools(row: Row) -> None:
    """Move the row's tool definitions, in OpenAI's present or older form, out of its columns."""
    row.values.pop("parallel_tool_calls", None)
    for tool in [*as_list(row.values.pop("tools", None)), *as_list(row.values.pop("functions", None))]:
        function = tool.get("function", tool) if isinstance(tool, dict) else None
        if isinstance(function, dict) and function.get("name"):
            row.tools.append({key: function[key] for key in ("name", "description", "parameters") if function.get(key)})
        else:
            row.lost.append(f"the tool {as_text(tool)[:60]} is not a function definition")
