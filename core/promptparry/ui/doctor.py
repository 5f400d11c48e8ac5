"""The tests of LangSmith, the database and the worker on the Settings page."""

from collections.abc import Callable

import streamlit as st

from promptparry.domain.diagnosis import Diagnosis
from promptparry.ui.diagnosis import show_diagnosis
from promptparry.ui.notices import explained
from promptparry.ui.server import workspace


def doctor_section() -> None:
    doctor = workspace().doctor
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header("Doctor", anchor=False)
        everything = st.button("Test everything", key="doctor-everything", icon=":material/stethoscope:")
    st.caption("Only what you have set up is contacted. Testing a model makes up to three short calls to it.")
    if everything:
        with st.container(border=True), explained(), st.spinner("Testing"):
            for diagnosis in doctor.everything():
                show_diagnosis(diagnosis, folded=True)
    with st.container(border=True):
        _test("LangSmith", "Optional. Set by LANGSMITH_API_KEY, in the environment or .env.", doctor.langsmith)
        _test("Database", "Holds prompts, datasets and results.", doctor.database)
        _test("Worker", "Runs experiments in the background.", doctor.worker)


def _test(subject: str, about: str, diagnose: Callable[[], Diagnosis]) -> None:
    with st.container():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{subject}**", width=90)
            st.caption(about)
            pressed = st.button("Test", key=f"doctor-{subject.lower()}", icon=":material/network_check:")
        if pressed:
            with st.spinner("Testing"):
                diagnosis = diagnose()
            show_diagnosis(diagnosis)
