"""How a job is cut into DBOS workflows, and the names that its sender and its worker share."""

import math
from pathlib import Path

APPLICATION = "promptparry"
VERSION = "1"
"""DBOS resumes only work of its own version. Change it only when the workflow's steps change."""
WORKFLOW = "run_shard"
PING = "ping"
TRIALS_IN_A_SHARD = 2000


def _cases_in_a_shard(repeats: int) -> int:
    return max(1, TRIALS_IN_A_SHARD // repeats)


def shard_count(cases: int, repeats: int) -> int:
    return math.ceil(cases / _cases_in_a_shard(repeats))


def positions(shard: int, repeats: int) -> range:
    size = _cases_in_a_shard(repeats)
    return range(shard * size, (shard + 1) * size)


def queue_path(home: Path) -> Path:
    return home / "queue.db"


def queue_url(home: Path) -> str:
    return f"sqlite:///{queue_path(home)}"
