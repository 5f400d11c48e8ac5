"""The Python API that the pages and the commands both call."""

from pathlib import Path
from typing import Self

from promptparry.domain.errors import InputError
from promptparry.domain.settings import Settings
from promptparry.store.database import Database
from promptparry.workspace.comparisons import Comparisons
from promptparry.workspace.connections import Connections
from promptparry.workspace.dataset_edits import DatasetEdits
from promptparry.workspace.datasets import Datasets
from promptparry.workspace.example import add_example
from promptparry.workspace.experiments import Experiments
from promptparry.workspace.langsmith import LangSmith
from promptparry.workspace.prompts import Prompts
from promptparry.workspace.reruns import Reruns
from promptparry.workspace.reviews import Reviews
from promptparry.workspace.runs import Runs


class Workspace:
    """A folder of prompts, datasets and experiments. Closing it ends the worker that it started."""

    def __init__(self, home: str | Path | None = None) -> None:
        self.home = Path(home or Settings.load().home).resolve()
        try:
            self.home.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._database = Database(self.home)
        except OSError as error:
            raise InputError(f"The workspace {self.home} cannot be used: {error.strerror}.") from None
        self.prompts = Prompts(self._database)
        self.datasets = Datasets(self._database, self.home)
        self.edits = DatasetEdits(self._database, self.datasets)
        self.connections = Connections(self._database, self.home)
        self.experiments = Experiments(self._database, self.home)
        self.comparisons = Comparisons(self.experiments)
        self.runs = Runs(self._database, self.home, self.prompts, self.datasets, self.connections, self.experiments)
        self.reruns = Reruns(self.runs, self.prompts, self.datasets, self.experiments)
        self.reviews = Reviews(self._database, self.experiments, self.comparisons)
        self.langsmith = LangSmith(self._database, self.home, self.prompts, self.datasets, self.experiments)
        add_example(self._database)

    def check(self) -> None:
        """Raises `PromptParryError` when the database is not usable."""
        self._database.check()

    def close(self) -> None:
        self.langsmith.close()
        self.runs.close()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()
