"""The server around the pages: its workspace, its worker and its routes."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

import streamlit as st
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from promptparry.domain.dashboard import require_loopback
from promptparry.domain.errors import PromptParryError
from promptparry.ui.ingest import ingest_routes
from promptparry.workspace import Workspace


@cache
def workspace() -> Workspace:
    """One for the whole server, shared by its sessions."""
    return Workspace()


@asynccontextmanager
async def lifespan(_app: st.App) -> AsyncIterator[None]:
    try:
        require_loopback(st.get_option("server.address"))
        await asyncio.to_thread(lambda: workspace().jobs.launcher(dashboard=True))
    except PromptParryError as error:
        sys.exit(f"Error: {error}")
    with workspace():
        yield


def _health(_request: Request) -> JSONResponse:
    try:
        workspace().check()
    except PromptParryError:
        return JSONResponse({"status": "the database is not usable"}, status_code=503)
    return JSONResponse({"status": "ok"})


ROUTES = [Route("/health", _health), ingest_routes(workspace)]
