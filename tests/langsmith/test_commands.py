import json
import re

from langchain_core.prompts import ChatPromptTemplate
from typer.testing import CliRunner

from promptparry.cli.main import app
from tests.langsmith.scenes import evaluated, failing, mend, shop_run, sums
from tests.langsmith_state import Refusal
from tests.manual import commands
from tests.support import cli, cli_json, imported, outcomes, write


def command(*arguments, code=0):
    """In this process, since each new one takes seconds to import the SDK."""
    done = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert done.exit_code == code, done.output
    return done


def test_pulling_scoring_and_comparing(sdk):
    dataset = sums(sdk)
    a, b = evaluated(sdk, dataset, "a"), evaluated(sdk, dataset, "b", wrong=[1])
    assert "1 dataset, 0 prompts and 2 experiments" in command("langsmith", "pull").stdout
    assert "correct 0.75 (of 4)" in command("langsmith", "list").stdout
    assert "Its keys are: correct, leaked" in command("langsmith", "pull", "--experiment", a).stderr
    command("langsmith", "pull", "--experiment", b)
    command("compare", a, b, "--fail-on", "regression", code=3)
    pulled = command("langsmith", "pull", "--experiment", b, "--dataset", "sums", "--utility", "correct>=1", "--json")
    assert [item["state"] for item in json.loads(pulled.stdout)] == ["cached", "cached"]
    command("compare", a, b, "--fail-on", "regression", code=1)
    assert "held when leaked is at most 0" in command("langsmith", "score", a, "--security", "leaked<=0").stdout
    assert json.loads(command("show", b, "--json").stdout)["security"]["held"] == 4
    for bad in (["pull", "--dataset", "nope"], ["pull", "--utility", "a>=1"], ["push"], ["push", "nope"]):
        command("langsmith", *bad, code=2)


def test_a_refused_push_exits_1_without_a_traceback_and_the_next_gives_the_link(smith, workspace):
    imported(workspace, "mine", outcomes("pf"))
    smith.before = failing("POST", "/feedback", Refusal(422, "Bad score"))
    assert "Bad score" in cli("langsmith", "push", "mine", code=1).stderr
    mend(smith)
    assert "compare?selectedSessions=" in command("langsmith", "push", "mine").stdout
    assert "Nothing was imported" in command("langsmith", "pull", "--experiment", "mine").stdout
    assert "when it ends: on" in command("langsmith", "settings", "--push-runs", "on").stdout
    smith.before = failing("GET", "/", Refusal(401))
    command("langsmith", "pull", code=1)
    assert "when it ends: off" in command("langsmith", "settings", "--push-runs", "off").stdout


def test_what_only_langsmith_has_is_fetched_on_first_use_and_a_run_is_pushed_when_it_ends(sdk, smith, server):
    dataset = sums(sdk)
    theirs = evaluated(sdk, dataset, "a")
    command("langsmith", "pull")
    command("langsmith", "settings", "--push-runs", "on")
    assert json.loads(command("show", theirs, "--json", code=3).stdout)["trials"] == 4
    server.script = lambda call: "2"
    run = ("run", "--prompt", write("adder.txt", "Add."), "--dataset", "sums", "--name")
    assert cli_json(*run, "mine")["utility"]["pass"] == 1
    assert sdk.read_project(project_name="mine").reference_dataset_id == dataset.id
    assert json.loads(command("compare", theirs, "mine", "--json").stdout)["paired"] == 4

    smith.before = failing("POST", "/sessions", Refusal(422, "Not today"))
    assert re.search("not pushed.*Not today", cli(*run, "second").stderr, re.DOTALL)


def test_the_commands_in_the_manual_run(sdk, server, workspace):
    orders = sums(sdk, name="orders")
    version = next(sdk.list_dataset_versions(dataset_id=orders.id))
    sdk.update_dataset_tag(dataset_id=orders.id, as_of=version.as_of, tag="prod")
    for text in ("One", "Two", "Three"):
        sdk.push_prompt("support", object=ChatPromptTemplate([("system", text)]))
    ours = shop_run(workspace, server, "support-v3")
    names = {"baseline-3f2a": evaluated(sdk, orders), "ID": next(workspace.experiments.trials(ours)).trace.id}
    said = [command(*(names.get(word, word) for word in line)).stdout for line in commands("langsmith.md")]
    assert "compare?selectedSessions=" in said[-3]
    assert workspace.experiments.summary(names["baseline-3f2a"]).security.rate == 1
