"""What happened in this run?"""

import streamlit as st

from promptparry.ui.experiment_header import figures, import_button, runs_table
from promptparry.ui.links import empty_page, named_experiment
from promptparry.ui.results import live
from promptparry.ui.server import workspace
from promptparry.ui.trial_browser import trial_browser

experiments = workspace().experiments.every()
if not experiments:
    text = "Each run of a prompt on a dataset appears here, with its rates and transcripts."
    empty_page("No experiments yet", text, beside=import_button)

experiment = named_experiment(st.query_params.get("experiment"), experiments)
runs_table(experiments, experiment)
live(experiment, figures)
trial_browser(experiment)
