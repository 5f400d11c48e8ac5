"""Time and peak memory of importing a dataset, from its file into a fresh workspace.

Run `python benchmarks/dataset_import.py [FORMAT ...]` on Linux or macOS. It exits 1 when a target is missed.
"""

import csv
import json
import os
import resource
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

SIZES = (25_000, 100_000)
MAX_SECONDS = 30
MAX_MEGABYTES = 1024
MAX_GROWTH = 1.5
"""How much longer one case may take in the large file than in the small one."""

HEADER = ("question", "answer", "shop", "tags")


def rows(count: int) -> Iterator[tuple[str, ...]]:
    for number in range(count):
        question = f"Order {number} has not arrived, although I paid for express delivery. Where is it now?"
        yield question, f"Depot {number % 97}", f"Café {number % 13}", "orders"


def write_csv(path: Path, count: int) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([HEADER, *rows(count)])


def write_jsonl(path: Path, count: int) -> None:
    path.write_text("".join(json.dumps(dict(zip(HEADER, row, strict=True))) + "\n" for row in rows(count)), "utf-8")


def write_yaml(path: Path, count: int) -> None:
    case = "- input: {}\n  expected: {}\n  vars:\n    shop: {}\n  tags: [{}]\n"
    path.write_text("cases:\n" + "".join(case.format(*row) for row in rows(count)), "utf-8")


def write_xlsx(path: Path, count: int) -> None:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (HEADER, *rows(count)):
        sheet.append(row)
    book.save(path)


WRITERS: dict[str, Callable[[Path, int], None]] = {
    "csv": write_csv,
    "jsonl": write_jsonl,
    "yaml": write_yaml,
    "xlsx": write_xlsx,
}


def import_file(path: Path, count: int) -> tuple[float, float]:
    """Seconds and peak megabytes. It runs in a process of its own, so that the peak is this import's."""
    os.chdir(path.parent)
    os.environ["PROMPTPARRY_HOME"] = str(path.parent / "home")
    from promptparry import Workspace

    with Workspace() as workspace:
        start = time.perf_counter()
        version = workspace.datasets.save(workspace.datasets.read(path))
        seconds = time.perf_counter() - start
    assert version.cases == count
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1024**2 if sys.platform == "darwin" else 1024)


def measure(format: str, count: int) -> tuple[float, float]:
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as child:
        path = Path(folder) / f"cases.{format}"
        WRITERS[format](path, count)
        return child.submit(import_file, path, count).result()


def main(formats: list[str]) -> int:
    small, large = SIZES
    missed = False
    for format in formats:
        (small_seconds, _), (seconds, megabytes) = measure(format, small), measure(format, large)
        growth = (seconds / large) / (small_seconds / small)
        met = seconds < MAX_SECONDS and megabytes < MAX_MEGABYTES and growth < MAX_GROWTH
        missed |= not met
        print(
            f"{format:5}  {small:,} cases: {small_seconds:.1f} s  {large:,} cases: {seconds:.1f} s, "
            f"{megabytes:.0f} MB  time per case: x{growth:.2f}  {'ok' if met else 'MISSED'}",
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(WRITERS)))
