"""Carries an error that is the user's to put right from a worker back to the command.

A cluster hands back only text: tracebacks within tracebacks. A marked line survives that.
"""

import contextlib
import json
import re
from collections.abc import Iterator

from beam_fmt.core.problems import UsageError

_MARK = "beam-fmt stopped: "


@contextlib.contextmanager
def marking_failures() -> Iterator[None]:
    """Adds a note to a usage or storage error, from which `marked_failure` can make it again."""
    try:
        yield
    except UsageError as error:
        error.add_note(_MARK + json.dumps([str(error)]))
        raise
    except OSError as error:
        facts = [error.errno, error.strerror or str(error), error.filename]
        error.add_note(_MARK + json.dumps(facts, default=str))
        raise


def marked_failure(text: str) -> UsageError | OSError | None:
    """Gives the error that `marking_failures` saw, if a runner's message tells of one."""
    found = re.search(rf"^{_MARK}(\[.*\])$", text, re.MULTILINE)
    if not found:
        return None
    facts = json.loads(found[1])
    return UsageError(*facts) if len(facts) == 1 else OSError(*facts)
