"""Choosing a dataset and a model, and starting a run."""

from typing import Any

import streamlit as st

from promptparry.domain.datasets import DatasetVersion
from promptparry.domain.errors import PromptParryError, located
from promptparry.domain.experiments import Experiment, RunOptions
from promptparry.domain.models import LOCAL, STARTER_NOTICE
from promptparry.domain.text import counted
from promptparry.formats.markdown import literal
from promptparry.ui.links import set_url, url_choice, url_select
from promptparry.ui.notices import explained, notice
from promptparry.ui.server import workspace
from promptparry.workspace.prompts import PromptText

_DEFAULTS = RunOptions()
_KEPT: dict[str, Any] = {"persist_state": "session"}


def run_form(prompt: PromptText, last: Experiment | None) -> None:
    """It opens with the choices of `last`, the prompt's latest run."""
    left, right = st.columns(2)
    with left:
        dataset = _dataset(last)
    with right:
        connection = _connection(last)
    row = st.container(horizontal=True, vertical_alignment="center")
    button, outlook = row.container(width="content"), row.container()
    with row:
        with st.popover("Options", icon=":material/tune:", type="tertiary"):
            chosen = _options(connection)
        _upload()
    plan = None
    try:
        with located("The options"):
            options = RunOptions(**chosen)
        plan = workspace().runs.plan(prompt, dataset.label, options)
    except PromptParryError as error:
        notice(str(error), "warning" if prompt.text.strip() else "info")
    running = bool(last and last.state.active and last.revision == prompt.saved)
    pressed = button.button(
        "Run", key="run", type="primary", icon=":material/play_arrow:", shortcut="Ctrl+Enter", disabled=running
    )
    if plan is None:
        return
    outlook.caption(literal(plan.outlook))
    for text in plan.setup.notices:
        if text == STARTER_NOTICE:
            first_use = (
                "" if workspace().connections.starter_is_downloaded() else " The first run downloads it (270 MB)."
            )
            st.caption(text + first_use)
        else:
            notice(text, "warning")
    if pressed:
        with explained():
            workspace().runs.start_once(plan)
            st.rerun()


def _dataset(last: Experiment | None) -> DatasetVersion:
    versions = {version.name: version for version in workspace().datasets.latest()}
    name = url_choice("dataset", list(versions), "dataset", last.dataset.name if last and last.dataset else None)
    labels = {name: f"{name} · {counted(version.cases, 'case')}" for name, version in versions.items()}
    url_select("Dataset", "dataset", list(versions), name, format_func=labels.get)
    return versions[name]


def _connection(last: Experiment | None) -> str:
    labels = {each.name: f"{each.model} · {each.name}" for each in workspace().connections.every()}
    labels[LOCAL] = "Embedded model"
    name = url_choice(
        "connection", list(labels), "connection", last.setup.model.connection if last and last.setup else None
    )
    url_select("Model", "connection", list(labels), name, format_func=labels.get)
    return name


def _options(connection: str) -> dict[str, Any]:
    if connection == LOCAL:
        gguf = st.text_input("GGUF model", key="gguf", placeholder="A path, or OWNER/REPO/FILE.gguf", **_KEPT).strip()
        model = {"model": f"{LOCAL}:{gguf.removeprefix(f'{LOCAL}:')}" if gguf else LOCAL}
    else:
        name = st.text_input("Model name", key=f"model-{connection}", placeholder="The connection's own", **_KEPT)
        model = {"model": name.strip(), "connection": connection}
    left, right = st.columns(2)
    server: dict[str, Any] = {"value": None, "placeholder": "Default", **_KEPT}
    return model | {
        "temperature": left.number_input("Temperature", 0.0, 2.0, step=0.1, key="temperature", **server),
        "max_tokens": right.number_input("Tokens for each reply", 1, step=64, key="max-tokens", **server),
        "repeats": left.number_input("Repeats", 1, 100, _DEFAULTS.repeats, key="repeats", **_KEPT),
        "concurrency": right.number_input("Trials at once", 1, 1024, _DEFAULTS.concurrency, key="at-once", **_KEPT),
        "timeout": left.number_input("Seconds for each trial", 1, 86_400, int(_DEFAULTS.timeout), key="limit", **_KEPT),
        "max_steps": right.number_input("Steps for each turn", 1, 500, _DEFAULTS.max_steps, key="steps", **_KEPT),
    }


def _upload() -> None:
    with st.popover("Add dataset", icon=":material/upload:", type="tertiary"):
        key = f"upload-{st.session_state.setdefault('uploads', 0)}"
        if file := st.file_uploader("A YAML, JSON or JSON Lines file", ["yaml", "yml", "json", "jsonl"], key=key):
            with explained():
                datasets = workspace().datasets
                set_url(dataset=datasets.save(datasets.parse(file.getvalue(), file.name)).name)
                st.session_state.uploads += 1
                st.rerun()
