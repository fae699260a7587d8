"""Compiles the search for loops for the fast path. Only large jobs import this."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable

from beam_fmt.core.compiled import compiled
from beam_fmt.quality import loops

for _function in (loops.probes, loops.may_loop):
    register_jitable(_function)


@overload(loops.occurrences)  # type: ignore[untyped-decorator]
def _at_least_the_occurrences(text: Any, probe: Any) -> Callable[[Any, Any], int]:
    """Compares seven of the probe's bytes, with no branch, so that it is vectorised."""

    def count(text: Any, probe: Any) -> int:
        total = np.uint16(0)
        for at in range(len(text) - loops.PROBE + 1):
            is_alike = True
            for place in range(1, loops.PROBE, 3):
                is_alike &= text[np.uint64(at + place)] == probe[place]
            total = np.uint16(total + is_alike)
        return int(total)

    return count


mark_suspects = compiled(loops.mark_suspects)
"""Marks what the plain function does, and perhaps a few more."""
