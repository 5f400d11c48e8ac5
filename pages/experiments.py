"""What happened in this run?"""

from promptparry.ui.experiment_header import figures, runs_table
from promptparry.ui.links import empty_page, url_experiment
from promptparry.ui.results import live
from promptparry.ui.server import workspace
from promptparry.ui.trial_browser import trial_browser

experiments = workspace().experiments.every()
if not experiments:
    empty_page("No experiments yet", "Each run of a prompt on a dataset appears here, with its rates and transcripts.")

experiment = url_experiment("experiment", experiments)
runs_table(experiments, experiment)
live(experiment, figures)
trial_browser(experiment)
