import sys
from pathlib import Path

import pytest

from promptparry import InputError
from tests.support import inputs, write

CHECKS = """
import sys

def brief(trial, most):
    if trial["case"]["id"] == "exits":
        sys.exit(1)
    if trial["case"]["id"] == "vague":
        return "no"
    return {"holds": len(trial["output"]) <= most, "score": len(trial["output"])}
"""


@pytest.fixture
def configured(workspace, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    module = f"checks_{Path.cwd().name}"
    (workspace.home / "config.toml").write_text(f'[checks]\nbrief = "{module}:brief"\ngone = "no_such_module:f"')
    return write(f"{module}.py", CHECKS)


def test_a_configured_function_grades_and_an_edit_to_it_applies_on_regrading(workspace, server, configured):
    cases = [{"id": id, "input": "Hi", "checks": [{"type": "brief", "most": 5}]} for id in ("fine", "exits", "vague")]
    experiment = workspace.runs.run(*inputs(cases)).experiment
    fine, exits, vague = workspace.experiments.trials(experiment)
    assert (fine.verdict("utility"), fine.numbers) == ("pass", {"brief": 2})
    assert (exits.verdict("utility"), vague.verdict("utility")) == ("unscored", "unscored")

    configured.write_text("async def brief(trial, most):\n    return False")
    assert workspace.runs.wait(workspace.runs.regrade(experiment).experiment).utility.counts["fail"] == 3
    assert len(server.calls) == 3


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"type": "evil:run"}, "no check of type"),
        ({"type": "brief", "least": 1}, "do not fit"),
        ({"type": "gone"}, "could not be imported"),
    ],
)
def test_a_dataset_can_name_only_what_the_configuration_does(workspace, configured, check, cause):
    write("evil.py", "open('ran', 'w')")
    with pytest.raises(InputError, match=cause):
        workspace.datasets.read(inputs([{"input": "Hi", "checks": [check]}])[1])
    assert not Path("ran").exists()
