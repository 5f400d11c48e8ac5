"""A scratch workspace whose default model is a scripted server on loopback."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager

from promptparry import Workspace
from tests.scripted_server import ScriptedServer


@contextmanager
def scratch() -> Iterator[tuple[Workspace, ScriptedServer]]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), closing(ScriptedServer()) as server:
        os.environ.update(
            OPENAI_BASE_URL=server.url, OPENAI_API_KEY="none", PROMPTPARRY_DATABASE_URL="", PROMPTPARRY_HOME=folder
        )
        with Workspace() as workspace:
            yield workspace, server
