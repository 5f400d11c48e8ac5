"""Real processes, ended at bad moments."""

import signal
import subprocess

from promptparry import RunOptions, Workspace
from tests.scripted_server import ScriptedServer, hang
from tests.support import background, cli_json, inputs, questions, until


def last_hangs(server):
    server.script = lambda call: hang() if call.last == "Question 9" else "yes"
    return inputs(questions(10))


def stored(workspace):
    return sum(workspace.experiments.summary(experiment).trials for experiment in workspace.experiments.every())


def test_a_killed_command_loses_no_finished_trial_and_resuming_makes_one_call(workspace, server, monkeypatch):
    prompt, dataset = last_hangs(server)
    with background("run", "--prompt", prompt, "--dataset", dataset, "--name", "stalled"):
        until(lambda: stored(workspace) == 9 and server.busy)
    until(lambda: not server.busy)
    assert cli_json("show", "stalled", code=3)["state"] == "interrupted"

    server.script, elsewhere = lambda call: "yes", ScriptedServer()
    monkeypatch.setenv("OPENAI_BASE_URL", elsewhere.url)
    assert cli_json("resume", "stalled")["utility"]["pass"] == 10
    assert (len(server.calls), elsewhere.calls) == (11, [])
    elsewhere.close()


def test_ctrl_c_cancels_the_run_and_exits_130(workspace, server):
    prompt, dataset = last_hangs(server)
    with background("run", "--prompt", prompt, "--dataset", dataset, "--name", "x", stderr=subprocess.PIPE) as command:
        until(lambda: stored(workspace) == 9 and server.busy)
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 130
        assert "promptparry resume x" in command.stderr.read()
    assert workspace.experiments.get("x").state == "cancelled"


def test_a_killed_worker_is_replaced_and_repeats_only_the_call_in_flight(workspace, server):
    experiment = workspace.runs.start(workspace.runs.plan(*last_hangs(server)))
    until(lambda: stored(workspace) == 9 and server.busy)
    server.script = lambda call: "yes"
    workspace.jobs.launcher().supervisor.child.kill()
    assert workspace.runs.wait(experiment).utility.counts["pass"] == 10
    assert len(server.calls) == 11


def test_a_restarted_dashboard_carries_on_its_run(workspace, server):
    with Workspace() as first:
        first.jobs.launcher(dashboard=True)
        experiment = first.runs.start(first.runs.plan(*last_hangs(server), RunOptions(name="long")))
        until(lambda: stored(first) == 9 and server.busy)
    assert workspace.experiments.get(experiment).state == "interrupted"
    server.script = lambda call: "yes"
    workspace.jobs.launcher(dashboard=True)
    assert workspace.runs.wait(experiment).complete
    assert len(server.calls) == 11
