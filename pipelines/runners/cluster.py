"""Holds what the Flink and Dataflow runners share."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence

from beam_fmt.core.problems import UsageError
from beam_fmt.storage import is_remote
from pipelines.runners.base import NEWS
from transforms.failures import marked_failure


def refuse_local(paths: Sequence[str], workers: str) -> None:
    """Refuses any path that is not in a bucket, since `workers` could not reach it."""
    for path in paths:
        if not is_remote(path):
            raise UsageError(f"{workers} cannot reach {path}. Use a gs:// or s3:// path.")


@contextlib.contextmanager
def cancelling_on_interrupt(cancel: Callable[[], object]) -> Iterator[None]:
    """Cancels the job on Ctrl-C. It would otherwise go on unseen, and be paid for."""
    try:
        yield
    except KeyboardInterrupt:
        try:
            cancel()
        except Exception:
            NEWS.warning("The job could not be cancelled. Stop it in the cluster's console.")
        raise


@contextlib.contextmanager
def failing_in_one_line(what: str, advice: str) -> Iterator[None]:
    """Turns a runner's failure into a one-line error, whose cause holds the whole message."""
    try:
        yield
    except (UsageError, OSError):
        raise
    except Exception as error:
        message = f"{what}: {failure_reason(error)}. {advice}"
        raise marked_failure(str(error)) or UsageError(message) from error


def failure_reason(error: Exception) -> str:
    """Gives the line of a Python or Java traceback that says why, which is the last."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    if not lines:
        return type(error).__name__
    return re.sub(r"^Pipeline .* failed in state \w+: ", "", lines[-1])[:400].rstrip(".")
