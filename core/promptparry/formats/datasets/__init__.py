"""Dataset files as people bring them, and ours going out."""

from promptparry.formats.datasets.columns import FIELDS, NeedsMapping
from promptparry.formats.datasets.export import DatasetFormat, write_dataset
from promptparry.formats.datasets.grading import Grading, graded_by
from promptparry.formats.datasets.reader import Imported, read_cases
from promptparry.formats.datasets.sources import SUFFIXES

__all__ = [
    "FIELDS",
    "SUFFIXES",
    "DatasetFormat",
    "Grading",
    "Imported",
    "NeedsMapping",
    "graded_by",
    "read_cases",
    "write_dataset",
]
