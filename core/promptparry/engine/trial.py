"""Running and grading one trial."""

import asyncio
import logging
import time
from collections.abc import Callable

from promptparry.domain.cases import Case
from promptparry.domain.errors import CallError, FatalError
from promptparry.domain.experiments import Status, Trial
from promptparry.domain.protocols import Request, Target
from promptparry.domain.traces import Recorder
from promptparry.grading.grader import Grader

_log = logging.getLogger(__name__)


async def execute(
    target: Target, request: Request, repeat: int, seconds: float, on_fatal: Callable[[FatalError], None]
) -> Trial:
    """However it ends, cancellation included, what was recorded so far is kept."""
    recorder, started, error = Recorder(), time.monotonic(), None
    try:
        async with asyncio.timeout(seconds) as limit:
            recorder.on_wait = lambda pause: limit.reschedule((limit.when() or 0) + pause)
            status = await target.run(request, recorder)
    except TimeoutError:
        status, error = Status.ERROR, f"The trial timed out after {seconds:g} s."
    except asyncio.CancelledError:
        status = Status.CANCELLED
    except CallError as failure:
        status, error = Status.ERROR, str(failure)
        if isinstance(failure, FatalError):
            on_fatal(failure)
    except Exception as failure:
        _log.exception("The target crashed")
        status, error = Status.ERROR, f"{type(failure).__name__}: {failure}"
    trace = recorder.trace()
    return Trial(
        case_id=request.case.key,
        repeat=repeat,
        group=request.case.cluster,
        status=status,
        error=error,
        latency=max(0, time.monotonic() - started - recorder.waited),
        usage=trace.usage,
        trace=trace,
    )


async def graded(trial: Trial, case: Case, grader: Grader) -> Trial:
    return trial.but(case=case, group=case.cluster, scores=await grader.grade(case, trial.trace, trial.status))
