"""A dataset's cases: a list to search, and the chosen one beside it."""

import streamlit as st

from promptparry.attacks.variants import VARIANTS
from promptparry.domain.cases import Case
from promptparry.domain.text import counted
from promptparry.formats.html.case import case_view
from promptparry.ui.case_form import case_form
from promptparry.ui.fields import form_key
from promptparry.ui.headings import heading_row
from promptparry.ui.links import set_url, stale_link, url_search, url_select
from promptparry.ui.notices import confirmed, explained, notice
from promptparry.ui.server import workspace
from promptparry.ui.tables import choosable, paged
from promptparry.workspace.datasets import DatasetContent

_PAGE = 18


def cases_tab(content: DatasetContent, editable: bool) -> None:
    dataset, held_out = content.dataset, workspace().datasets.held_out_cases(content)
    listing, reading = st.columns([11, 9], gap="medium")
    with listing:
        with st.container(horizontal=True, wrap=False):
            text = url_search("Search the cases", ("case",))
            tag = next((tag for tag in dataset.tags if tag == st.query_params.get("tag")), None)
            url_select(
                "Tag",
                "tag",
                dataset.tags,
                tag,
                ("case",),
                index=None,
                placeholder="Any tag",
                label_visibility="collapsed",
            )
            if st.button("Add a case", icon=":material/add:", disabled=not editable):
                case_form(content.name, dataset, None, form_key())
        cases = dataset.search(text, tag)
        if not cases:
            notice("No case matches." if dataset.cases else "No cases yet. Add one, or import a file.")
            return
        wanted = st.query_params.get("case")
        place = next((place for place, case in enumerate(cases) if case.id == wanted), 0)
        if wanted and cases[place].id != wanted:
            stale_link("case", wanted, "this list")
        table = st.container()
        shown = paged(cases, _PAGE, f"cases-{content.source}-{len(cases)}-{place}", place)
    with table:
        choosable(
            "cases",
            [
                {
                    "Case": case.key,
                    "Kind": case.kind + ", held out" * (case.id in held_out),
                    "Input": case.preview,
                }
                for case in shown
            ],
            shown.index(cases[place]) if cases[place] in shown else None,
            lambda row: set_url(dataset=content.name, case=shown[row].key),
            most_rows=_PAGE,
            widths={"Case": 160, "Kind": 95, "Input": 250},
        )
    with reading, explained():
        case = cases[place]
        with heading_row(case.key):
            if editable:
                _actions(content, case)
        st.html(case_view(case, workspace().datasets.catalogue().describe))


def _actions(content: DatasetContent, case: Case) -> None:
    edits, name = workspace().edits, content.name
    if st.button("Edit", icon=":material/edit:"):
        case_form(name, content.dataset, case, form_key())
    if st.button("Duplicate", type="tertiary"):
        set_url(dataset=name, version=None, case=edits.duplicate_case(name, case).key)
        st.rerun()
    if case.attack and st.button("Variants", type="tertiary"):
        _variants(content, case)
    if confirmed("Delete", "Delete this case? Earlier versions keep it.", f"case-{content.source}-{case.id}"):
        edits.remove_case(name, case)
        set_url(dataset=name, version=None, case=None)
        st.rerun()


@st.dialog("Add variants", width="medium")
def _variants(content: DatasetContent, case: Case) -> None:
    st.caption("A variant shares its attack's group, so that an interval counts the idea once.")
    with st.container(gap=None):
        kinds = [
            kind for kind, variant in VARIANTS.items() if st.checkbox(variant.description, True, key=f"variant-{kind}")
        ]
    attacks = sum(other.attack is not None for other in content.dataset.cases)
    with st.container(horizontal=True):
        one, every = (
            st.button("For this attack", type="primary", disabled=not kinds),
            st.button(f"For all {counted(attacks, 'attack')}", disabled=not kinds),
        )
    if one or every:
        with explained():
            workspace().edits.add_variants(content.name, kinds, case if one else None)
            set_url(dataset=content.name, version=None)
            st.rerun()
