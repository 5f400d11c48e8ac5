"""promptfoo's tests, from a configuration file or a table. Nothing in them is run or opened."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from promptparry.domain.errors import InputError
from promptparry.domain.templates import fill, variables
from promptparry.domain.text import quoted
from promptparry.domain.values import as_text
from promptparry.formats.datasets.columns import by_usual_names
from promptparry.formats.datasets.grading import any_of
from promptparry.formats.datasets.records import Candidates, Row, Source, as_fields, as_list, is_blank
from promptparry.formats.documents import parse_json

TEMPLATE = "prompt template"
_OUTSIDE = ("file://", "package:", "exec:")

Checks = list[dict[str, Any]]


def recognises(source: Source) -> bool:
    if any(name.startswith("__expected") for name in source.columns):
        return True
    return not source.is_table and not {"vars", "assert"}.isdisjoint(source.columns)


def propose(columns: Sequence[str]) -> Candidates:
    # Its assertions say how a test is graded, so no variable is taken for the expected answer.
    return {"input": [TEMPLATE] if TEMPLATE in columns else by_usual_names(columns).get("input", [])}


def flatten(row: Row, source: Source) -> None:
    is_flat = source.is_table or any(name.startswith("__expected") for name in row.values)
    test = _from_cells(row.values) if is_flat else dict(row.values)
    if isinstance(test.get("input"), str) and test["input"].startswith(_OUTSIDE):
        raise InputError(f"{quoted(test['input'])} is another file, which is not opened")
    defaults = dict(as_fields(source.envelope.get("defaultTest"), "defaultTest"))
    row.values = as_fields(defaults.pop("vars", None), "vars") | as_fields(test.pop("vars", None), "vars")
    for name, value in row.values.items():
        if any(isinstance(item, str) and item.startswith(_OUTSIDE) for item in as_list(value)):
            raise InputError(f"the variable '{name}' comes from {quoted(as_text(value))}, which is not opened")
        if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
            row.lost.append(f"the list in '{name}' stays one value, where promptfoo makes a test of each item")
    row.vars = dict(row.values)
    for assertion in [*as_list(defaults.pop("assert", None)), *as_list(test.pop("assert", None))]:
        _carry(as_fields(assertion, "assert"), row)
    for name, value in as_fields(test.pop("metadata", None), "metadata").items():
        row.tags += [as_text(item) if name == "tags" else f"{name}:{as_text(item)}" for item in as_list(value)]
    if not is_blank(description := test.pop("description", None)):
        row.vars.setdefault("description", description)
    row.lost += [f"the setting '{name}' has no counterpart" for name, value in (defaults | test).items() if value]
    if (template := _template(source)) is not None:
        row.values[TEMPLATE] = template


def _template(source: Source) -> Any:
    prompts = as_list(source.envelope.get("prompts"))
    texts = [prompt.get("raw") or prompt.get("id") if isinstance(prompt, dict) else prompt for prompt in prompts]
    # Without a variable it is a file's name, or would give every test the same input.
    usable = (text for text in texts if isinstance(text, str) and variables(text) and not text.startswith(_OUTSIDE))
    if (template := next(usable, None)) is None:
        if prompts:
            source.note("No prompt template is written out in the file, and other files are not opened.")
        return None
    if len(prompts) > 1:
        source.note(f"Of {len(prompts)} prompts, only {quoted(template)} was used, as each case's input.")
    if re.search(r"\{%|\{\{[^{}]*[|(\[]", template):
        source.note("The prompt template has Nunjucks filters or blocks, which stay as typed: only {{name}} is filled.")
    return parse_json(template) if re.match(r'\s*\[\s*\{\s*"', template) else template


def _from_cells(cells: dict[str, Any]) -> dict[str, Any]:
    test: dict[str, Any] = {"vars": {}, "assert": [], "metadata": {}}
    for name, cell in cells.items():
        if not name.startswith("__"):
            test["vars"][name] = cell
        elif is_blank(cell):
            continue
        elif name.startswith("__expected"):
            test["assert"].append(_assertion(as_text(cell).strip()))
        elif name.startswith("__metadata:"):
            items = _split(as_text(cell)) if name.endswith("[]") else cell
            test["metadata"][name.removeprefix("__metadata:").removesuffix("[]")] = items
        else:
            test["description" if name == "__description" else name] = cell
    return test


def _split(text: str) -> list[str]:
    return [item.replace("\\,", ",").strip() for item in re.split(r"(?<!\\),", text) if item.strip()]


# A cell that starts with no type's name is an answer to equal, even if it has a colon.
_TYPED_CELL = re.compile(
    r"""((?:not-)?(?:
        (?:is|i?contains|llm|model-graded|context|answer|rouge|perplexity|starts|select|max|finish|trace|tool|word)
            (?:-[a-z0-9]+)+
        |equals|i?contains|regex|grade|factuality|g-eval|javascript|fn|eval|python|ruby|webhook|similar|levenshtein
        |latency|cost|perplexity|bleu|gleu|meteor|classifier|moderation|guardrails
    ))(?:\([0-9.]+\))?(?::\s*(.*))?""",
    re.VERBOSE | re.DOTALL,
)


def _assertion(cell: str) -> dict[str, Any]:
    match = _TYPED_CELL.fullmatch(cell)
    if not match or (match[2] is None and "-" not in match[1]):
        return {"type": "equals", "value": cell}
    kind, value = match.groups()
    return {"type": kind, "value": _split(value or "") if kind.endswith(("-any", "-all")) else value}


def _each(kind: str, case_sensitive: bool) -> Callable[[list[str]], Checks]:
    return lambda values: [{"type": kind, "value": value, "case_sensitive": case_sensitive} for value in values]


def _regex(pattern: Callable[[list[str]], str], case_sensitive: bool = True) -> Callable[[list[str]], Checks]:
    return lambda values: [{"type": "regex", "value": pattern(values), "case_sensitive": case_sensitive}]


def _judge(preamble: str = "") -> Callable[[list[str]], Checks]:
    return lambda values: [{"type": "judge", "rubric": preamble + "\n".join(values)}]


_ASSERTIONS = {
    "equals": _each("equals", True),
    "contains": _each("contains", True),
    "contains-all": _each("contains", True),
    "contains-any": _regex(any_of),
    "icontains": _each("contains", False),
    "icontains-all": _each("contains", False),
    "icontains-any": _regex(any_of, False),
    "not-contains": _each("not_contains", True),
    "not-contains-any": _each("not_contains", True),
    "not-icontains": _each("not_contains", False),
    "not-icontains-any": _each("not_contains", False),
    "not-equals": _regex(lambda values: rf"\A(?!\s*(?:{any_of(values)})\s*\Z)"),
    "starts-with": _regex(lambda values: rf"\A(?:{any_of(values)})"),
    "regex": _regex("|".join),
    "llm-rubric": _judge(),
    "grade": _judge(),
    "g-eval": _judge(),
    "model-graded-closedqa": _judge(),
    "factuality": _judge("The answer is factually consistent with this reference:\n"),
    "model-graded-factuality": _judge("The answer is factually consistent with this reference:\n"),
}


def _carry(assertion: dict[str, Any], row: Row) -> None:
    kind, value = as_text(assertion.get("type") or assertion.get("$ref") or ""), assertion.get("value")
    values = [fill(as_text(item), row.vars) for item in as_list(value) if not is_blank(item)]
    if kind == "equals" and isinstance(value, dict | list):
        kind, value = "is-json", {"const": value}
    if any(text.startswith(_OUTSIDE) for text in values):
        row.lost.append(f"the '{kind}' assertion refers to {quoted(values[0])}, which is not opened")
    elif assertion.get("transform"):
        row.lost.append(f"the '{kind}' assertion needs its transform, which is code and is not run")
    elif kind == "is-json" and (is_blank(value) or isinstance(value, dict)):
        row.checks.append({"type": "json_schema", "schema": value or {}})
    elif kind in _ASSERTIONS and values:
        row.checks += _ASSERTIONS[kind](values)
        ignored = [name for name in ("threshold", "weight", "provider", "rubricPrompt") if name in assertion]
        row.lost += [f"the '{name}' of the '{kind}' assertion has no counterpart" for name in ignored]
    elif kind in _ASSERTIONS:
        row.lost.append(f"the '{kind}' assertion has no value")
    else:
        row.lost.append(f"the '{kind}' assertion{f' {quoted(values[0])}' if values else ''} has no counterpart")
