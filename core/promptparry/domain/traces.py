"""What happened in one run of an agent, and the recorder that keeps it."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field, JsonValue

from promptparry.domain.messages import Message, final_answer
from promptparry.domain.values import Frozen, Text, digest

SpanKind = Literal["chain", "llm", "tool"]


class Usage(Frozen):
    """None means unknown, never zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None


class Span(Frozen):
    id: str
    parent_id: str | None = None
    name: Text
    kind: SpanKind
    start: float
    end: float
    error: Text | None = None
    message: int | None = None
    """The index, in the trace's messages, of the message that this step produced."""
    usage: Usage | None = None
    metadata: dict[str, JsonValue] = Field(default={})


class Trace(Frozen):
    id: str = Field(default_factory=lambda: str(uuid.uuid4()))
    messages: tuple[Message, ...] = ()
    spans: tuple[Span, ...] = ()

    @property
    def output(self) -> str:
        answer = final_answer(self.messages)
        return answer[1] if answer else ""

    @property
    def actions_hash(self) -> str | None:
        """Equal for two traces that called the same tools in the same way. None when no turn was recorded."""
        turns = [message for message in self.messages if message.from_agent]
        return digest([action for message in turns for action in message.actions]) if turns else None

    @property
    def usage(self) -> Usage:
        """The total over the model's replies. A figure that one of them lacks is unknown."""
        replies = [span.usage.model_dump() for span in self.spans if span.usage is not None]
        known = [name for name in Usage.model_fields if replies and all(r[name] is not None for r in replies)]
        return Usage(**{name: sum(reply[name] for reply in replies) for name in known})


@dataclass
class Step:
    """What a target fills in while a span is open."""

    message: int | None = None
    usage: Usage | None = None
    metadata: dict[str, JsonValue] = field(default_factory=dict)


@dataclass
class Recorder:
    """Keeps messages and spans as they happen, so that a crash or time-out still leaves evidence."""

    on_wait: Callable[[float], None] = lambda seconds: None
    waited: float = 0
    messages: list[Message] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    _open: list[str] = field(default_factory=list)

    def add(self, message: Message) -> int:
        self.messages.append(message)
        return len(self.messages) - 1

    def wait(self, seconds: float) -> None:
        """Announce a pause before a retry. It counts toward neither latency nor the time-out."""
        self.waited += seconds
        self.on_wait(seconds)

    @contextmanager
    def span(self, name: str, kind: SpanKind) -> Iterator[Step]:
        step, start, failure = Step(), time.time(), None
        parent = self._open[-1] if self._open else None
        self._open.append(str(uuid.uuid4()))
        try:
            yield step
        except BaseException as error:
            failure = str(error) if isinstance(error, Exception) else "Interrupted"
            raise
        finally:
            id_, end = self._open.pop(), time.time()
            self.spans.append(
                Span(id=id_, parent_id=parent, name=name, kind=kind, start=start, end=end, error=failure, **vars(step))
            )

    def trace(self) -> Trace:
        return Trace(messages=tuple(self.messages), spans=tuple(sorted(self.spans, key=lambda span: span.start)))
