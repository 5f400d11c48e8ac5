from pathlib import Path

import pytest

from tests.scripted_server import call_tool
from tests.support import KEY, cli, cli_json, write


def test_sound_and_unconfigured_services_exit_0(server):
    server.script = lambda call: call_tool("lookup_order", {"order_id": "A7"})
    shown = cli("doctor").stdout
    for words in ("Worker: all is well", "'default': all is well", "LangSmith: not set up"):
        assert words in shown
    assert KEY not in shown


@pytest.mark.parametrize(
    ("path", "text", "layer"),
    [("home", "a file", "folder"), ("home/promptparry.db", "junk" * 99, "database"), (".env", "\0\0\0", "settings")],
    ids=["folder", "database", "settings"],
)
def test_a_workspace_that_cannot_be_opened_is_diagnosed(path, text, layer):
    Path(path).parent.mkdir(exist_ok=True)
    write(path, text)
    report = cli_json("doctor", code=1)
    assert [found["failed_layer"] for found in report["diagnoses"] if found["outcome"] == "failed"] == [layer]


def test_an_unreadable_line_and_a_damaged_queue_are_named():
    Path("home").mkdir()
    write("home/queue.db", "junk" * 99)
    write(".env", 'A=1\n\nB="never closed\n')
    shown = cli("doctor", code=1).stdout
    assert "Line 3 of" in shown
    assert "Failed: Settings, Worker." in shown
