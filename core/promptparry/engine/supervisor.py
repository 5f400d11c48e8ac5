"""Keeping a worker process alive for as long as this one is."""

import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from promptparry.engine import process
from promptparry.engine.queue import TEAM, Farewell, queue_path
from promptparry.store.database import Database
from promptparry.store.sqlite import use_wal

CRASHES_IN_A_MINUTE = 3
_CAUSES: dict[int, str] = {
    Farewell.DISK_FULL: "The database's disk is full or failing. What was stored is safe: make room, then resume.",
    Farewell.NO_DATABASE: "The database cannot be reached. What was stored is safe: resume when it is back.",
}


class Supervisor:
    def __init__(
        self, home: Path, database: Database, queue: str, seat: process.Seat, on_defeat: Callable[[str], None]
    ) -> None:
        """`on_defeat` is told why, when starting the worker again would not help."""
        self._home, self._database, self._queue, self._on_defeat = home, database, queue, on_defeat
        self._seat, self._guard = seat, threading.Lock()
        self._closed = False
        self._crashes: list[float] = []
        if not database.shared:
            with FileLock(home / "migration.lock"):
                use_wal(queue_path(home))
        self.child = self._start()
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        with self._guard:
            self._closed = True
            self.child.kill()
            self.child.wait()

    def _start(self) -> subprocess.Popen[bytes]:
        log = None if self._queue == TEAM else self._home / "worker.log"
        return process.start(self._home, self._queue, self._seat, self._database.url, log)

    def _watch(self) -> None:
        """Replace a worker that died. DBOS hands the shards that were under way to another."""
        while True:
            code = self.child.wait()
            if self.child.stdin:
                self.child.stdin.close()
            self._crashes = [moment for moment in self._crashes if moment > time.monotonic() - 60] + [time.monotonic()]
            with self._guard:
                if self._closed:
                    return
                if code in _CAUSES or len(self._crashes) >= CRASHES_IN_A_MINUTE:
                    break
                self.child = self._start()
        log = "" if self._queue == TEAM else f" See {self._home / 'worker.log'}."
        self._on_defeat(_CAUSES.get(code, f"The worker keeps crashing.{log}"))
