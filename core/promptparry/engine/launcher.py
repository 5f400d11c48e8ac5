"""Handing jobs to workers.

A dashboard or command has a worker and a queue of its own, so that a job runs with the environment, and so the keys,
of whoever started it. Where a team's workers are up, jobs go to them instead.
"""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from promptparry.domain.errors import PromptParryError
from promptparry.domain.experiments import Job, State
from promptparry.engine.presence import Presence
from promptparry.engine.process import seats
from promptparry.engine.queue import APPLICATION, PING, TEAM, VERSION, WORKFLOW, queue_url
from promptparry.engine.supervisor import Supervisor
from promptparry.store import jobs, workers
from promptparry.store.database import Database

if TYPE_CHECKING:
    from dbos import DBOSClient, EnqueueOptions, WorkflowHandle

PING_SECONDS = 60


class Launcher:
    def __init__(self, home: Path, database: Database, *, dashboard: bool) -> None:
        """A dashboard carries on the jobs that the last one left. A command leaves such jobs to `resume`."""
        self._home, self._database = home, database
        self._claim = Presence(home, database).claim("dashboard" if dashboard else "command")
        self._guard = threading.Lock()
        self.supervisors: list[Supervisor] = []
        self.defeat: str | None = None
        """Why its worker has gone for good. Its jobs then count as interrupted."""
        with database.write() as session:
            left = jobs.active_for(session, self._claim.queue)
            for job in () if dashboard else left:
                jobs.end(session, job.id, State.INTERRUPTED)
        self.crew()
        for job in left if dashboard else ():
            self.submit(job)

    def crew(self) -> tuple[str, int]:
        """The queue for a new job, and how many workers serve it."""
        if self._database.shared:
            with self._database.read() as session:
                if team := workers.alive(session, TEAM):
                    return TEAM, len(team)
        self._wake()
        return self._claim.queue, len(self.supervisors)

    def submit(self, job: Job) -> None:
        """Safe to repeat: DBOS knows a shard by its id."""
        if job.owner != TEAM:
            self._wake()
        with self._client() as client:
            for number in range(job.shards):
                client.enqueue(_options(WORKFLOW, job.owner, job.id, number), job.id, number)

    def ping(self) -> float:
        """The seconds that a worker takes to answer through the queue."""
        started, (queue, _) = time.monotonic(), self.crew()
        with self._client() as client:
            handle: WorkflowHandle[None] = client.enqueue(_options(PING, queue, str(uuid.uuid4()), 0))
            while (status := handle.get_status().status) in ("ENQUEUED", "PENDING"):
                if self.defeat or time.monotonic() - started > PING_SECONDS:
                    break
                time.sleep(0.05)
        if status != "SUCCESS":
            log = "its output" if queue == TEAM else self._home / "worker.log"
            raise PromptParryError(self.defeat or f"The worker did not answer. See {log}.")
        return time.monotonic() - started

    def close(self) -> None:
        for supervisor in self.supervisors:
            supervisor.close()
        self._claim.release()

    def _wake(self) -> None:
        with self._guard:
            self.supervisors = self.supervisors or [
                Supervisor(self._home, self._database, self._claim.queue, seat, self._give_up) for seat in seats()
            ]

    def _give_up(self, cause: str) -> None:
        self.defeat = cause
        with suppress(PromptParryError), self._database.write() as session:
            for job in jobs.active_for(session, self._claim.queue):
                jobs.end(session, job.id, State.FAILED, cause)
        self._claim.release()

    @contextmanager
    def _client(self) -> Iterator["DBOSClient"]:
        from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer  # A second to import.

        url = queue_url(self._home, self._database)
        with self._database.explained():
            DBOS.migrate(url)
            client = DBOSClient(
                system_database_url=url, serializer=DBOSPortableJSONSerializer(), application_name=APPLICATION
            )
            try:
                yield client
            finally:
                client.destroy()


def _options(workflow: str, queue: str, job_id: str, number: int) -> "EnqueueOptions":
    return {
        "workflow_name": workflow,
        "queue_name": queue,
        "queue_partition_key": job_id,
        "workflow_id": f"{job_id}/{number}",
        "app_version": VERSION,
    }
