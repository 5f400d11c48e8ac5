"""A case's `tool_results`, in place of the agent's LangChain tools."""

import copy
import gc
from typing import Any

from langchain_core.tools import BaseTool

from promptparry.domain.templates import fill


class StandIns:
    """Making one intercepts every tool in the process, however the agent holds it and whenever it is made."""

    def __init__(self) -> None:
        self.results: dict[str, str] = {}
        run, arun = BaseTool.run, BaseTool.arun

        def run_instead(tool: BaseTool, *arguments: Any, **options: Any) -> Any:
            return run(self._chosen(tool), *arguments, **options)

        async def arun_instead(tool: BaseTool, *arguments: Any, **options: Any) -> Any:
            return await arun(self._chosen(tool), *arguments, **options)

        BaseTool.run, BaseTool.arun = run_instead, arun_instead  # type: ignore[method-assign, assignment]

    def _chosen(self, tool: BaseTool) -> BaseTool:
        """A copy with another body still checks its arguments and makes a span, as the real one would."""
        if tool.name not in self.results:
            return tool

        def answer(*positional: object, **named: object) -> str:
            values = dict(zip(tool.args, positional, strict=False)) | named
            plain = {
                name: value for name, value in values.items() if isinstance(value, str | int | float | list | dict)
            }
            return fill(self.results[tool.name], plain)

        async def answer_later(*positional: object, **named: object) -> str:
            return answer(*positional, **named)

        stand_in = copy.copy(tool)
        vars(stand_in).update(
            _run=answer, _arun=answer_later, response_format="content", metadata={**(tool.metadata or {}), **_MARK}
        )
        return stand_in


_MARK = {"stood_in": True}


def tool_names() -> list[str]:
    """Those that exist in this process. The agent may not use them all."""
    tools = (found for found in gc.get_objects() if BaseTool in type(found).__mro__)
    return sorted({tool.name for tool in tools if hasattr(tool, "name")})
