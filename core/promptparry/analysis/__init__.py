"""Statistics and alignment, as pure functions."""
