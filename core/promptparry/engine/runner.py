"""One job inside a worker: its model, its concurrency limit, and the batches in which its trials are stored."""

import asyncio
import gc
import logging
from collections.abc import Coroutine, Sequence
from contextlib import AsyncExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from promptparry.domain.errors import CallError, FatalError, PromptParryError
from promptparry.domain.experiments import Experiment, JobKind, State, Status, Trial
from promptparry.domain.messages import Message
from promptparry.domain.models import ModelSettings
from promptparry.domain.protocols import Reply, Request, Target
from promptparry.domain.templates import fill
from promptparry.engine.shards import positions
from promptparry.engine.trial import execute, graded, time_limit
from promptparry.grading.catalogue import Catalogue
from promptparry.grading.grader import Grader
from promptparry.store import backlog, experiments, jobs, trials
from promptparry.store.backlog import Task
from promptparry.store.database import Database

if TYPE_CHECKING:
    from promptparry.llm.chat import Chat

BATCH_SECONDS = 0.1

T = TypeVar("T")
_log = logging.getLogger(__name__)


class Runner:
    """Shared by the shards of a job that run in this worker, so that together they keep its limit."""

    def __init__(self, database: Database, home: Path, experiment: Experiment) -> None:
        assert experiment.job and experiment.setup
        self._database, self._home, self._experiment = database, home, experiment
        self._job, self._setup = experiment.job, experiment.setup
        self._slots = asyncio.Semaphore(self._setup.concurrency)
        self._resources = AsyncExitStack()
        self._target: asyncio.Task[Target] | None = None
        self._judge: asyncio.Task[Chat] | None = None
        self._interruptible: set[asyncio.Task[object]] = set()
        self._ending: tuple[State, str] | None = None
        self._fresh: list[Trial] = []
        self._regraded: list[Trial] = []
        self._message: str | None = None if self._job.kind is JobKind.RUN else ""
        self._storing = asyncio.Lock()
        self._closed = False
        self._ticker = asyncio.create_task(self._tick())

    async def run_shard(self, number: int) -> None:
        try:
            tasks = await asyncio.to_thread(self._backlog, number)
            async with asyncio.TaskGroup() as group:
                for task in tasks:
                    await self._slots.acquire()
                    if self._ending:
                        self._slots.release()
                        break
                    group.create_task(self._perform(task)).add_done_callback(lambda _: self._slots.release())
        except Exception as error:
            self._fail(error)
        await self._store(finished_shard=None if self._ending else number)

    async def close(self) -> None:
        self._closed = True
        await self._ticker
        await self._resources.aclose()
        if self._ending:
            with self._database.write() as session:
                jobs.end(session, self._job.id, *self._ending)

    def _backlog(self, number: int) -> list[Task]:
        with self._database.read() as session:
            return backlog.tasks(session, self._experiment, positions(number, self._setup.repeats))

    async def _perform(self, task: Task) -> None:
        if task.stored:
            trial = await graded(task.stored, task.case, self._grader)
            # A grading that was interrupted must not replace a whole one.
            self._regraded += [] if self._ending else [trial]
            return
        self._target = self._target or self._start(self._connect_target())
        await asyncio.wait([self._target])
        if self._ending or self._target.cancelled():
            return
        experiment = self._experiment
        assert experiment.revision and experiment.dataset
        prompt = fill(experiment.draft or experiment.revision.text, task.case.vars)
        request = Request(prompt, task.case, experiment.dataset.tools)
        running = self._start(execute(self._target.result(), request, task.repeat, self._setup.timeout, self._fail))
        await asyncio.wait([running])
        if not running.cancelled():
            trial = await graded(running.result(), task.case, self._grader)
            self._fresh.append(trial)

    @cached_property
    def _catalogue(self) -> Catalogue:
        return Catalogue(self._home, Path(self._setup.directory))

    @property
    def _grader(self) -> Grader:
        return Grader(self._catalogue, self._ask_judge if self._setup.judge else None)

    async def _ask_judge(self, messages: Sequence[Message], schema: dict[str, Any]) -> Reply:
        """However this fails, the trial that is being graded is kept."""
        if not self._ending:
            asking = self._start(self._judge_reply(messages, schema))
            await asyncio.wait([asking])
            if not asking.cancelled():
                if isinstance(error := asking.exception(), FatalError):
                    self._fail(FatalError(f"The judge could not be asked. {error}"))
                return asking.result()
        raise CallError("The run was stopped. Regrade to ask it again.")

    async def _judge_reply(self, messages: Sequence[Message], schema: dict[str, Any]) -> Reply:
        assert self._setup.judge
        self._judge = self._judge or self._start(self._connect(self._setup.judge))
        chat = await asyncio.shield(self._judge)
        try:
            async with time_limit(self._setup.timeout) as extend:
                return await chat.reply(messages, on_wait=extend, schema=schema)
        except TimeoutError:
            raise CallError(f"It timed out after {self._setup.timeout:g} s.") from None

    def _start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start work that stopping the job interrupts."""
        task = asyncio.create_task(work)
        self._interruptible.add(task)
        task.add_done_callback(self._interruptible.discard)
        return task

    async def _connect(self, model: ModelSettings) -> "Chat":
        from promptparry.llm.chat import connect  # Seconds to import, which regrading can often skip.

        opening = connect(model, self._home, Path(self._setup.directory), self._announce)
        chat = await self._resources.enter_async_context(opening)
        self._announce("")
        return chat

    async def _connect_target(self) -> Target:
        from promptparry.targets.builtin import BuiltinAgent

        setup = self._setup
        chat = await self._connect(setup.model)
        gc.freeze()
        if chat.applied != setup.model:
            self._setup = setup.as_applied(chat.applied)
            with self._database.write() as session:
                experiments.set_setup(session, self._experiment.id, self._setup)
        return BuiltinAgent(chat, setup.model.model, setup.max_steps, chat.applied.tools)

    def _announce(self, message: str) -> None:
        self._message = message

    def _stop(self, state: State, message: str = "") -> None:
        if self._ending is None:
            self._ending = state, message
            for task in self._interruptible - {asyncio.current_task()}:
                task.cancel()

    def _fail(self, error: Exception) -> None:
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, PromptParryError):
            self._stop(State.FAILED, str(error))
        else:
            _log.error("A job failed", exc_info=error)
            self._stop(State.FAILED, f"The run failed unexpectedly ({error!r}). See {self._home / 'worker.log'}.")

    async def _tick(self) -> None:
        while not self._closed:
            await self._store()
            await asyncio.sleep(BATCH_SECONDS)

    async def _store(self, finished_shard: int | None = None) -> None:
        async with self._storing:
            batch = self._fresh, self._regraded, self._message, finished_shard
            self._fresh, self._regraded, self._message = [], [], None
            try:
                if await asyncio.to_thread(self._write, *batch) is not State.RUNNING:
                    self._stop(State.CANCELLED)
            except Exception as error:
                self._fail(error)

    def _write(self, fresh: list[Trial], regraded: list[Trial], message: str | None, shard: int | None) -> State | None:
        """Store a batch if this job still owns the experiment. Returns the job's state, if so."""
        idle = not fresh and not regraded and message is None and shard is None
        with self._database.read() if idle else self._database.write() as session:
            if (job := jobs.current(session, self._job.id)) is None:
                return None
            if message is not None:
                jobs.announce(session, job.id, message)
            if fresh or regraded:
                trials.add(session, self._experiment, fresh, job.id)
                trials.rescore(session, self._experiment, regraded, job.id)
                jobs.advance(session, job.id, sum(t.status is not Status.CANCELLED for t in fresh) + len(regraded))
            if shard is not None:
                jobs.finish_shard(session, job.id, shard)
            return job.state
