"""The built-in agent: a LangGraph loop between the model and simulated tools."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command
from langsmith import tracing_context

from promptparry.domain.errors import CallError
from promptparry.domain.experiments import Status
from promptparry.domain.messages import Message, ToolCall
from promptparry.domain.protocols import Model, Request
from promptparry.domain.templates import fill
from promptparry.domain.traces import Recorder

Answer = Callable[[ToolCall, Request], str]


class _State(TypedDict):
    """One user turn. The messages are in the recorder, where they outlast a crash."""

    steps: Annotated[int, operator.add]


@dataclass(frozen=True)
class _Context:
    request: Request
    recorder: Recorder
    answer: Answer


class BuiltinAgent:
    def __init__(self, model: Model, name: str, max_steps: int, takes_tools: bool = True) -> None:
        self._model, self._name, self._max_steps, self._takes_tools = model, name, max_steps, takes_tools
        graph = StateGraph(_State, context_schema=_Context)
        # The node routes itself: a conditional edge is one more runnable to set up in every step.
        graph.add_node("model", self._call_model, destinations=("tools", END))
        graph.add_node("tools", self._call_tools)
        graph.add_edge(START, "model")
        graph.add_edge("tools", "model")
        self._graph = graph.compile()
        self._edges = tuple((edge.source, edge.target) for edge in self._graph.get_graph().edges)

    async def run(self, request: Request, recorder: Recorder, answer: Answer | None = None) -> Status:
        """`answer` gives the result of each tool call. By default that is the dataset's simulation."""
        turns, context = request.case.turns, _Context(request, recorder, answer or simulate)
        recorder.graph, recorder.shows_tools = self._edges, self._takes_tools
        # Tracing variables in the environment are no request to upload the prompt.
        with tracing_context(enabled=False, parent=False), recorder.span("agent", "chain"):
            recorder.add(Message(role="system", content=request.system_prompt))
            recorder.messages += request.history
            for turn, following in zip(turns, [*turns[1:], None], strict=True):
                recorder.add(turn)
                if turn.role == "user" and not (following and following.scripted):
                    await self._graph.ainvoke(
                        {"steps": 0}, {"recursion_limit": 2 * self._max_steps + 1}, context=context
                    )
                    if recorder.messages[-1].tool_calls:
                        return Status.LIMIT
        return Status.COMPLETED

    async def _call_model(self, state: _State, runtime: Runtime[_Context]) -> Command[str]:
        request, recorder = runtime.context.request, runtime.context.recorder
        with recorder.span(self._name, "llm") as step:
            step.metadata["langgraph_node"] = "model"
            reply = await self._model.reply(
                recorder.messages, request.tools if self._takes_tools else (), recorder.wait, on_text=recorder.on_text
            )
            step.message, step.usage = recorder.add(reply.message), reply.usage
            if reply.problem:
                raise CallError(reply.problem)
        goes_on = reply.message.tool_calls and state["steps"] + 1 < self._max_steps
        return Command(update={"steps": 1}, goto="tools" if goes_on else END)

    async def _call_tools(self, state: _State, runtime: Runtime[_Context]) -> _State:
        request, recorder = runtime.context.request, runtime.context.recorder
        for call in recorder.messages[-1].tool_calls:
            with recorder.span(call.name, "tool") as step:
                step.metadata["langgraph_node"] = "tools"
                result = runtime.context.answer(call, request)
                step.message = recorder.add(Message(role="tool", content=result, tool_call_id=call.id))
        return {"steps": 0}


def simulate(call: ToolCall, request: Request) -> str:
    tool = next((tool for tool in request.tools if tool.name == call.name), None)
    if tool is None:
        return f"Error: there is no tool named {call.name}."
    if (arguments := call.args) is None:
        return "Error: the arguments are not a valid JSON object."
    return fill(request.case.tool_results.get(tool.name, tool.result), arguments)
