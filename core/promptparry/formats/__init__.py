"""Dataset and result files, in and out."""
