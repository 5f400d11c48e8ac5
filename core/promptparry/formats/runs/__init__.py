"""Runs as LangSmith's SDK and API write them, read as traces."""

from promptparry.formats.runs.assembly import to_trace
from promptparry.formats.runs.messages import to_messages

__all__ = ["to_messages", "to_trace"]
