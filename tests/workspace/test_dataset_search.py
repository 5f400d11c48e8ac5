import pytest

from tests.support import on_both, write

CASES = [
    {"id": "street", "input": "Which STRAßE?", "tags": ["faq", "maps"]},
    {"id": "quote", "input": 'Say "100%"\nthen C:\\users', "tags": ["faq-old"]},
    {"id": "plain", "input": "Hello", "expected": "Café"},
]


@pytest.fixture
def version(workspace):
    return workspace.datasets.save(workspace.datasets.read(write("shop.json", {"cases": CASES})))


@on_both
def test_cases_are_found_by_any_of_their_text_and_by_whole_tags(workspace, version):
    for text, tag, found in [
        ("", None, ["street", "quote", "plain"]),
        (" strasse ", None, ["street"]),
        ("CAFÉ", None, ["plain"]),
        ('"100%"\nthen c:\\u', None, ["quote"]),
        ("u00e9", None, []),
        ("", "faq", ["street"]),
        ("hello", "faq", []),
    ]:
        assert workspace.datasets.search(version, text, tag) == found, (text, tag)


@on_both
def test_each_version_has_its_own_tags_and_cases(workspace, version):
    plain, street = workspace.datasets.cases(version, ["plain", "street"])
    assert (plain.expected, street.tags) == ("Café", ("faq", "maps"))
    assert workspace.datasets.tags(version) == ["faq", "faq-old", "maps"]
    workspace.edits.remove_case("shop", street)
    later = workspace.datasets.get("shop")
    assert (workspace.datasets.tags(later), workspace.datasets.search(later)) == (["faq-old"], ["quote", "plain"])
    assert workspace.datasets.search(version) == ["street", "quote", "plain"]
