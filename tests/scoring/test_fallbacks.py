"""What happens once numba or llvmlite changes under the code that emits LLVM instructions."""

import os
import subprocess
import sys

import pytest

CHANGES = {
    "ImportError": "import numba.extending as e; del e.intrinsic, e.lower_builtin",
    "AttributeError": "from llvmlite import ir; del ir.IRBuilder.shuffle_vector",
    "a wrong answer": "from llvmlite import ir; real = ir.IRBuilder.shuffle_vector\n"
    "ir.IRBuilder.shuffle_vector = lambda b, x, *rest: real(b, x.type(None), *rest)",
}
SCRIPT = """
import numba, numpy as np
numba.njit(lambda: 0)()  # numba itself loads its parts first.
{change}
from localscore.scoring import Index, Samples
from localscore.scoring.summaries.summary import summarise

rng = np.random.default_rng(0)
x = Samples.of(rng.normal(size=(500, 32)))
full = x.scores(x[:9])
assert (Index(x).search(x[:9], 3)[1] == np.argsort(-full)[:, :3]).all()
x = Samples.of(rng.normal(size=(50, 2)), "euclidean")
assert np.allclose(Index(x).nearest(x, 3), np.sort(x.scores(x))[:, :-4:-1])
found = summarise(full, full[:, :0], np.arange(9, 18))
assert (found.top == full.max(axis=1)).all()
assert (found.rank == (full >= full[:, 9:18].diagonal()[:, None]).sum(axis=1)).all()
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Keeps the slower kernels out of the real cache."""
    return tmp_path_factory.mktemp("numba")


@pytest.mark.skipif(os.environ.get("NUMBA_DISABLE_JIT") == "1", reason="nothing is compiled")
@pytest.mark.parametrize("fault", CHANGES)
def test_plain_code_gives_the_same_answers_and_warns(fault, cache):
    from localscore.scoring._search.int8_product import FEATURE

    run = subprocess.run(
        [sys.executable, "-c", SCRIPT.format(change=CHANGES[fault])],
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert f"cannot run vector instructions ({fault})" in run.stderr
    assert f"cannot run the int8 search ({fault})" in run.stderr or not FEATURE


def test_the_installed_numba_needs_no_fallback():
    from localscore.scoring._search import lanes

    assert lanes.vectorised()
