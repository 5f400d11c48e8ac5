"""Storing a job's results in timed batches, which is also how it learns that it should stop."""

import asyncio
import time
from dataclasses import dataclass, field

from promptparry.domain.experiments import Experiment, Job, State, Status, Trial
from promptparry.domain.studies import Probe
from promptparry.domain.text import money
from promptparry.engine.access import Access
from promptparry.engine.control import Control
from promptparry.store import jobs, studies, trials
from promptparry.store.database import Session

BATCH_SECONDS = 0.1
_STALE_SECONDS = 2


@dataclass
class Batch:
    fresh: list[Trial] = field(default_factory=list)
    regraded: list[Trial] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    spent: float = 0
    message: str | None = None
    finished_shards: list[int] = field(default_factory=list)


class Ledger:
    def __init__(self, access: Access, experiment: Experiment, control: Control) -> None:
        assert experiment.job and experiment.setup
        self._access, self._experiment, self._control = access, experiment, control
        self._job, self._setup = experiment.job, experiment.setup
        self.batch = Batch()
        self._spent = self._job.spent
        self._heard_at = -float("inf")
        self._storing = asyncio.Lock()
        self._closed = asyncio.Event()
        self._ticker = asyncio.create_task(self._tick())

    def announce(self, message: str) -> None:
        self.batch.message = message

    def charge(self, dollars: float | None) -> None:
        self.batch.spent += dollars or 0
        self._spent += dollars or 0
        if (cap := self._setup.max_cost) is None:
            return
        if dollars is None:
            self._control.wind_down(State.FAILED, "A reply came without a price, so the spending cap cannot be kept.")
        elif self._spent >= cap:
            self._control.wind_down(
                State.FAILED, f"It reached its spending cap of {money(cap)}. Resume allows as much again."
            )

    async def may_go_on(self) -> bool:
        """After an outage or a freeze, no call is paid for until it is known that its result is still wanted."""
        while time.monotonic() - self._heard_at > _STALE_SECONDS and not self._control.ending:
            await self.store()
        return not self._control.ending

    async def store(self) -> None:
        async with self._storing:
            batch, self.batch = self.batch, Batch()
            transact = self._access.read if batch == Batch() else self._access.write
            started = time.monotonic()
            try:
                job, sharers = await transact(lambda session: self._write(session, batch))
            except Exception as error:
                self._control.fail(error)
                return
            # A slow answer may date from before a freeze.
            self._heard_at = started
            if job is None or job.state is not State.RUNNING:
                self._control.stop(State.CANCELLED)
                return
            self._spent = job.spent + self.batch.spent
            self.charge(0)
            self._control.resize(max(1, self._setup.concurrency // sharers))

    async def close(self) -> None:
        self._closed.set()
        await self._ticker
        if ending := self._control.ending:
            await self._access.write(lambda session: jobs.end(session, self._job.id, *ending))

    async def _tick(self) -> None:
        while not self._closed.is_set():
            await self.store()
            await asyncio.sleep(BATCH_SECONDS)

    def _write(self, session: Session, batch: Batch) -> tuple[Job | None, int]:
        """If this job still owns the experiment, store the batch. Returns the job, and the workers that share it."""
        if (job := jobs.current(session, self._job.id)) is None:
            return None, 1
        if batch.message is not None:
            jobs.announce(session, job.id, batch.message)
        trials.add(session, self._experiment, batch.fresh, job.id)
        trials.rescore(session, self._experiment, batch.regraded, job.id)
        studies.add_probes(session, self._experiment.id, batch.probes)
        done = sum(trial.status is not Status.CANCELLED for trial in batch.fresh) + len(batch.regraded)
        if (done := done + sum(probe.calls for probe in batch.probes)) or batch.spent:
            jobs.advance(session, job.id, done, batch.spent)
        for number in batch.finished_shards:
            jobs.finish_shard(session, job.id, number)
        return job.but(spent=job.spent + batch.spent), max(1, min(self._access.crew(session), job.shards))
