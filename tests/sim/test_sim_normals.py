import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from localscore.sim.models import normals

KINDS = st.sampled_from(["f4", "f8"])


@given(st.integers(0, 2**80), st.lists(st.tuples(st.integers(2048, 60_000), KINDS), max_size=4))
def test_the_values_and_the_stream_after_them_are_numpys(seed, draws):
    ours, theirs = np.random.default_rng(seed), np.random.default_rng(seed)
    for size, kind in draws:
        assert normals._agrees(np.dtype(kind))
        found = normals.standard_normal(ours, size, kind)
        assert found.dtype == kind
        assert_array_equal(found, theirs.standard_normal(size, kind))
        # These take half words, and may leave one over.
        assert_array_equal(ours.integers(9, size=size % 3), theirs.integers(9, size=size % 3))
    assert ours.random() == theirs.random()


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_rare_values_that_span_two_batches_of_words(kind):
    found = normals.standard_normal(np.random.default_rng(1), (3000, 1000), kind)
    assert_array_equal(found, np.random.default_rng(1).standard_normal((3000, 1000), kind))


@pytest.mark.parametrize("bits", [np.random.PCG64DXSM, np.random.MT19937, np.random.Philox])
def test_other_generators_draw_their_own(bits):
    ours, theirs = np.random.Generator(bits(3)), np.random.Generator(bits(3))
    assert_array_equal(normals.standard_normal(ours, 5000), theirs.standard_normal(5000))


def test_numpy_draws_if_the_two_ever_differ(monkeypatch):
    monkeypatch.setattr(normals, "_LEAP", 5)
    monkeypatch.setattr(normals, "_agrees", normals._agrees.__wrapped__)
    with pytest.warns(RuntimeWarning, match="quick normal draws"):
        found = normals.standard_normal(np.random.default_rng(0), 5000)
    assert_array_equal(found, np.random.default_rng(0).standard_normal(5000))
