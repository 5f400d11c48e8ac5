"""How busy the model is kept, and how time and memory grow with the cases. Run: python -m benchmarks.engine"""

import subprocess
import time
from contextlib import closing, suppress
from typing import NamedTuple

from benchmarks.bench import fresh_folder
from benchmarks.processes import megabytes
from benchmarks.workloads import Workload
from tests.scripted_server import ScriptedServer
from tests.support import background, worker_of


class Measured(NamedTuple):
    seconds: float
    busy: float
    """The share of the model's slots that were in use, from the first request to the last answer."""
    worker_megabytes: float


def measure(work: Workload) -> Measured:
    with closing(ScriptedServer(work.answer)) as server, fresh_folder(server) as folder:
        work.write(folder)
        arguments = "run", "--prompt", "prompt.txt", "--dataset", "cases.json", "--concurrency", work.concurrency
        started, peak = time.perf_counter(), 0.0
        with background(*arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as command:
            worker = worker_of(command)
            while command.poll() is None:
                with suppress(OSError, IndexError):
                    peak = megabytes(worker, peak=True)
                time.sleep(0.05)
        assert (command.returncode, len(server.calls)) == (0, work.calls)
        span = server.calls[-1].at + work.delay - server.calls[0].at
        return Measured(time.perf_counter() - started, work.calls * work.delay / work.concurrency / span, peak)


if __name__ == "__main__":
    slow = Workload(128 * 40, concurrency=128, delay=1)
    print(f"{slow.title} at 1 s a call, 128 at once: the model is {measure(slow).busy:.1%} busy", flush=True)
    # The machine's speed drifts, so the small run is timed on both sides of the large one.
    before, large, after = (measure(Workload(cases)) for cases in (10_000, 100_000, 10_000))
    growth = 2 * large.seconds / (before.seconds + after.seconds)
    print(f"10,000 cases {before.seconds:.0f} and {after.seconds:.0f} s, 100,000 {large.seconds:.0f} s: {growth:.1f} ×")
    print(f"The worker's peak: {before.worker_megabytes:.0f} MB and {large.worker_megabytes:.0f} MB")
