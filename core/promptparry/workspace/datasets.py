"""Datasets and their versions."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path, PurePath
from typing import NamedTuple

from promptparry.domain.cases import Case
from promptparry.domain.datasets import Dataset, DatasetVersion
from promptparry.domain.errors import InputError, NotFoundError, located
from promptparry.domain.values import checked_name, split_version
from promptparry.formats.documents import read_bytes
from promptparry.formats.native import read_dataset
from promptparry.grading.catalogue import Catalogue
from promptparry.store import datasets
from promptparry.store.database import Database
from promptparry.workspace.references import as_file, not_found

MOST_HELD_OUT = 0.5


class DatasetContent(NamedTuple):
    """A valid dataset that may not be saved yet."""

    name: str
    dataset: Dataset
    source: str
    """What to call it in a message: its file, or its version."""
    saved: DatasetVersion | None = None


class Datasets:
    def __init__(self, database: Database, home: Path) -> None:
        self._database, self._home = database, home
        self._load = lru_cache(maxsize=2)(self._load_version)

    def latest(self) -> list[DatasetVersion]:
        """The latest version of each dataset."""
        with self._database.read() as session:
            return datasets.latest_versions(session)

    def get(self, reference: str) -> DatasetVersion:
        """`orders@v2`, or `orders` for its latest version."""
        name, number = split_version(reference)
        with self._database.read() as session:
            if version := datasets.find(session, name, number):
                return version
            if latest := datasets.find(session, name):
                raise NotFoundError(f"There is no {reference}. The latest version is {latest.label}.")
        raise not_found("dataset or file", name, [version.name for version in self.latest()])

    def read(self, reference: str | Path) -> DatasetContent:
        """From a file or by name, saving nothing."""
        if path := as_file(reference):
            with located(str(path)):
                data = read_bytes(path)
            return self.parse(data, str(path))
        version = self.get(str(reference))
        return DatasetContent(version.name, self._load(version.label), version.label, version)

    def parse(self, data: bytes, filename: str) -> DatasetContent:
        dataset = read_dataset(data, filename)
        self.validate(dataset.cases, filename)
        return DatasetContent(checked_name(PurePath(filename).stem, "dataset"), dataset, filename)

    def save(self, content: DatasetContent) -> DatasetVersion:
        """A new version, or the latest if nothing changed."""
        with self._database.write() as session:
            return datasets.save(session, content.name, content.dataset)

    def validate(self, cases: Iterable[Case], source: str) -> None:
        catalogue = Catalogue(self._home, Path.cwd())
        with located(source):
            catalogue.validate(cases)

    def held_out(self, name: str) -> float:
        """The share of the dataset's groups that everyday runs skip."""
        with self._database.read() as session:
            return datasets.held_out(session, name)

    def hold_out(self, name: str, share: float) -> None:
        if not 0 <= share <= MOST_HELD_OUT:
            raise InputError(f"The share to hold out should be from 0 to {MOST_HELD_OUT}.")
        version = self.get(name)
        with self._database.write() as session:
            datasets.hold_out(session, version.name, share)

    def _load_version(self, label: str) -> Dataset:
        version = self.get(label)
        with self._database.read() as session:
            return datasets.load(session, version)
