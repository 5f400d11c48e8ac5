"""Starting, following and stopping the work on experiments."""

import itertools
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from promptparry.domain.errors import InputError
from promptparry.domain.experiments import Experiment, Job, JobKind, RunOptions, State
from promptparry.domain.results import Summary
from promptparry.domain.text import counted
from promptparry.domain.values import MAX_NAME
from promptparry.engine.launcher import Launcher
from promptparry.engine.shards import shard_count
from promptparry.grading.catalogue import judge_calls
from promptparry.store import backlog, datasets, experiments, jobs, prompts
from promptparry.store.database import Database, Session
from promptparry.workspace.connections import Connections
from promptparry.workspace.datasets import DatasetContent, Datasets
from promptparry.workspace.experiments import Experiments, Reference, free_name
from promptparry.workspace.plans import Plan, Planner
from promptparry.workspace.prompts import Prompts, PromptText

_POLL_SECONDS = 0.1


class Regrading(NamedTuple):
    experiment: Experiment
    unmatched: int

    @property
    def notice(self) -> str | None:
        cases = counted(self.unmatched, "case")
        return f"The old checks stay for {cases} that the dataset has edited or dropped." if self.unmatched else None


class Runs:
    def __init__(
        self,
        database: Database,
        home: Path,
        prompts: Prompts,
        datasets: Datasets,
        connections: Connections,
        experiments: Experiments,
    ) -> None:
        self._database, self._home = database, home
        self._prompts, self._datasets, self._connections, self._experiments = (
            prompts,
            datasets,
            connections,
            experiments,
        )
        self._planner = Planner(datasets, connections, experiments)
        self._launcher: Launcher | None = None
        self._launching, self._starting = threading.Lock(), threading.Lock()

    def run(self, prompt: str | Path, dataset: str | Path, options: RunOptions | None = None) -> Summary:
        """Run a prompt on a dataset, each a file or a name, and wait for the end."""
        return self.wait(self.start(self.plan(prompt, dataset, options)))

    def plan(
        self, prompt: str | Path | PromptText, dataset: str | Path | DatasetContent, options: RunOptions | None = None
    ) -> Plan:
        """Check everything, and save nothing."""
        options = options or RunOptions()
        text = prompt if isinstance(prompt, PromptText) else self._prompts.read(prompt)
        if options.name is not None:
            with self._database.read() as session:
                free_name(session, options.name)
        content = dataset if isinstance(dataset, DatasetContent) else self._datasets.read(dataset)
        return self._planner.plan(text, content, options)

    def start(self, plan: Plan) -> Experiment:
        """Save the prompt, the dataset and the experiment together, and return while it runs."""
        self._datasets.validate(plan.cases, plan.content.source)
        launcher = self.launcher()
        with self._database.write() as session:
            experiment = _save(session, plan)
            job = self._new_job(session, experiment, JobKind.RUN)
        launcher.submit(job)
        return self._experiments.get(experiment)

    def start_once(self, plan: Plan) -> Experiment:
        """Like `start`, but a double click or a second tab gets the run that is under way."""
        with self._starting:
            for running in self._experiments.of_prompt(plan.prompt.name):
                same_text = running.revision and running.revision.text == plan.prompt.text
                if (
                    running.state.active
                    and same_text
                    and (running.dataset, running.setup) == (plan.content.saved, plan.setup)
                ):
                    return running
            return self.start(plan)

    def resume(self, reference: Reference) -> Experiment:
        """Start the trials that are missing or errored. One that is running already just goes on."""
        experiment = self._experiments.get(reference)
        if experiment.state.active:
            return experiment
        with self._database.read() as session:
            if not backlog.size(session, experiment, JobKind.RUN):
                return experiment
        _must_be_ours(experiment, "resumed")
        launcher = self.launcher()
        with self._database.write() as session:
            job = self._new_job(session, experiment, JobKind.RUN)
        launcher.submit(job)
        return self._experiments.get(experiment)

    def regrade(
        self, reference: Reference, dataset: str | Path | None = None, options: RunOptions | None = None
    ) -> Regrading:
        """Start grading the stored traces by the dataset's latest checks. The agent is not called.

        Of `options`, only the judge counts. By default it is the one that the experiment had.
        """
        experiment = self._experiments.get(reference)
        _must_be_ours(experiment, "regraded")
        if experiment.state.active:
            raise InputError(f"'{experiment.name}' is still running. Regrade it when it has ended.")
        assert experiment.dataset and experiment.setup
        content, setup = self._datasets.read(dataset or experiment.dataset.name), experiment.setup
        self._datasets.validate(content.dataset.cases, content.source)
        options = options or RunOptions()
        if options.judge_model or options.judge_connection or (judge_calls(content.dataset.cases) and not setup.judge):
            setup = setup.but(judge=self._connections.judge(options, setup.model))
        launcher = self.launcher()
        with self._database.write() as session:
            version = content.saved or datasets.save(session, content.name, content.dataset)
            experiments.set_setup(session, experiment.id, setup)
            matched = experiments.adopt_checks(session, experiment.id, version)
            if not matched:
                raise InputError(f"No case in {content.source} has the id and input of one in '{experiment.name}'.")
            unmatched = experiments.case_count(session, experiment.id) - matched
            job = self._new_job(session, experiments.get(session, experiment.id), JobKind.REGRADE)
        launcher.submit(job)
        return Regrading(self._experiments.get(experiment), unmatched)

    def cancel(self, reference: Reference) -> None:
        """Ask the job to stop. Trials under way are kept as far as they came."""
        if job := self._experiments.get(reference).job:
            with self._database.write() as session:
                jobs.end(session, job.id, State.STOPPING if job.state.active else State.CANCELLED)

    def wait(self, reference: Reference, on_progress: Callable[[Job], None] | None = None) -> Summary:
        while (experiment := self._experiments.get(reference)).job and experiment.state.active:
            if on_progress and experiment.job:
                on_progress(experiment.job)
            time.sleep(_POLL_SECONDS)
        return self._experiments.summary(experiment)

    def ping(self) -> float:
        """The seconds that a worker takes to answer. Raises `PromptParryError` when none does."""
        return self.launcher().ping()

    def launcher(self, *, dashboard: bool = False) -> Launcher:
        """This process's worker, started on first use."""
        with self._launching:
            self._launcher = self._launcher or Launcher(self._home, self._database, dashboard=dashboard)
            return self._launcher

    def close(self) -> None:
        if self._launcher:
            self._launcher.close()
            self._launcher = None

    def _new_job(self, session: Session, experiment: Experiment, kind: JobKind) -> Job:
        assert experiment.setup
        shards = shard_count(experiments.case_count(session, experiment.id), experiment.setup.repeats)
        total = backlog.size(session, experiment, kind)
        return jobs.create(session, experiment.id, kind, self.launcher().owner, shards, total)


def _save(session: Session, plan: Plan) -> Experiment:
    prompt, content, case_ids = plan.prompt, plan.content, [case.key for case in plan.cases]
    if plan.parent:
        return experiments.create_retry(session, plan.parent, prompt.text, plan.setup, *case_ids)
    revision = prompt.saved or prompts.save(session, prompt.name, prompt.text, prompt.note)
    version = content.saved or datasets.save(session, content.name, content.dataset)
    stem = f"{revision.name[: MAX_NAME - 30]}-v{revision.number}" + "-confirm" * plan.setup.subset.confirm
    name = _next_name(session, stem) if plan.name is None else free_name(session, plan.name)
    return experiments.create(session, name, revision, version, plan.setup, case_ids)


def _must_be_ours(experiment: Experiment, verb: str) -> None:
    if experiment.setup is None:
        raise InputError(f"'{experiment.name}' was made elsewhere and imported, so it cannot be {verb} here.")


def _next_name(session: Session, stem: str) -> str:
    taken = experiments.names(session)
    return next(name for n in itertools.count(1) if (name := stem if n == 1 else f"{stem}-run{n}") not in taken)
