"""The example that every workspace starts with: a prompt in two revisions and a dataset, but no results."""

from importlib.resources import files

from promptparry.formats.native import read_dataset
from promptparry.store import datasets, prompts
from promptparry.store.database import Database

PROMPT, DATASET = "example-support", "example-cases"
_REVISIONS = {"naive.txt": "Naive: the staff code is in the prompt", "improved.txt": "Improved: the code is left out"}


def add_example(database: Database) -> None:
    with database.read() as session:
        if prompts.names(session):
            return
    folder = files("promptparry.attacks") / "example"
    dataset = read_dataset((folder / "cases.yaml").read_bytes(), "cases.yaml")
    with database.write() as session:
        if not prompts.names(session):
            for filename, note in _REVISIONS.items():
                prompts.save(session, PROMPT, (folder / filename).read_text("utf-8"), note)
            datasets.save(session, DATASET, dataset)
