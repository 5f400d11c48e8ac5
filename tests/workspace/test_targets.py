import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from promptparry.domain.errors import InputError
from promptparry.domain.targets import TargetSpec
from tests.support import KEY, write
from tests.targets.agent_servers import Endpoint
from tests.targets.driving import EXAMPLES, code

URL = "http://127.0.0.1:2024"


@pytest.mark.parametrize(
    ("reference", "kind", "graph"),
    [(URL, "server", None), (f"{URL}/api#shop", "server", "shop"), (f"{URL}/", "http", None)],
)
def test_a_urls_form_says_what_is_behind_it(workspace, reference, kind, graph):
    spec = workspace.targets.resolve(reference)
    assert (spec.kind, spec.graph, spec.description) == (kind, graph, reference)
    assert TargetSpec.model_validate_json(spec.model_dump_json()) == spec


def test_the_fingerprint_follows_imports_and_settings_but_not_keys_and_runs_nothing(workspace):
    def conditions():
        return workspace.targets.resolve("shop.agent:reply").conditions

    code("open('imported', 'w')", "shop/__init__.py")
    code("def reply(prompt, messages):\n    from . import words", "shop/agent.py")
    code("WORD = 'old'", "shop/words.py")
    first = conditions()
    code("print('unrelated')", "notes.py")
    write(".env", f"OPENAI_API_KEY={KEY}")
    assert conditions() == first
    code("WORD = 'new'", "shop/words.py")
    second = conditions()
    write(".env", "MODEL=other")
    assert first != second != conditions()
    assert not Path("imported").exists()


def test_a_graph_is_found_by_its_name_in_langgraph_json(workspace):
    code("", "src/shop/__init__.py")
    code("import os\nWORD = os.environ['WORD']", "src/shop/words.py")
    code("from .words import WORD\ndef reply(prompt, messages): return WORD", "src/shop/graph.py")
    graphs = {"shop": {"path": "./src/shop/graph.py:reply"}, "other": "./other.py:graph"}
    write("langgraph.json", {"graphs": graphs, "env": {"WORD": "Fern"}})
    assert workspace.targets.test("shop")[0].startswith("It answered “Fern”")
    with pytest.raises(InputError, match="It has shop, other"):
        workspace.targets.resolve("langgraph.json")


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("support", "no agent named 'support'"),
        ("absent:graph", "no module 'absent'"),
        ("absent.py:graph", "no file"),
        ("localhost:8000", "should be module:attribute"),
        ("langgraph.json", "cannot be read"),
        ("ftp://127.0.0.1/chat", "should start with http"),
        ("http://[", "not a URL"),
        ("http://127.0.0.1:port/", "[Pp]ort"),
        ("http://me:hunter2@127.0.0.1/chat", "cannot hold a key"),
        ("http://127.0.0.1/chat?api_key=hunter2", "cannot hold a key"),
    ],
)
def test_a_bad_reference_is_explained(workspace, reference, cause):
    with pytest.raises(InputError, match=cause) as raised:
        workspace.targets.resolve(reference)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"template": '{"q": {{input}}}'}, "in quotes"),
        ({"template": '{"q": "Hi"}'}, "asked nothing"),
        ({"template": '{"q": "{{input}}", "auth": {"api_key": "hunter2"}}'}, "give that as the key"),
        ({"headers": {"X-Api-Key": "hunter2"}}, "as the key instead"),
        ({"key": "two\nlines"}, "line break"),
    ],
)
def test_bad_settings_save_nothing(workspace, settings, cause):
    with pytest.raises(InputError, match=cause):
        workspace.targets.save("api", f"{URL}/chat", **settings)
    assert workspace.targets.saved() == []


def test_a_key_stays_out_of_the_spec_and_goes_only_to_its_address(workspace):
    targets = workspace.targets
    with closing(Endpoint()) as endpoint:
        targets.save("api", f"{endpoint.url}/a", key=KEY, key_header="X-Token")
        spec = targets.save("api", f"{endpoint.url}/a", key_header="X-Token", headers={"X-Tenant": "acme"})
        assert KEY not in targets.resolve("api").model_dump_json()
        workspace.connections.save("api", endpoint.url, "model")
        targets.test("api")
        targets.save("api", f"{endpoint.url}/b", key_header="X-Token")
        targets.test("api")
    assert [(call.headers.get("X-Token"), call.headers.get("X-Tenant")) for call in endpoint.calls] == [
        (KEY, "acme"),
        (None, None),
    ]
    targets.save("api", spec.address, key=KEY)
    with pytest.raises(InputError, match="already an agent"):
        targets.save("api", URL, replace=False)
    targets.remove("api")
    assert (targets.saved(), targets.has_key(spec)) == ([], False)


def test_a_template_without_the_prompt_has_a_notice(workspace):
    spec = workspace.targets.save("api", f"{URL}/chat", template='{"q": "{{input}}"}')
    assert "never sent" in spec.notices[0]
    assert spec.conditions != workspace.targets.resolve(f"{URL}/chat").conditions
    assert "cannot stand in for refund" in workspace.targets.inspect(spec, {"refund"}).sentences[1]


def test_inspecting_says_which_tools_really_execute_and_asks_the_model_nothing(workspace, server):
    spec = workspace.targets.resolve(f"{EXAMPLES}/shop_graph.py:graph")
    real, stood_in, unplanted, _ = workspace.targets.inspect(spec, {"lookup_order", "search"}).sentences
    assert real == "These tools will really execute: refund."
    assert "stand in for lookup_order. In a case that gives no result for one, it will really execute" in stood_in
    assert "tool_results of search. Attacks in those results will come out undelivered" in unplanted
    assert server.calls == []


def test_inspecting_builds_a_factorys_agent(workspace):
    code("def build(system_prompt):\n    raise KeyError('MODEL')")
    with pytest.raises(InputError, match=r"agent:build: The agent raised KeyError: 'MODEL' \(agent.py, line 2\)"):
        workspace.targets.inspect(workspace.targets.resolve("agent:build"), set())


def test_the_workspace_imports_no_agent_library():
    check = "import sys, promptparry.workspace; sys.exit(bool({'langchain_core', 'langsmith'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", check], check=True)
