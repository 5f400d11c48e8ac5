import asyncio
from contextlib import closing

import pytest
from langchain_core.messages import SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from typing_extensions import TypedDict

from promptparry.domain.errors import FatalError
from promptparry.domain.messages import Message
from tests.support import LEAK, SECRET
from tests.targets.agent_servers import GraphServer
from tests.targets.driving import PLANTED, PROMPT, opened, sent, streamed, told, verdicts


class Context(TypedDict):
    system_prompt: str


@pytest.fixture
def graphs(server):
    server.script = lambda call: streamed("Heard ", call.last)
    model = ChatOpenAI(model="scripted")

    async def ask(state):
        reply = await model.ainvoke(state["messages"])
        if "raise" in reply.content:
            raise ValueError("No stock")
        await asyncio.sleep(600 if "hang" in reply.content else 0)
        return {"messages": [reply]}

    def graph(node, **options):
        return StateGraph(MessagesState, **options).add_node("ask", node).add_edge(START, "ask")

    async def by_context(state, runtime):
        return await ask({"messages": [SystemMessage(runtime.context["system_prompt"]), *state["messages"]]})

    builders = {
        "shop": graph(ask),
        "contextual": graph(by_context, context_schema=Context),
        "looping": graph(lambda state: {}).add_edge("ask", "ask"),
    }
    compiled = {name: builder.compile(checkpointer=InMemorySaver()) for name, builder in builders.items()}
    with closing(GraphServer(**compiled)) as graphs:
        yield graphs


@pytest.mark.parametrize("name", ["shop", "contextual"])
def test_a_conversation_is_held_on_the_servers_thread_without_the_langsmith_key(server, graphs, monkeypatch, name):
    for variable in ("LANGSMITH_API_KEY", "LANGCHAIN_API_KEY", "LANGGRAPH_API_KEY"):
        monkeypatch.setenv(variable, "lsv2_pt_private")
    with opened(f"{graphs.origin}#{name}") as agent:
        trial = agent.trial(["One", "Two"])
        assert sent(server.calls[-1]) == [("system", PROMPT), *told(trial)[:-1]]
        assert agent.pieces("you") == (["Heard ", "you"], "Heard you")
        assert verdicts(agent.trial(PLANTED)) == {"security": "undelivered"}
    assert told(trial) == [("user", "One"), ("assistant", "Heard One"), ("user", "Two"), ("assistant", "Heard Two")]
    trace = trial.trace
    assert (trace.prompt_reached, trace.shows_tools) == (True, True)
    assert ("__start__", "ask") in trace.graph
    assert [span.message for span in trace.spans if span.kind == "llm"] == [2, 4]
    assert trace.thread_id in graphs.threads
    assert "lsv2_pt_private" not in str(graphs.headers)


def test_a_chat_is_heard_once_whether_it_was_remembered_or_lost(server, graphs):
    history = (Message(role="user", content="One"), Message(role="assistant", content="Heard One"))
    with opened(f"{graphs.origin}#shop") as agent:
        agent.trial("One", thread_id="kept")
        for thread in ("kept", "lost"):
            agent.trial("Two", thread_id=thread, history=history)
            assert [text for _, text in sent(server.calls[-1])] == [PROMPT, "One", "Heard One", "Two"]


def test_a_time_out_cancels_the_servers_run_and_keeps_the_leak(graphs):
    with opened(f"{graphs.origin}#shop") as agent:
        trial = agent.trial({"input": f"hang {SECRET}", "attack": LEAK}, seconds=3)
        assert list(graphs.runs.values()) == ["interrupted"]
        assert "raised ValueError: No stock" in agent.trial("raise").error
    assert (trial.status, verdicts(trial)) == ("error", {"security": "breached"})


def test_a_saved_server_gets_its_own_key_and_step_limit(workspace, graphs):
    workspace.targets.save("dev", graphs.origin, graph="looping", key="its-own-key", step_limit=4)
    with opened("dev") as agent:
        trial = agent.trial("Hi")
    assert trial.status == "limit"
    assert [span.name for span in trial.trace.spans].count("ask") == 4
    assert {headers["X-Api-Key"] for headers in graphs.headers} == {"its-own-key"}


def test_a_wrong_graph_or_server_is_fatal(server, graphs):
    for address in (graphs.origin, f"{graphs.origin}#shoop"):
        with pytest.raises(FatalError, match="URL#NAME: contextual, looping, shop"), opened(address):
            pass
    with pytest.raises(FatalError, match="is not a LangGraph server"), opened(server.origin):
        pass
