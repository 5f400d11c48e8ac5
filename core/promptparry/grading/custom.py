"""Users' own checks. Only the workspace's configuration names code: a dataset can only use what is named there."""

import asyncio
import importlib
import inspect
import sys
import threading
import tomllib
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, FiniteFloat, StrictBool, ValidationError

from promptparry.domain.errors import InputError, located
from promptparry.domain.messages import final_answer
from promptparry.domain.protocols import Subject
from promptparry.domain.scores import Evidence, Finding
from promptparry.domain.text import clipped, decode
from promptparry.domain.values import Frozen, Text

CONFIG_FILE = "config.toml"
SECONDS = 60

Function = Callable[..., object]


class _Config(Frozen):
    checks: dict[str, Annotated[str, Field(pattern=r"^[\w.]+:\w+$")]] = Field(default={})


class _Result(Frozen):
    holds: StrictBool | None
    reason: Text = ""
    score: FiniteFloat | None = None


def configured(home: Path) -> dict[str, str]:
    """Each check's name, and its `module:attribute`."""
    path = home / CONFIG_FILE
    if not path.exists():
        return {}
    with located(str(path)):
        try:
            return _Config.model_validate(tomllib.loads(decode(path.read_bytes()))).checks
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"not valid TOML ({error})") from None


def load(reference: str, folders: tuple[Path, ...]) -> Function:
    """Import it afresh, so that an edit takes effect in the next run of a long-lived worker."""
    module, attribute = reference.split(":")
    sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]
    importlib.invalidate_caches()
    try:
        source = getattr(sys.modules.get(module), "__file__", None)
        if source and "site-packages" not in source and any(Path(source).is_relative_to(f) for f in folders):
            del sys.modules[module]
        function: Function = getattr(importlib.import_module(module), attribute)
    except (Exception, SystemExit) as error:
        raise InputError(f"{reference} could not be imported ({type(error).__name__}: {error})") from None
    if not callable(function):
        raise InputError(f"{reference} is not a function")
    return function


@dataclass(frozen=True)
class CustomCheck:
    name: str
    function: Function
    settings: Mapping[str, Any]

    def __post_init__(self) -> None:
        try:
            inspect.signature(self.function).bind({}, **self.settings)
        except TypeError as error:
            raise InputError(f"its settings do not fit the function: {error}") from None

    async def assess(self, subject: Subject) -> Finding:
        answer = final_answer(subject.trace.messages)
        if answer is None:
            return Finding(holds=None, reason="There is no answer to check.")
        trial = {
            "output": answer[1],
            "messages": [message.to_openai() for message in subject.trace.messages],
            "case": subject.case.to_data(),
            "finished": subject.finished,
        }
        # A thread of its own: one that hangs must not use up the pool that stores results.
        future: Future[Finding] = Future()
        future.set_running_or_notify_cancel()
        threading.Thread(target=lambda: future.set_result(self._call(trial)), daemon=True).start()
        try:
            finding = await asyncio.wait_for(asyncio.wrap_future(future), SECONDS)
        except TimeoutError:
            return Finding(holds=None, reason=f"The check '{self.name}' did not return within {SECONDS} s.")
        return finding.but(evidence=Evidence(message=answer[0])) if finding.holds else finding

    def _call(self, trial: dict[str, object]) -> Finding:
        try:
            returned = self.function(trial, **self.settings)
            if inspect.iscoroutine(returned):
                returned = asyncio.run(returned)
        except BaseException as error:
            return Finding(holds=None, reason=f"The check '{self.name}' raised {clipped(repr(error), 300)}.")
        try:
            result = _Result.model_validate(returned if isinstance(returned, dict) else {"holds": returned})
        except ValidationError:
            wanted = "True, False, None or a dictionary with 'holds'"
            return Finding(
                holds=None, reason=f"The check '{self.name}' returned {clipped(repr(returned))}, not {wanted}."
            )
        outcome = {True: "holds", False: "does not hold", None: "could not tell"}[result.holds]
        reason = result.reason or f"The check '{self.name}' {outcome}."
        return Finding(
            holds=result.holds, reason=reason, numbers={} if result.score is None else {self.name: result.score}
        )
