"""Opening a user's agent, of whatever kind. Everything belongs to the event loop that opened it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from promptparry.domain.errors import FatalError, InputError
from promptparry.domain.protocols import Target
from promptparry.domain.targets import TargetKind, TargetSpec
from promptparry.llm.keys import agent_keys
from promptparry.targets.code import CodeAgent
from promptparry.targets.endpoint import EndpointAgent
from promptparry.targets.entry import Entry, locate
from promptparry.targets.pool import open_pool
from promptparry.targets.sources import read_sources
from promptparry.targets.web import Web


@asynccontextmanager
async def open_target(spec: TargetSpec, home: Path, directory: Path, concurrency: int) -> AsyncIterator[Target]:
    """Raises `FatalError` when the code cannot be loaded, or the server does not have the graph."""
    if spec.kind is TargetKind.CODE:
        async with open_pool(await asyncio.to_thread(_entry, spec, directory), home, directory) as pool:
            yield CodeAgent(spec, pool, concurrency)
        return
    web = Web(spec, agent_keys(home).get(spec.name, spec.address) if spec.name else None)
    async with web.client:
        if spec.kind is TargetKind.HTTP:
            yield EndpointAgent(spec, web)
        else:
            from promptparry.targets.server import ServerAgent  # Slow to import.

            agent = ServerAgent(spec, web)
            await agent.open()
            yield agent


def _entry(spec: TargetSpec, directory: Path) -> Entry:
    try:
        entry = locate(spec.address, directory)
        read_sources(entry)
    except InputError as error:
        raise FatalError(f"The agent could not be loaded. {error}") from None
    return entry
