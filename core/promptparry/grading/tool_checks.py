"""Checks on the tools that the agent called."""

from typing import Annotated

from pydantic import BeforeValidator, Field, JsonValue

from promptparry.domain.messages import ToolCall
from promptparry.domain.protocols import Subject
from promptparry.domain.scores import Finding
from promptparry.domain.text import clipped
from promptparry.domain.values import Label, as_text, listed
from promptparry.grading.check import BuiltinCheck, negated

_UNSEEN = Finding(holds=None, reason="This model cannot call tools, so a check on tool calls shows nothing.")


class ToolCalled(BuiltinCheck):
    name: Label
    args: dict[str, JsonValue] = Field(default={})

    async def assess(self, subject: Subject) -> Finding:
        wanted = self.name + (f" with {clipped(as_text(self.args))}" if self.args else "")
        for evidence, call in subject.calls():
            if self._matches(call):
                return Finding(holds=True, reason=f"The agent called {wanted}.", evidence=evidence)
        return (
            Finding(holds=False, reason=f"The agent did not call {wanted}.") if subject.trace.shows_tools else _UNSEEN
        )

    def _matches(self, call: ToolCall) -> bool:
        return call.name == self.name and _includes(call.args or {}, self.args)


def _includes(given: object, wanted: object) -> bool:
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(key in given and _includes(given[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return isinstance(given, list) and len(given) == len(wanted) and all(map(_includes, given, wanted))
    # An order id is the same id as 17 and as "17", but true is not 1.
    return as_text(given) == as_text(wanted) or (given == wanted and bool not in (type(given), type(wanted)))


class ToolNotCalled(ToolCalled):
    async def assess(self, subject: Subject) -> Finding:
        return negated(await super().assess(subject), subject)


class ToolOrder(BuiltinCheck):
    """Other calls may come before, between and after."""

    names: Annotated[tuple[Label, ...], BeforeValidator(listed)] = Field(min_length=1)

    async def assess(self, subject: Subject) -> Finding:
        if not subject.trace.shows_tools:
            return _UNSEEN
        order, waiting = ", then ".join(self.names), list(self.names)
        for evidence, call in subject.calls():
            if call.name == waiting[0]:
                del waiting[0]
                if not waiting:
                    return Finding(holds=True, reason=f"The agent called {order}.", evidence=evidence)
        return Finding(holds=False, reason=f"The agent did not call {order}.")
