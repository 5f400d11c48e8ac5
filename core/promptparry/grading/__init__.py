"""Checks, and how their findings become scores."""
