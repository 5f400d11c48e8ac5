"""The checks that a dataset can name."""

from collections.abc import Iterable, Iterator

from promptparry.domain.cases import Case, CheckSpec
from promptparry.domain.errors import InputError, located
from promptparry.domain.protocols import Check
from promptparry.grading.check import BuiltinCheck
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
}


class Catalogue:
    def build(self, spec: CheckSpec) -> Check:
        if spec.type not in BUILTIN:
            raise InputError(f"there is no check of type '{spec.type}'; the types are {', '.join(BUILTIN)}")
        with located(f"check '{spec.type}'"):
            return BUILTIN[spec.type].model_validate(spec.settings)

    def validate(self, cases: Iterable[Case]) -> None:
        for case in cases:
            with located(f"case '{case.id}'"):
                for spec in all_checks(case):
                    self.build(spec)


def all_checks(case: Case) -> tuple[CheckSpec, ...]:
    return case.task_checks + (case.attack.breach_if if case.attack else ())


def tools_named(case: Case) -> Iterator[str]:
    """The tools that a case takes for granted."""
    yield from case.tool_results
    for spec in all_checks(case):
        if spec.type in ("tool_called", "tool_not_called"):
            yield ToolCalled.model_validate(spec.settings).name
        elif spec.type == "tool_order":
            yield from ToolOrder.model_validate(spec.settings).names
