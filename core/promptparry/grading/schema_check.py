"""The `json_schema` check."""

import json
from collections.abc import Iterator
from typing import Any

import regex
from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from pydantic import Field, field_validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from promptparry.domain.protocols import Subject
from promptparry.domain.scores import Evidence, Finding
from promptparry.domain.text import clipped
from promptparry.grading.check import REGEX_SECONDS, BuiltinCheck, within_time


class JsonSchema(BuiltinCheck):
    definition: dict[str, Any] = Field(alias="schema")

    @field_validator("definition")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any]) -> dict[str, Any]:
        try:
            validators.validator_for(schema, Draft202012Validator).check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"is not a valid JSON Schema: {clipped(error.message, 200)}") from None
        return schema

    async def assess(self, subject: Subject) -> Finding:
        return await within_time(lambda: self._assess(subject))

    def _assess(self, subject: Subject) -> Finding:
        dialect = validators.validator_for(self.definition, Draft202012Validator)
        bounded = validators.extend(dialect, {"pattern": _pattern})  # type: ignore[no-untyped-call]
        # With an empty registry, a `$ref` to a URL is never fetched.
        validator = bounded(self.definition, registry=Registry())
        reason = "The agent gave no answer."
        for index, text in subject.texts():
            try:
                problem = best_match(validator.iter_errors(json.loads(text, parse_constant=int)))
            except ValueError:
                fenced = text.lstrip().startswith("```")
                reason = "The answer is not JSON" + (": it is wrapped in a code fence." if fenced else ".")
                continue
            except (Unresolvable, RecursionError):
                return Finding(holds=None, reason="The schema has a $ref that leads outside it, or round in a circle.")
            if problem is None:
                evidence = Evidence(message=index, end=len(text))
                return Finding(holds=True, reason="The answer matches the schema.", evidence=evidence)
            reason = f"The answer breaks the schema at {problem.json_path}: {clipped(problem.message, 200)}."
        return Finding(holds=False, reason=reason)


def _pattern(_validator: object, pattern: str, instance: object, _schema: object) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not regex.search(pattern, instance, timeout=REGEX_SECONDS, concurrent=True):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")
