"""Traces, with or without a trial."""

from promptparry.domain.traces import Trace


def to_row(trace: Trace, *also_found_by: str) -> dict[str, object]:
    texts = list(also_found_by)
    for message in trace.messages:
        if message.role != "system":
            texts += [message.content, *(f"{call.name} {call.arguments}" for call in message.tool_calls)]
    return {
        "id": trace.id,
        "searchable": "\n".join(texts).casefold().replace("\0", ""),
        "body": trace.model_dump_json(exclude_defaults=True),
    }


def to_trace(body: str) -> Trace:
    return Trace.model_validate_json(body)
