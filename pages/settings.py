"""Why can't it connect?"""

import streamlit as st

from promptparry.domain.models import STARTER_NOTICE
from promptparry.ui.connections import connection_card, connection_form
from promptparry.ui.doctor import doctor_section
from promptparry.ui.langsmith_settings import langsmith_section
from promptparry.ui.notices import explained
from promptparry.ui.server import workspace
from promptparry.ui.targets import targets_section

connections = workspace().connections

with st.container(horizontal_alignment="center"), st.container(width=860):
    with st.container(horizontal=True, vertical_alignment="center"):
        st.header("Model connections", anchor=False)
        if st.button("Add a connection", type="primary", icon=":material/add:"):
            connection_form()
    st.caption("Any OpenAI-compatible server. Keys are kept in a private file, never with results.")
    default = None
    with explained():
        default = connections.default()
    listed = [*filter(None, [default]), *connections.saved()]
    for connection in listed:
        connection_card(connection)
    if not listed:
        st.text("No connection is set, so runs use the embedded model.")

    doctor_section()
    targets_section()
    langsmith_section()

    st.header("Embedded model", anchor=False)
    with st.container(border=True):
        st.text(STARTER_NOTICE)
        ready = (
            "It is downloaded and ready." if connections.starter_is_downloaded() else "Its first run downloads 270 MB."
        )
        others = " To run any other GGUF model, name it under Options on the Workbench."
        st.caption(ready + others * (not workspace().restrictions.on))

    st.header("Workspace", anchor=False)
    st.code(str(workspace().home), language=None)
    st.caption("Prompts, datasets and results are kept here. Set PROMPTPARRY_HOME to use another folder.")
