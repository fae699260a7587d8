"""The compiled loops read strangers' files, and check no bounds of their own."""

import os
import subprocess
import sys
from pathlib import Path

import numba

from beam_fmt.core.compiled import compiled


def test_a_seeded_fuzz_run_with_bounds_checks():
    done = subprocess.run(
        [sys.executable, "-m", "tests.fastpath.fuzz", "800"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_BOUNDSCHECK": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert min(map(int, done.stdout.split())) > 500


def test_it_compiles_where_nothing_can_be_cached():
    """Numba finds no place for the cache of a function with no file, as in a read-only install."""
    scope = {}
    exec("def twice(number): return 2 * number", scope)
    twice = compiled(scope["twice"])
    assert (twice(4), numba.extending.is_jitted(twice)) == (8, True)


def test_cached_loops_load_without_setting_up_the_compiler():
    code = "import sys, numpy; from beam_fmt.core.compiled import is_utf8"
    code += "; print(is_utf8(numpy.zeros(9, 'u1')), 'numba.np.linalg' in sys.modules)"
    runs = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert runs[1] == "True False\n"
