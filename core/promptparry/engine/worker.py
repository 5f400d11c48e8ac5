"""The worker process. It serves one owner's queue, and ends when the pipe from that owner closes."""

import gc
import os
import sys
import threading
from collections import Counter
from pathlib import Path

from dbos import DBOS, DBOSPortableJSONSerializer

from promptparry.domain.experiments import State
from promptparry.engine.runner import Runner
from promptparry.engine.shards import APPLICATION, PING, VERSION, WORKFLOW, queue_url
from promptparry.store import experiments, jobs
from promptparry.store.database import Database


class Worker:
    def __init__(self, home: Path) -> None:
        self._home, self._database = home, Database(home)
        self._runners: dict[str, Runner] = {}
        self._shards_at_work: Counter[str] = Counter()

    async def run_shard(self, job_id: str, number: int) -> None:
        runner = self._runners.get(job_id) or self._take_up(job_id)
        if runner is None:
            return
        self._shards_at_work[job_id] += 1
        try:
            await runner.run_shard(number)
        finally:
            self._shards_at_work -= Counter([job_id])
            if job_id not in self._shards_at_work:
                await self._runners.pop(job_id).close()

    def check(self) -> None:
        self._database.check()

    def _take_up(self, job_id: str) -> Runner | None:
        with self._database.write() as session:
            job = jobs.current(session, job_id)
            if job is None or job.state is not State.RUNNING:
                jobs.end(session, job_id, State.CANCELLED)
                return None
            experiment = experiments.get(session, job.experiment_id)
        self._runners[job_id] = Runner(self._database, self._home, experiment)
        return self._runners[job_id]


def _end_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)


def main(home: Path, owner: str) -> None:
    watcher = threading.Thread(target=_end_with_parent, daemon=True)
    watcher.start()
    gc.set_threshold(50_000, 20, 20)
    worker = Worker(home)

    # One step that skips stored trials: a workflow for each trial would cost more than a fast model's call.
    @DBOS.step()
    async def run_trials(job_id: str, number: int) -> None:
        await worker.run_shard(job_id, number)

    @DBOS.workflow(name=WORKFLOW)
    async def run_shard(job_id: str, number: int) -> None:
        await run_trials(job_id, number)

    @DBOS.workflow(name=PING)
    def ping() -> None:
        worker.check()

    DBOS(
        config={
            "name": APPLICATION,
            "system_database_url": queue_url(home),
            "application_version": VERSION,
            "executor_id": owner,
            "serializer": DBOSPortableJSONSerializer(),
            "enable_otlp": False,
            "log_level": "WARNING",
        }
    )
    DBOS.listen_queues([owner])
    DBOS.launch()
    # Two shards of a job at a time, so that the model stays busy while one of them drains.
    DBOS.register_queue(owner, partition_worker_concurrency=2, polling_interval_sec=0.1)
    watcher.join()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
