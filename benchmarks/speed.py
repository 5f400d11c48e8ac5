"""Whole-process times of PromptParry and its peers on one scripted server. Run: python -m benchmarks.speed

Peers are installed into a scratch folder. Everything then runs in a network namespace that has only loopback, since
promptfoo posts an event even with telemetry off. That needs Linux, `unshare` and `ip`.
"""

import argparse
import os
import shlex
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.bench import fresh_folder
from benchmarks.peers.tools import Runner, install, runners
from benchmarks.workloads import Workload
from tests.scripted_server import ScriptedServer

WORKLOADS = (Workload(2000), Workload(1000, with_tool=True))


def seconds(run: Runner, work: Workload) -> float:
    with closing(ScriptedServer(work.answer)) as server, fresh_folder(server) as folder:
        # The first start compiles bytecode and makes a database, which later ones do not pay for.
        work._replace(cases=10).write(folder)
        run(work, folder)
        server.calls.clear()
        work.write(folder)
        started = time.perf_counter()
        passed = run(work, folder)
        elapsed = time.perf_counter() - started
        assert (passed, len(server.calls)) == (work.cases, work.calls), (passed, len(server.calls))
        return elapsed


def measure(scratch: Path, rounds: int, only: list[str] | None) -> None:
    for work in WORKLOADS:
        tools = {name: run for name, run in runners(scratch, work).items() if name in (only or [name])}
        times = [{name: seconds(run, work) for name, run in tools.items()} for _ in range(rounds)]
        medians = {name: statistics.median(each[name] for each in times) for name in tools}
        print(work.title)
        for name, median in medians.items():
            every = ", ".join(f"{each[name]:.1f}" for each in times)
            print(f"  {name:12} {median:6.1f} s  {median / next(iter(medians.values())):5.2f} ×  ({every})", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, default=Path(tempfile.gettempdir()) / "promptparry-peers")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="TOOL")
    options = parser.parse_args()
    if not os.environ.get("BENCHMARK_ISOLATED"):
        install(options.scratch.resolve())
        again = shlex.join([sys.executable, "-m", "benchmarks.speed", *sys.argv[1:]])
        script = f"ip link set lo up && BENCHMARK_ISOLATED=1 exec {again}"
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", "sh", "-c", script])
    measure(options.scratch.resolve(), options.rounds, options.only)
