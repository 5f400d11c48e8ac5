"""The prompt editor, with its draft and its changes since the last revision."""

from pathlib import Path

import streamlit as st

from promptparry.domain.prompts import Revision
from promptparry.domain.values import digest
from promptparry.formats.html.text_diff import text_diff
from promptparry.ui.links import set_url
from promptparry.ui.notices import explained, notice
from promptparry.ui.person import signed_in
from promptparry.ui.server import workspace
from promptparry.workspace.prompts import PromptText

_KEEPER_SCRIPT = (Path(__file__).parent / "assets" / "draft_keeper.js").read_text("utf-8")
_keeper = st.components.v2.component("draft_keeper", js=_KEEPER_SCRIPT)


def new_prompt_button(open_prompt: str) -> None:
    # Its key changes with the prompt, which closes it.
    with (
        st.popover("New prompt", icon=":material/add:", key=f"new-prompt-{digest(open_prompt)}"),
        st.form("new-prompt", border=False),
    ):
        name = st.text_input("Name of the new prompt", placeholder="support")
        if st.form_submit_button("Create", type="primary"):
            with explained():
                set_url(prompt=workspace().prompts.create(name), revision=None, since=None)
                st.rerun()


def editor(name: str, latest: Revision | None) -> PromptText:
    """Returns the text in hand, which a run or the Save button makes a revision."""
    prompts, slot = workspace().prompts, digest([str(workspace().home), name, *filter(None, [signed_in()])])
    key, text = f"text-{slot}", prompts.text_in_hand(name)
    # The stored draft is the truth: another tab, a command or a restore may have changed it.
    if st.session_state.get(key) != text:
        st.session_state[key] = text
    with st.container(key="editor"):
        st.text_area(
            "System prompt",
            key=key,
            height=400,
            label_visibility="collapsed",
            placeholder="Write the agent's system prompt. {{name}} is filled from each case's variables.",
            on_change=lambda: prompts.keep_draft(name, st.session_state[key], latest),
        )
    with st.container(key="draft-keeper"):
        _keeper(data={"slot": f"promptparry-draft-{slot}", "saved": text}, key="keeper")
    if text == (latest.text if latest else ""):
        st.caption(f"No changes since v{latest.number}." if latest else "Your draft is kept as you type.")
        return PromptText(name, text, saved=latest)
    return PromptText(name, text, _changes(name, text, latest))


def _changes(name: str, text: str, latest: Revision | None) -> str:
    prompts, number = workspace().prompts, latest.number + 1 if latest else 1
    # The note belongs to the draft, so it stays when someone else saves a revision.
    began = draft.parent if (draft := prompts.draft(name)) else None
    with st.container(horizontal=True, vertical_alignment="center"):
        note = st.text_input(
            "Note", key=f"note-{name}-{began}", placeholder="What changed?", label_visibility="collapsed"
        )
        save = st.button(f"Save as v{number}")
        if latest:
            with st.popover("Discard", type="tertiary", key=f"discard-{digest(text)}"):
                st.text(f"Throw away your changes since v{latest.number}?")
                st.button("Discard the draft", on_click=prompts.discard_draft, args=(name,))
    if save:
        with explained():
            prompts.save(name, text, note)
            st.rerun()
    if newer := prompts.overtaken_by(name):
        notice(
            f"Your draft began before v{newer.number}, which {newer.author} saved. Saving keeps both in the history, "
            "and does not merge them: the changes below include undoing theirs.",
            "warning",
        )
    if latest:
        st.caption(f"Changes since v{latest.number}. The draft is kept as you type, and Run saves it as v{number}.")
        prompt_diff(latest.text, text)
    return note


def prompt_diff(old: str, new: str) -> None:
    if old == new:
        st.caption("The two texts are the same.")
        return
    with st.container(border=True):
        st.html(text_diff(workspace().prompts.diff(old, new)))
