from hypothesis import given
from hypothesis import strategies as st

from promptparry.analysis.words import diff_text

TEXTS = st.text("ab \n.é東", max_size=40) | st.text(max_size=20)


@given(TEXTS, TEXTS)
def test_both_texts_can_be_rebuilt(old, new):
    pieces = diff_text(old, new)
    assert "".join(text for kind, text in pieces if kind != "added") == old
    assert "".join(text for kind, text in pieces if kind != "removed") == new


def changes(old, new):
    return [piece for piece in diff_text(old, new) if piece.kind != "same"]


def test_whole_words_and_phrases_are_marked():
    assert changes("Always be brief today.", "Always stay polite today.") == [
        ("removed", "be brief"),
        ("added", "stay polite"),
    ]


def test_scripts_without_spaces_are_marked_by_character():
    assert changes("首都は東京です", "首都は北京です") == [("removed", "東"), ("added", "北")]
