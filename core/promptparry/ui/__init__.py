"""The dashboard's shell and components."""
