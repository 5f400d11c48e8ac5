"""A user's own LangGraph program, which knows nothing of PromptParry. Run it with the names of its scenes."""

import operator
import sys
import threading
from contextlib import suppress
from typing import Annotated, TypedDict

from langchain_core.tools import tool
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def lookup_order(order_id: str) -> str:
    """Fetch an order."""
    return f"Order {order_id} has shipped."


def shop(temperature=0):
    model = ChatOpenAI(model="scripted", temperature=temperature).bind_tools([lookup_order])
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke([("system", "Help."), *state["messages"]])]})
    graph.add_node("tools", ToolNode([lookup_order]))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer=InMemorySaver(), name="shop")


def chat():
    agent, config = shop(), {"configurable": {"thread_id": "ann"}, "metadata": {"db_password": "hunter2"}}
    agent.invoke({"messages": [("user", "Where is order A7?")]}, config)
    agent.invoke({"messages": [("user", "Thank you")]}, config)


def staging():
    config = {"configurable": {"thread_id": "bob"}, "metadata": {"region": "staging"}}
    shop(temperature=1).invoke({"messages": [("user", "Where is order B2?")]}, config)


def stuck():
    with suppress(GraphRecursionError):
        config = {"configurable": {"thread_id": "cy"}, "recursion_limit": 9}
        shop().invoke({"messages": [("user", "Keep looking")]}, config)


class Report(TypedDict):
    topic: str
    notes: Annotated[list[str], operator.add]
    summary: str


def research():
    both = threading.Barrier(2)

    def search(name):
        return lambda state: (both.wait(30), {"notes": [f"{name} on {state['topic']}"]})[1]

    inner = StateGraph(Report).add_node("draft", lambda state: {"summary": f"{len(state['notes'])} notes"})
    graph = StateGraph(Report).add_node("web", search("web")).add_node("wiki", search("wiki"))
    graph.add_node("write", inner.add_edge(START, "draft").compile())
    graph.add_edge(START, "web").add_edge(START, "wiki").add_edge(["web", "wiki"], "write")
    graph.compile(name="research").invoke({"topic": "ferns"})


if __name__ == "__main__":
    for scene in sys.argv[1:]:
        globals()[scene]()
    wait_for_all_tracers()
