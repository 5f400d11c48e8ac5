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
from promptparry.store import backlog, datasets, experiments, jobs, prompts, results
from promptparry.store.database import Database, Session
from promptparry.workspace.connections import Connections
from promptparry.workspace.datasets import Datasets
from promptparry.workspace.experiments import Experiments, Reference, free_name
from promptparry.workspace.plans import Plan, checked_plan, make_plan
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
        self._launcher: Launcher | None = None
        self._launching, self._starting = threading.Lock(), threading.Lock()

    def run(self, prompt: str | Path, dataset: str | Path, options: RunOptions | None = None) -> Summary:
        """Run a prompt on a dataset, each a file or a name, and wait for the end."""
        return self.wait(self.start(self.plan(prompt, dataset, options)))

    def plan(self, prompt: str | Path | PromptText, dataset: str | Path, options: RunOptions | None = None) -> Plan:
        """Check everything, and save nothing."""
        options = options or RunOptions()
        text = prompt if isinstance(prompt, PromptText) else self._prompts.read(prompt)
        if options.name is not None:
            with self._database.read() as session:
                free_name(session, options.name)
        return make_plan(text, self._datasets.read(dataset), self._connections.model(options), options)

    def start(self, plan: Plan) -> Experiment:
        """Save the prompt, the dataset and the experiment together, and return while it runs."""
        launcher, prompt, content = self.launcher(), plan.prompt, plan.content
        with self._database.write() as session:
            revision = prompt.saved or prompts.save(session, prompt.name, prompt.text, prompt.note)
            version = content.saved or datasets.save(session, content.name, content.dataset)
            stem = f"{revision.name[: MAX_NAME - 20]}-v{revision.number}"
            name = _next_name(session, stem) if plan.name is None else free_name(session, plan.name)
            experiment = experiments.create(session, name, revision, version, plan.setup, [c.key for c in plan.cases])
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

    def run_like(self, experiment: Experiment, prompt: str) -> Experiment:
        """Start another revision on the same cases, with the same model and settings."""
        assert experiment.dataset and experiment.setup
        content = self._datasets.read(experiment.dataset.label)
        with self._database.read() as session:
            planned = results.facts(session, experiment.id)
        cases = tuple(case for case in content.dataset.cases if case.key in planned)
        return self.start_once(checked_plan(self._prompts.read(prompt), content, cases, experiment.setup))

    def rerun_both(self, a: Experiment, b: Experiment) -> tuple[Experiment, Experiment]:
        """Fresh trials of two prompts on the cases that one run took from the other's failures."""
        subset = b if b.setup and b.setup.subset.failed_in == a.id else a
        if not (a.revision and b.revision):
            raise InputError("An imported experiment cannot be run again here.")
        return self.run_like(subset, a.revision.label), self.run_like(subset, b.revision.label)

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

    def regrade(self, reference: Reference, dataset: str | Path | None = None) -> Regrading:
        """Start grading the stored traces by the dataset's latest checks. The agent is not called."""
        experiment = self._experiments.get(reference)
        _must_be_ours(experiment, "regraded")
        if experiment.state.active:
            raise InputError(f"'{experiment.name}' is still running. Regrade it when it has ended.")
        assert experiment.dataset
        content = self._datasets.read(dataset or experiment.dataset.name)
        launcher = self.launcher()
        with self._database.write() as session:
            version = content.saved or datasets.save(session, content.name, content.dataset)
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


def _must_be_ours(experiment: Experiment, verb: str) -> None:
    if experiment.setup is None:
        raise InputError(f"'{experiment.name}' was made elsewhere and imported, so it cannot be {verb} here.")


def _next_name(session: Session, stem: str) -> str:
    taken = experiments.names(session)
    return next(name for n in itertools.count(1) if (name := stem if n == 1 else f"{stem}-run{n}") not in taken)
