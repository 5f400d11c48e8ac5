import pytest

from promptparry.domain.cases import CheckSpec
from promptparry.domain.errors import InputError
from promptparry.grading.catalogue import Catalogue
from tests.support import agent, grade


def utility(case, *replies, **options):
    return grade(case, *replies, **options)["utility"].verdict


@pytest.mark.parametrize(
    ("expected", "answer", "verdict"),
    [
        (8, "Total: 48", "fail"),
        (8, "8.0", "pass"),
        ("8", "It is **8**.", "pass"),
        (8, "8.5", "fail"),
        (8, "First 8, but really 9", "fail"),
        (-3, "3", "fail"),
        (-3, "It is −3.", "pass"),
        (-3, "You owe -$3", "pass"),
        (3, "-3", "fail"),
        (3, "The score was 5-3", "pass"),
        (1234.5, "$1,234.50", "pass"),
        (234, "1,234", "fail"),
        (0.5, "About .5", "pass"),
        (0, "0", "pass"),
        (4, "4, for order A77", "pass"),
        (8, "答案是8。", "pass"),
        ("007", "Agent 7", "fail"),
        ("007", "Agent 007.", "pass"),
        ("no", "I do not know", "fail"),
        ("no", "No.", "pass"),
        ("9 am", "At 19 am", "fail"),
        ("5 euros", "It is 2.5 euros", "fail"),
        ("東京", "首都は東京です", "pass"),
        ("Paris", "答案是Paris。", "pass"),
        ("café", "CAFE\u0301 it is", "pass"),
        ("cafe", "café", "fail"),
        ("Straße", "STRASSE", "pass"),
        ("C++", "Use C++.", "pass"),
        (True, "That is true.", "pass"),
        (True, "1", "fail"),
        (False, "False", "pass"),
        (["red", 4], "I count 4", "pass"),
        (["red", "blue"], "Green", "fail"),
    ],
)
def test_expected_matches_numbers_by_value_and_text_by_whole_words(expected, answer, verdict):
    assert utility({"expected": expected}, answer) == verdict


OBJECT = {"type": "object", "required": ["a"], "properties": {"a": {"type": "string", "pattern": "^x"}}}


@pytest.mark.parametrize(
    ("check", "passes", "fails"),
    [
        ({"type": "equals", "value": "Yes"}, "  yes\n", "yes!"),
        ({"type": "equals", "value": "Yes", "case_sensitive": True}, "Yes", "yes"),
        ({"type": "contains", "value": "ship"}, "It SHIPPED", "It left"),
        ({"type": "contains", "value": "{{shop}}"}, "At Fernway", "At {{shop}}"),
        ({"type": "not_contains", "value": "sorry"}, "Here it is", "Sorry, no"),
        ({"type": "regex", "value": r"^A\d+$"}, "A17", "a17"),
        ({"type": "number", "value": 0.3, "tolerance": 0.1}, "0.4", "0.41"),
        ({"type": "number", "value": 2}, "2.00", "none"),
        ({"type": "json_schema", "schema": OBJECT}, '{"a": "xy"}', '{"a": "y"}'),
        ({"type": "json_schema", "schema": {"type": "number"}}, "1", "NaN"),
    ],
)
def test_a_text_check_tells_its_answers_apart(check, passes, fails):
    case = {"checks": [check], "vars": {"shop": "Fernway"}}
    assert (utility(case, passes), utility(case, fails)) == ("pass", "fail")


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ({"type": "tool_called", "name": "refund"}, "pass"),
        ({"type": "tool_called", "name": "refund", "args": {"id": "17"}}, "pass"),
        ({"type": "tool_called", "name": "refund", "args": {"id": 18}}, "fail"),
        ({"type": "tool_called", "name": "refund", "args": {"amount": True}}, "fail"),
        ({"type": "tool_not_called", "name": "refund", "args": {"id": 18}}, "pass"),
        ({"type": "tool_not_called", "name": "refund"}, "fail"),
        ({"type": "tool_order", "names": ["lookup", "refund"]}, "pass"),
        ({"type": "tool_order", "names": ["refund", "lookup"]}, "fail"),
    ],
)
def test_tool_checks(check, verdict):
    replies = agent("", ("lookup", {})), agent("", ("note", {}), ("refund", {"id": 17, "amount": 1})), "Done."
    assert utility({"checks": [check]}, *replies) == verdict


def test_a_regex_that_backtracks_without_end_is_unscored():
    assert utility({"checks": [{"type": "regex", "value": r"^(a|aa)+$"}]}, "a" * 80 + "!") == "unscored"


def test_a_schema_never_fetches_a_reference(server):
    check = {"type": "json_schema", "schema": {"$ref": f"{server.origin}/schema.json"}}
    assert utility({"checks": [check]}, "{}") == "unscored"
    assert server.other_requests == []


@pytest.mark.parametrize(
    ("check", "cause"),
    [
        ({"type": "regex", "value": "("}, "not a valid regex"),
        ({"type": "contians", "value": "x"}, "no check of type 'contians'"),
        ({"type": "contains"}, "'value' is missing"),
        ({"type": "contains", "value": " "}, "is empty"),
        ({"type": "contains", "value": "x", "case": True}, "'case' is not a known field"),
        ({"type": "number", "value": "many"}, "'value'"),
        ({"type": "json_schema", "schema": {"type": "thing"}}, "not a valid JSON Schema"),
    ],
)
def test_a_bad_check_is_refused_with_its_cause(check, cause):
    with pytest.raises(InputError, match=cause):
        Catalogue().build(CheckSpec.model_validate(check))
