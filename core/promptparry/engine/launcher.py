"""Starting a worker for this process, and handing jobs to it.

Each dashboard and command has a worker and a queue of its own, so a job runs with the environment, and so the keys,
of whoever started it. An owner holds a file lock while it lives, which tells others that its jobs are being worked on.
"""

import itertools
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from promptparry.domain.errors import PromptParryError
from promptparry.domain.experiments import Job, State
from promptparry.engine.shards import APPLICATION, PING, VERSION, WORKFLOW, queue_path, queue_url
from promptparry.store import jobs
from promptparry.store.database import Database, use_wal

if TYPE_CHECKING:
    from dbos import DBOSClient, EnqueueOptions

CRASHES_IN_A_MINUTE = 3
PING_SECONDS = 60


def _lock(home: Path, owner: str) -> FileLock:
    return FileLock(home / "owners" / f"{owner}.lock", thread_local=False)


def is_alive(home: Path, owner: str) -> bool:
    try:
        with _lock(home, owner).acquire(timeout=0.02, poll_interval=0.005):
            return False
    except Timeout:
        return True


class Launcher:
    def __init__(self, home: Path, database: Database, *, dashboard: bool) -> None:
        """A dashboard carries on the jobs that the last one left. A command leaves such jobs to `resume`."""
        self._home, self._database = home, database
        for slot in itertools.count():
            self.owner = f"{'dashboard' if dashboard else 'command'}-{slot}"
            self._lock = _lock(home, self.owner)
            try:
                self._lock.acquire(timeout=0.1, poll_interval=0.005)
                break
            except Timeout:
                continue
        with database.write() as session:
            left = jobs.active_for(session, self.owner)
            for job in () if dashboard else left:
                jobs.end(session, job.id, State.INTERRUPTED)
        self._guard = threading.Lock()
        self._closed = False
        self._child: subprocess.Popen[bytes] | None = None
        self._crashes: list[float] = []
        self._wake()
        for job in left if dashboard else ():
            self.submit(job)

    def submit(self, job: Job) -> None:
        """Safe to repeat: DBOS knows a shard by its id."""
        with self._client() as client:
            for number in range(job.shards):
                client.enqueue(self._options(WORKFLOW, job.id, number), job.id, number)

    def ping(self) -> float:
        """The seconds that the worker takes to answer through the queue."""
        started = time.monotonic()
        with self._client() as client:
            handle = client.enqueue(self._options(PING, str(uuid.uuid4()), 0))
            while (status := handle.get_status().status) in ("ENQUEUED", "PENDING"):
                if time.monotonic() - started > PING_SECONDS:
                    break
                time.sleep(0.05)
        if status != "SUCCESS":
            raise PromptParryError(f"The worker did not answer. See {self._home / 'worker.log'}.")
        return time.monotonic() - started

    def _options(self, workflow: str, job_id: str, number: int) -> "EnqueueOptions":
        return {
            "workflow_name": workflow,
            "queue_name": self.owner,
            "queue_partition_key": job_id,
            "workflow_id": f"{job_id}/{number}",
            "app_version": VERSION,
        }

    @contextmanager
    def _client(self) -> Iterator["DBOSClient"]:
        from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer  # A second to import.

        self._wake()
        url = queue_url(self._home)
        DBOS.migrate(url)
        client = DBOSClient(
            system_database_url=url, serializer=DBOSPortableJSONSerializer(), application_name=APPLICATION
        )
        try:
            yield client
        finally:
            client.destroy()

    def close(self) -> None:
        with self._guard:
            self._closed = True
            if self._child:
                self._child.kill()
                self._child.wait()
        self._lock.release()

    def _wake(self) -> None:
        with self._guard:
            if self._child is None and not self._closed:
                with FileLock(self._home / "migration.lock"):
                    use_wal(queue_path(self._home))
                with (self._home / "worker.log").open("ab") as log:
                    # In a session of its own, Ctrl-C reaches only us, and we cancel the job in good order.
                    self._child = subprocess.Popen(
                        [sys.executable, "-P", "-m", "promptparry.engine.worker", str(self._home), self.owner],
                        stdin=subprocess.PIPE,
                        stdout=log,
                        stderr=log,
                        start_new_session=True,
                    )
                threading.Thread(target=self._supervise, args=(self._child,), daemon=True).start()

    def _supervise(self, child: subprocess.Popen[bytes]) -> None:
        """Replace a worker that died. DBOS hands the new one the shards that were under way."""
        with child:
            child.wait()
        with self._guard:
            self._child = None
            if self._closed:
                return
        self._crashes = [moment for moment in self._crashes if moment > time.monotonic() - 60] + [time.monotonic()]
        if len(self._crashes) < CRASHES_IN_A_MINUTE:
            self._wake()
            return
        with self._database.write() as session:
            for job in jobs.active_for(session, self.owner):
                jobs.end(session, job.id, State.FAILED, f"The worker keeps crashing. See {self._home / 'worker.log'}.")
