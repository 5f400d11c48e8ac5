"""Transcripts and diffs as escaped HTML, for the dashboard and for reports."""
