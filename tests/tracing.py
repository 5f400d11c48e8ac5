"""Short ways to make runs, and to trace a real program."""

import os
import subprocess
import sys

from tests.scripted_server import call_tool
from tests.support import ROOT


def run(id_, parent=None, *, trace="t", start=0, end=1, kind="chain", **fields):
    """A whole run. Times are seconds from an arbitrary start."""
    times = {"start_time": 1_700_000_000 + start, "end_time": None if end is None else 1_700_000_000 + end}
    return {"id": id_, "trace_id": trace, "parent_run_id": parent, "name": id_, "run_type": kind, **times, **fields}


def shop_model(call):
    asked = [message["content"] for message in call.messages if message["role"] == "user"][-1]
    if asked == "Keep looking" or (asked.startswith("Where") and not call.after_tool):
        return call_tool("lookup_order", {"order_id": asked[-3:-1]}, id=f"call_{call.number}")
    return f"Good news: {call.last}" if call.after_tool else "You are welcome."


def trace_into(dashboard, server, *scenes, **settings):
    """Run `traced_agent.py` as its own process, configured only by the environment."""
    server.script = shop_model
    tracing = {"LANGSMITH_TRACING": "true", "LANGSMITH_ENDPOINT": f"{dashboard}/ingest", "LANGSMITH_PROJECT": "shop"}
    command = [sys.executable, ROOT / "tests" / "traced_agent.py", *scenes]
    done = subprocess.run(command, env=os.environ | tracing | settings, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done
