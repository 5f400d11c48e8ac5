"""How each tool is installed and run. A run returns the number of cases that passed."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.workloads import EXPECTED, PROMPT, Workload

INSPECT, PROMPTFOO = "0.3.298", "0.126.0"
Runner = Callable[[Workload, Path], int]
_HERE = Path(__file__).parent


def _output(folder: Path, *command: object) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def install(scratch: Path) -> None:
    """`langsmith` is one of our own dependencies, so that peer runs on the very libraries that we do."""
    scratch.mkdir(parents=True, exist_ok=True)
    if not (scratch / "inspect/bin/inspect").exists():
        _output(scratch, sys.executable, "-m", "venv", "inspect")
        _output(scratch, scratch / "inspect/bin/pip", "install", f"inspect-ai=={INSPECT}", "openai")
    if not (scratch / "node_modules/.bin/promptfoo").exists():
        if shutil.which("node") and int(_output(scratch, "node", "-p", "parseInt(process.versions.node)")) >= 24:
            _output(scratch, "npm", "install", "--prefix", scratch, f"promptfoo@{PROMPTFOO}")
        else:
            print("promptfoo is left out: it needs Node 24 on the PATH.")


def ours(work: Workload, folder: Path) -> int:
    command = Path(sys.executable).with_name("promptparry")
    arguments = ["--prompt", "prompt.txt", "--dataset", "cases.json", "--model", "scripted", "--json"]
    passed: int = json.loads(_output(folder, command, "run", *arguments, "--concurrency", work.concurrency))["utility"][
        "pass"
    ]
    return passed


def runners(scratch: Path, work: Workload) -> dict[str, Runner]:
    def script(python: Path | str, name: str) -> Runner:
        return lambda work, folder: int(_output(folder, python, "-P", _HERE / name, work.concurrency).split()[-1])

    def promptfoo(work: Workload, folder: Path) -> int:
        messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": "{{question}}"}]
        cases = json.loads((folder / "cases.json").read_text())["cases"]
        config = {
            "prompts": [json.dumps(messages)],
            "providers": ["openai:chat:scripted"],
            "defaultTest": {"assert": [{"type": "icontains", "value": EXPECTED}]},
            "tests": [{"vars": {"question": case["input"]}} for case in cases],
        }
        (folder / "promptfooconfig.json").write_text(json.dumps(config))
        quiet = ["--no-cache", "--no-table", "--no-progress-bar"]
        said = _output(folder, scratch / "node_modules/.bin/promptfoo", "eval", "-j", work.concurrency, *quiet)
        return int(re.findall(r"([\d,]+) passed", said)[-1].replace(",", ""))

    found = {
        "PromptParry": ours,
        "aevaluate": script(sys.executable, "with_aevaluate.py"),
        "Inspect": script(scratch / "inspect/bin/python", "with_inspect.py"),
    }
    # promptfoo's provider does not send a tool's result back to the model.
    has_promptfoo = (scratch / "node_modules/.bin/promptfoo").exists() and not work.with_tool
    return found | ({"promptfoo": promptfoo} if has_promptfoo else {})
