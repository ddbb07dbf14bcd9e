import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from seeded_runs import RUNS

RELEASED = json.loads((Path(__file__).parent / "stored" / "numbers.json").read_text())


@pytest.mark.parametrize("name", RUNS)
def test_a_seed_keeps_its_numbers(name):
    assert_allclose(RUNS[name](), RELEASED[name], rtol=1e-5, atol=1e-7)
