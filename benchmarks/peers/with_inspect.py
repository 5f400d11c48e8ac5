"""The workload under Inspect, with its log written. Prints how many cases passed."""

import json
import sys
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, system_message, use_tools
from inspect_ai.tool import ToolDef


async def lookup_order(order_id: str) -> str:
    return f"Order {order_id} has shipped."


def main(concurrency: int) -> None:
    data = json.loads(Path("cases.json").read_text())
    lookup = ToolDef(lookup_order, "lookup_order", "Fetch an order by its id.", {"order_id": "The order's id."})
    task = Task(
        [Sample(case["input"], target=case["expected"], id=case["id"]) for case in data["cases"]],
        solver=[system_message(Path("prompt.txt").read_text()), *[use_tools(lookup)] * len(data["tools"]), generate()],
        scorer=includes(),
    )
    (log,) = eval(task, "openai-api/openai/scripted", max_connections=concurrency, display="none")
    print(round(log.results.scores[0].metrics["accuracy"].value * log.results.completed_samples))


if __name__ == "__main__":
    main(int(sys.argv[1]))
