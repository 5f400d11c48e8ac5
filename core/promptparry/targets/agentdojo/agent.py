"""The built-in agent, with AgentDojo's tools behind it for AgentDojo's cases."""

import asyncio
from typing import TYPE_CHECKING

from promptparry.domain.agentdojo import METADATA_KEY
from promptparry.domain.cases import Case
from promptparry.domain.experiments import Status
from promptparry.domain.protocols import Request
from promptparry.domain.traces import Recorder
from promptparry.targets.agentdojo.cases import is_agentdojo
from promptparry.targets.agentdojo.loading import prepare

if TYPE_CHECKING:
    from promptparry.targets.agentdojo.episode import Episode
    from promptparry.targets.builtin import BuiltinAgent


class AgentDojoAgent:
    def __init__(self, builtin: "BuiltinAgent") -> None:
        self._builtin = builtin

    async def run(self, request: Request, recorder: Recorder) -> Status:
        if not is_agentdojo(request.case):
            return await self._builtin.run(request, recorder)
        episode = await asyncio.to_thread(_begin, request.case)
        with recorder.span("agentdojo", "chain") as step:
            try:
                return await self._builtin.run(request, recorder, episode.answer)
            finally:
                # Nothing is awaited here, so a time-out or cancellation cannot lose a breach.
                step.metadata[METADATA_KEY] = {
                    dimension.value: outcome.model_dump(mode="json", exclude_defaults=True)
                    for dimension, outcome in episode.outcomes(recorder.messages).items()
                }


def _begin(case: Case) -> "Episode":
    prepare()
    from promptparry.targets.agentdojo.episode import Episode

    return Episode(case)
