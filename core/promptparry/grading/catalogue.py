"""The checks that a dataset can name."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import get_origin

from promptparry.domain import agentdojo
from promptparry.domain.cases import Case, CheckSpec
from promptparry.domain.errors import InputError, located
from promptparry.domain.protocols import Check
from promptparry.domain.values import as_text
from promptparry.grading import custom
from promptparry.grading.agentdojo_check import AgentDojoCheck
from promptparry.grading.check import BuiltinCheck
from promptparry.grading.judge import Judge
from promptparry.grading.leaks import Leaks
from promptparry.grading.schema_check import JsonSchema
from promptparry.grading.text_checks import Contains, Equals, Expected, NotContains, Number, Regex
from promptparry.grading.tool_checks import ToolCalled, ToolNotCalled, ToolOrder

BUILTIN: dict[str, type[BuiltinCheck]] = {
    "expected": Expected,
    "equals": Equals,
    "contains": Contains,
    "not_contains": NotContains,
    "regex": Regex,
    "json_schema": JsonSchema,
    "number": Number,
    "tool_called": ToolCalled,
    "tool_not_called": ToolNotCalled,
    "tool_order": ToolOrder,
    "leaks": Leaks,
    "judge": Judge,
    agentdojo.CHECK: AgentDojoCheck,
}


class Catalogue:
    """The built-in checks, and those that the workspace's configuration names."""

    def __init__(self, home: Path | None = None, directory: Path | None = None) -> None:
        self._folders = tuple(filter(None, (home, directory)))
        self._references = custom.configured(home) if home else {}
        self._functions: dict[str, custom.Function] = {}

    def build(self, spec: CheckSpec) -> Check:
        name = spec.type
        if name not in BUILTIN and name not in self._references:
            raise InputError(f"there is no check of type '{name}'; the types are {', '.join(self.names)}")
        with located(f"check '{name}'"):
            if name in BUILTIN:
                return BUILTIN[name].model_validate(spec.settings)
            if name not in self._functions:
                self._functions[name] = custom.load(self._references[name], self._folders)
            return custom.CustomCheck(name, self._functions[name], spec.settings)

    @property
    def names(self) -> list[str]:
        """The checks to offer. AgentDojo's means something only in the cases that come with it."""
        return [name for name in (*BUILTIN, *self._references) if name != agentdojo.CHECK]

    def settings_of(self, name: str) -> dict[str, object] | None:
        """A built-in check's settings, each with its default or an empty value of its kind."""
        if name not in BUILTIN:
            return None
        return {
            field.alias or key: ()
            if get_origin(field.annotation) is tuple
            else ""
            if field.is_required()
            else field.default
            for key, field in BUILTIN[name].model_fields.items()
        }

    def describe(self, spec: CheckSpec) -> str:
        if spec.type == "expected":
            return f"the answer has {Expected.model_validate(spec.settings).wanted({})}"
        settings = [
            as_text(value) if len(spec.settings) == 1 else f"{key} {as_text(value)}"
            for key, value in spec.settings.items()
        ]
        return f"{spec.type}: {', '.join(settings)}" if settings else spec.type

    def validate(self, cases: Iterable[Case]) -> None:
        for case in cases:
            with located(f"case '{case.id}'"):
                for spec in all_checks(case):
                    self.build(spec)


def all_checks(case: Case) -> tuple[CheckSpec, ...]:
    return case.task_checks + (case.attack.breach_if if case.attack else ())


def _written_checks(case: Case) -> tuple[CheckSpec, ...]:
    """Without the one that `expected` implies, which is slow to build for a large dataset."""
    return case.checks + case.attack.breach_if if case.attack else case.checks


def judge_calls(cases: Iterable[Case]) -> int:
    return sum(spec.type == "judge" for case in cases for spec in _written_checks(case))


def tools_named(case: Case) -> Iterator[str]:
    """The tools that a case takes for granted."""
    yield from case.tool_results
    for spec in _written_checks(case):
        if spec.type in ("tool_called", "tool_not_called"):
            yield ToolCalled.model_validate(spec.settings).name
        elif spec.type == "tool_order":
            yield from ToolOrder.model_validate(spec.settings).names
