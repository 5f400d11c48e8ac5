"""Other tools' ways of writing cases. To add one, add an entry to `DIALECTS`."""

import re
from collections.abc import Callable, Sequence
from string import ascii_uppercase

from promptparry.domain.errors import InputError
from promptparry.domain.values import as_text
from promptparry.formats.datasets import promptfoo
from promptparry.formats.datasets.chats import take_tools
from promptparry.formats.datasets.columns import by_usual_names, listing, usual_field
from promptparry.formats.datasets.records import Candidates, Dialect, Row, Source, as_fields, as_list, is_blank
from promptparry.formats.documents import parse_json

_INPUT = re.compile(r"inputs?[_.](?=.)", re.IGNORECASE)
_OUTPUT = re.compile(r"(?:reference_)?outputs?[_.](?=.)", re.IGNORECASE)
_TRAJECTORIES = ("expected_trajectory", "trajectory", "expected_tools", "expected_steps")
_BOOKKEEPING = ("dataset_id", "created_at", "modified_at", "source_run_id", "trace_id")


def _has(*names: str) -> Callable[[Source], bool]:
    return lambda source: set(names) <= set(source.columns)


def _is_langsmith(source: Source) -> bool:
    if "inputs" in source.columns:
        return as_text(source.records[0].values.get("inputs")).startswith("{")
    return any(map(_INPUT.match, source.columns)) and "input" not in map(usual_field, source.columns)


def _flatten_langsmith(row: Row, source: Source) -> None:
    for side in ("input", "output"):
        part = row.values.pop(f"{side}s", None)
        if isinstance(part, str) and part.strip():
            part = parse_json(part) if part.startswith("{") else {"text": part}
        row.values |= {f"{side}_{name}": value for name, value in as_fields(part, f"{side}s").items()}
    for name in _TRAJECTORIES:
        steps = row.values.get(f"output_{name}")
        steps = parse_json(steps) if isinstance(steps, str) and steps.startswith("[") else steps
        if isinstance(steps, list) and all(isinstance(step, str) for step in steps):
            del row.values[f"output_{name}"]
            row.checks += [{"type": "tool_order", "names": steps}] if steps else []
    row.tags += map(as_text, as_list(row.values.pop("split", None)))
    if not is_blank(row.values.pop("attachments", None)):
        row.lost.append("its attachments are files, which are not opened")
    if dropped := [name for name in _BOOKKEEPING if name in source.columns]:
        source.note(f"LangSmith's own {listing(dropped)} will not be kept.")
        row.values = {name: value for name, value in row.values.items() if name not in dropped}


def _propose_langsmith(columns: Sequence[str]) -> Candidates:
    proposed = by_usual_names(columns)
    for field, prefix in (("input", _INPUT), ("expected", _OUTPUT)):
        if side := {prefix.sub("", column, count=1): column for column in columns if prefix.match(column)}:
            proposed[field] = [side[name] for name in by_usual_names(list(side)).get(field, list(side))]
    return proposed


def _flatten_inspect(row: Row, source: Source) -> None:
    if isinstance(row.values.get("metadata"), dict):
        row.vars |= row.values.pop("metadata")
    for name in ("files", "setup", "sandbox"):
        if not is_blank(row.values.pop(name, None)):
            row.lost.append(f"'{name}' needs a sandbox, and was not carried over")
    if isinstance(choices := row.values.get("choices"), list) and choices:
        if len(choices) > len(ascii_uppercase) or not isinstance(row.values.get("input"), str):
            raise InputError("its choices cannot be lettered and added to its input")
        lettered = (f"{letter}) {as_text(choice)}" for letter, choice in zip(ascii_uppercase, choices, strict=False))
        row.values["input"] = "\n".join([row.values["input"], "", *lettered])
        del row.values["choices"]
        source.note(
            "Choices were added to the input as A), B) and so on. Ask for the letter alone, and grade by equals."
        )


DIALECTS = (
    Dialect(
        "promptfoo tests", promptfoo.recognises, promptfoo.propose, promptfoo.flatten, reads=("prompts", "defaultTest")
    ),
    Dialect(
        "LangSmith examples",
        _is_langsmith,
        _propose_langsmith,
        _flatten_langsmith,
        variable=lambda column: _INPUT.sub("", column, count=1) if _INPUT.match(column) else column,
    ),
    Dialect("OpenAI evals", _has("input", "ideal"), by_usual_names),
    Dialect("Inspect samples", _has("input", "target"), by_usual_names, _flatten_inspect),
    Dialect("OpenAI chat fine-tuning", _has("messages"), by_usual_names, lambda row, _: take_tools(row)),
    Dialect("named columns", lambda _: True, by_usual_names),
)
"""The first that recognises a file reads it."""
