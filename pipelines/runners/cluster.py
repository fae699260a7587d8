"""What Flink and Dataflow share."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from beam_fmt.problems import UsageError
from beam_fmt.storage import is_remote
from transforms.failures import marked_failure


def refuse_local(paths: Sequence[str], workers: str) -> None:
    for path in paths:
        if not is_remote(path):
            raise UsageError(f"{workers} cannot reach {path}. Use a gs:// or s3:// path.")


def wait_for(result: Any) -> None:
    """An interrupt cancels the job, which would otherwise go on unseen, and be paid for."""
    try:
        result.wait_until_finish()
    except KeyboardInterrupt:
        with contextlib.suppress(Exception):
            result.cancel()
        raise


@contextlib.contextmanager
def failing_in_one_line(what: str, advice: str) -> Iterator[None]:
    """Python callers find the runner's whole message as the error's cause."""
    try:
        yield
    except (UsageError, OSError):
        raise
    except Exception as error:
        raise marked_failure(str(error)) or UsageError(
            f"{what}: {_gist(error)}. {advice}"
        ) from error


def _gist(error: Exception) -> str:
    """The last line of a traceback, in Python or in Java, is the one that says why."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    return (lines[-1] if lines else type(error).__name__)[-300:].rstrip(".")
