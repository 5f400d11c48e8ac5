import pytest

from promptparry import InputError, RunOptions
from tests.scripted_server import fail
from tests.support import write


def test_a_saved_key_is_private_and_goes_only_to_the_address_it_was_saved_for(workspace, server):
    workspace.connections.save("mine", server.url, "scripted", key=" sk-mine\n")
    assert (workspace.home / "keys.json").stat().st_mode & 0o077 == 0
    workspace.connections.save("mine", f"{server.url}/chat/completions", "other", tools=False)
    assert workspace.connections.test("mine").outcome == "passed"
    workspace.connections.save("mine", f"{server.origin}/elsewhere", "other", tools=False)
    workspace.connections.test("mine")
    assert [call.headers["Authorization"] for call in server.calls] == ["Bearer sk-mine", "Bearer none"]


def test_testing_a_connection_names_the_cause(workspace, server):
    server.script = lambda call: fail(401)
    assert "refused the key" in workspace.connections.test("default").failure.detail


@pytest.mark.parametrize("address", ["localhost:11434", "https://me:pw@llm.example/v1", "https://llm.example/v1?key=k"])
def test_an_address_without_a_scheme_or_with_a_secret_is_refused(workspace, address):
    with pytest.raises(InputError, match="base_url"):
        workspace.connections.save("mine", address, "scripted")


def test_the_model_is_embedded_until_a_connection_is_set(workspace, monkeypatch):
    assert workspace.connections.model(RunOptions()).model == "local"
    with pytest.raises(InputError, match="No connection is set"):
        workspace.connections.model(RunOptions(model="gpt-4o"))
    write(".env", "OPENAI_BASE_URL=http://127.0.0.1:1/v1\nPROMPTPARRY_MODEL=from-file")
    monkeypatch.setenv("PROMPTPARRY_MODEL", "from-environment")
    model = workspace.connections.model(RunOptions())
    assert (model.base_url, model.model) == ("http://127.0.0.1:1/v1", "from-environment")
