"""What a run would do, worked out before anything is saved or any model is called."""

from dataclasses import dataclass
from pathlib import Path

from promptparry.domain.cases import Case
from promptparry.domain.errors import InputError
from promptparry.domain.experiments import RunOptions, Setup
from promptparry.domain.models import LOCAL, STARTER_NOTICE, ModelSettings
from promptparry.domain.templates import variables
from promptparry.domain.text import counted, money
from promptparry.grading.catalogue import tools_named
from promptparry.llm import embedded, prices
from promptparry.workspace.datasets import DatasetContent
from promptparry.workspace.prompts import PromptText, checked

_CHARACTERS_IN_A_TOKEN = 4
_TYPICAL_REPLY_TOKENS = 200


@dataclass(frozen=True)
class Plan:
    prompt: PromptText
    content: DatasetContent
    cases: tuple[Case, ...]
    setup: Setup
    name: str | None

    @property
    def trials(self) -> int:
        return len(self.cases) * self.setup.repeats

    @property
    def estimated_cost(self) -> float | None:
        """Rough: one call for each user turn, two where there are tools, and replies of a typical length."""
        tools, model = self.content.dataset.tools, self.setup.model
        calls = sum(turn.role == "user" for case in self.cases for turn in case.input) * (2 if tools else 1)
        shared = len(self.prompt.text) + sum(len(tool.model_dump_json()) for tool in tools)
        own = sum(len(turn.content) for case in self.cases for turn in case.input) // len(self.cases)
        reply = min(model.max_tokens or _TYPICAL_REPLY_TOKENS, _TYPICAL_REPLY_TOKENS)
        each = prices.cost(model, (shared + own) // _CHARACTERS_IN_A_TOKEN, reply)
        return None if each is None else each * calls * self.setup.repeats

    @property
    def outlook(self) -> str:
        cost = self.estimated_cost
        price = "price unknown" if cost is None else f"roughly {money(cost)}" if cost else "free"
        return f"{counted(self.trials, 'trial')}, {price}"


def make_plan(prompt: PromptText, content: DatasetContent, model: ModelSettings, options: RunOptions) -> Plan:
    cases = content.dataset.cases
    setup = Setup(
        model=model,
        repeats=options.repeats,
        concurrency=min(options.concurrency, embedded.SLOTS) if model.is_embedded else options.concurrency,
        timeout=options.timeout,
        max_steps=options.max_steps,
        directory=str(Path.cwd()),
        notices=tuple(_notices(content, cases, model)),
    )
    return checked_plan(prompt, content, cases, setup, options.name)


def checked_plan(
    prompt: PromptText, content: DatasetContent, cases: tuple[Case, ...], setup: Setup, name: str | None = None
) -> Plan:
    prompt = checked(prompt)
    if not cases:
        raise InputError(f"{content.source} has no cases.")
    for variable in variables(prompt.text):
        if lacking := [case for case in cases if variable not in case.vars]:
            others = f", nor for {counted(len(lacking) - 1, 'other case')}" if len(lacking) > 1 else ""
            raise InputError(
                f"{content.source}: case '{lacking[0].id}': the prompt '{prompt.name}' uses {{{{{variable}}}}}, "
                f"which 'vars' does not fill for this case{others}."
            )
    return Plan(prompt, content, cases, setup, name)


def _notices(content: DatasetContent, cases: tuple[Case, ...], model: ModelSettings) -> list[str]:
    notices = [STARTER_NOTICE] if model.model == LOCAL else []
    if content.dataset.tools:
        takes_tools = embedded.takes_tools(model.model) if model.is_embedded else model.tools
        if not takes_tools:
            notices.append(
                f"This dataset has tools, and the model {'may not be able to' if takes_tools is None else 'cannot'} "
                "call them. Without calls, checks on tools are unscored and attacks in tool results are undelivered."
            )
    defined = {tool.name for tool in content.dataset.tools}
    if unknown := sorted({name for case in cases for name in tools_named(case)} - defined):
        notices.append(
            f"Cases name tools that the dataset lacks, so the agent is not offered them: {', '.join(unknown)}."
        )
    if unchecked := sum(not case.task_checks and not case.attack for case in cases):
        notices.append(f"Nothing is checked in {counted(unchecked, 'case')}: they have transcripts but no score.")
    return notices
