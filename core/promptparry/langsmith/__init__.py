"""LangSmith's API: pulling from it, pushing to it, and receiving what its SDK sends."""
