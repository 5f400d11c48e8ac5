"""The dialog that imports a file, with a preview of how its cases will be graded."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

import streamlit as st

from promptparry.domain.text import clipped, counted
from promptparry.formats.datasets import FIELDS, SUFFIXES, Grading, NeedsMapping
from promptparry.ui.links import set_url
from promptparry.ui.notices import explained, notice, warnings
from promptparry.ui.server import workspace
from promptparry.ui.tables import plain_table
from promptparry.workspace.datasets import DatasetContent

_PREVIEW = 6
_GRADINGS = {
    Grading.AS_WRITTEN: "Numbers by value, text by whole words",
    Grading.EQUALS: "The answer equals it",
    Grading.CONTAINS: "The answer contains it",
    Grading.NUMBER: "The answer's last number is it",
    Grading.JUDGE: "A judge model compares the two",
}


@st.dialog("Import a dataset", width="large")
def import_dialog() -> None:
    file = st.file_uploader("A spreadsheet, or another tool's file of cases", [s.lstrip(".") for s in SUFFIXES])
    if file is None:
        st.caption("Files from LangSmith, promptfoo, Inspect and OpenAI are recognised. Nothing in a file is run.")
        return
    key = f"import-{file.file_id}"
    mapping: dict[str, str] = st.session_state.setdefault(key, {})
    pickers, choices = st.container(horizontal=True), st.container(horizontal=True)
    name = choices.text_input("Name of the dataset", PurePath(file.name).stem, key=f"{key}-name")
    grading = Grading(
        choices.selectbox(
            "Check the expected answer by",
            [g.value for g in _GRADINGS],
            key=f"{key}-grading",
            format_func=lambda g: _GRADINGS[Grading(g)],
        )
    )
    with explained():
        try:
            content = workspace().datasets.parse(file.getvalue(), file.name, mapping, grading)
            assert content.imported
            st.session_state[f"{key}-columns"] = content.imported.columns, content.imported.mapping
        except NeedsMapping as error:
            st.session_state[f"{key}-columns"] = error.columns, {}
            notice(f"{str(error).partition('. The columns are')[0]}. Choose the columns above.", "warning")
            plain_table(error.sample)
            return
        finally:
            with pickers:
                _pickers(key, mapping, *st.session_state.get(f"{key}-columns", ((), {})))
        _preview(content, f"{key}-grading")
        replaces = any(version.name == name.strip() for version in workspace().datasets.latest())
        if st.button(
            f"Import {counted(len(content.dataset.cases), 'case')}" + " as a new version" * replaces, type="primary"
        ):
            set_url(dataset=workspace().datasets.save(content, name).name, version=None, case=None, tag=None, text=None)
            st.rerun()


def _pickers(key: str, mapping: dict[str, str], columns: Sequence[str], found: Mapping[str, str]) -> None:
    def choose(field: str) -> None:
        mapping[field] = st.session_state[f"{key}-{field}"] or ""

    for field in FIELDS if columns else ():
        chosen = mapping.get(field, found.get(field))
        st.session_state[f"{key}-{field}"] = chosen if chosen in columns else None
        st.selectbox(
            f"{field.capitalize()} column",
            columns,
            None,
            key=f"{key}-{field}",
            placeholder="None",
            on_change=choose,
            args=(field,),
        )


def _preview(content: DatasetContent, grading_key: str) -> None:
    imported, describe = content.imported, workspace().datasets.catalogue().describe
    assert imported
    warnings(imported.notes)
    if imported.long_answers:
        st.button("Use a judge", on_click=st.session_state.__setitem__, args=(grading_key, Grading.JUDGE.value))
    if imported.skipped:
        notice(f"{counted(len(imported.skipped), 'part')} of the file cannot be carried over:", "warning")
        plain_table([{"What is left out": text} for text in imported.skipped])
    st.caption(f"Read as {imported.dialect}. The first cases:")
    plain_table(
        [
            {
                "Input": clipped(case.turns[-1].content, 120),
                "Passes if": clipped("; ".join(map(describe, case.task_checks)), 200) or "Nothing is checked",
                "Variables": ", ".join(case.vars),
            }
            for case in content.dataset.cases[:_PREVIEW]
        ]
    )
