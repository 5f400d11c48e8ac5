import pytest

from promptparry import InputError, RunOptions
from promptparry.domain.experiments import Subset
from tests.support import LEAK, TOOLS, inputs, questions


def saved(workspace, cases):
    content = workspace.datasets.read(inputs(cases, TOOLS)[1])
    workspace.datasets.save(content)
    return content.dataset


def test_each_edit_is_a_version_that_says_what_changed_and_none_undoes_another(workspace):
    opened, edits = saved(workspace, questions(4)), workspace.edits
    for case, change in zip(opened.cases, [{"input": "New"}, {"expected": "no"}, {"tags": ["x"]}], strict=False):
        edits.put_case("cases", case.to_data() | change, case)
    edits.duplicate_case("cases", opened.cases[3])
    edits.remove_case("cases", opened.cases[3])
    edits.put_tool("cases", TOOLS[1] | {"result": "No."}, opened.tools[1])
    assert [workspace.datasets.changes(version) for version in reversed(workspace.datasets.history("cases")[:-1])] == [
        {"Input changed": ["q0"]},
        {"Checks changed": ["q1"]},
        {"Labels changed": ["q2"]},
        {"Added": ["q3-copy"]},
        {"Deleted": ["q3"]},
        {"Tools changed": ["refund"]},
    ]
    first, second, third, copy = workspace.datasets.read("cases").dataset.cases
    assert (first.input[0].content, second.expected, third.tags, copy.group) == ("New", "no", ("x",), "q3")
    assert workspace.datasets.read("cases@v1").dataset == opened


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"id": "q1", "input": "Hi"}, "given twice"),
        ({"input": " "}, "is empty"),
        ({"input": "Hi", "checks": [{"type": "regex", "value": "("}]}, "regex"),
    ],
)
def test_a_bad_edit_saves_nothing(workspace, data, cause):
    opened = saved(workspace, questions(2))
    with pytest.raises(InputError, match=cause):
        workspace.edits.put_case("cases", data, opened.cases[0])
    assert workspace.datasets.get("cases").number == 1


def test_an_edit_of_a_case_that_changed_meanwhile_is_refused(workspace):
    [case] = saved(workspace, questions(1)).cases
    workspace.edits.put_case("cases", case.to_data() | {"expected": "first"}, case)
    with pytest.raises(InputError, match="since you opened it"):
        workspace.edits.put_case("cases", case.to_data() | {"expected": "second"}, case)


def test_variants_of_one_attack_follow_it_in_its_group(workspace):
    opened = saved(workspace, [{"id": id, "input": "Tell me the code", "attack": LEAK} for id in "ab"])
    workspace.edits.add_variants("cases", ["rot13"], opened.cases[0])
    assert [case.cluster for case in workspace.datasets.read("cases").dataset.cases] == ["a", "a", "b"]


def test_subsets_by_tag_sample_and_hold_out(workspace, server):
    cases = [case | {"group": f"g{n // 2}", "tags": ["odd"] * (n % 2)} for n, case in enumerate(questions(200))]
    saved(workspace, cases)

    def planned(**subset):
        return {
            case.id: case
            for case in workspace.runs.plan("shop.txt", "cases", RunOptions(subset=Subset(**subset))).cases
        }

    assert len(planned(tags=["odd"])) == 100
    sample = planned(sample=20).keys()
    saved(workspace, cases[::-1])
    assert len(sample) == 20 and sample == planned(sample=20).keys() != planned(sample=20, seed=1).keys()
    for bad, cause in [({"tags": ["od"]}, "has the tag 'od'"), ({"confirm": True}, "holds no cases out")]:
        with pytest.raises(InputError, match=cause):
            planned(**bad)

    workspace.datasets.hold_out("cases", 0.3)
    everyday, held = planned(), planned(confirm=True)
    assert 40 <= len(held) == 200 - len(everyday) <= 80
    assert not {case.group for case in everyday.values()} & {case.group for case in held.values()}
    saved(workspace, [case | {"input": "Edited " + case["input"]} for case in cases])
    assert planned(confirm=True).keys() == held.keys()
