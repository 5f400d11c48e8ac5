"""PromptParry's public Python API is the names in `__all__`, as docs/python-api.md describes them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from promptparry.domain.errors import InputError, PromptParryError
    from promptparry.domain.experiments import RunOptions
    from promptparry.workspace import Workspace

__all__ = ["InputError", "PromptParryError", "RunOptions", "Workspace"]

_HOMES = {
    "InputError": "domain.errors",
    "PromptParryError": "domain.errors",
    "RunOptions": "domain.experiments",
    "Workspace": "workspace",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `promptparry --help` does not wait for the database layer.
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"promptparry.{_HOMES[name]}"), name)
