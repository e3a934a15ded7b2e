import numpy as np
import pytest

from eafe import InputError
from eafe.fpe import HASHES, WeightedMinHash

N = 60


def pair(change, scale=1.0):
    rng = np.random.default_rng(0)
    a = rng.random(N) * (rng.random(N) < 0.8)
    return scale * a, scale * np.where(rng.random(N) < change, rng.random(N) ** 3, a)


def agreement(kind, a, b):
    hasher = WeightedMinHash(kind, N, 4000)
    return (np.array(hasher.hash(a)) == np.array(hasher.hash(b))).all(axis=0).mean()


@pytest.mark.parametrize("scale", [0.01, 1, 100])
@pytest.mark.parametrize("change", [0.1, 0.5, 1])
def test_icws_estimates_the_weighted_jaccard_similarity(change, scale):
    a, b = pair(change, scale)
    jaccard = np.minimum(a, b).sum() / np.maximum(a, b).sum()
    assert agreement("icws", a, b) == pytest.approx(jaccard, abs=0.025)


@pytest.mark.parametrize("kind", HASHES)
def test_closer_columns_agree_more(kind):
    same, near, far = (agreement(kind, *pair(change)) for change in (0, 0.2, 1))
    assert 1 == same > near > far > 0
    even = np.arange(N) % 2.0
    assert agreement(kind, even, 1 - even) == 0


@pytest.mark.parametrize("kind", HASHES)
def test_only_rows_with_weight_are_picked(kind):
    weights, hasher = pair(0)[0], WeightedMinHash(kind, N, 200)
    weights[:5] = np.nan
    assert (weights[hasher.hash(weights)[0]] > 0).all()
    assert (hasher.hash(np.zeros(N))[0] == -1).all()


@pytest.mark.parametrize("kind", HASHES)
def test_a_signature_has_a_fixed_size_and_ignores_units(kind):
    column, hasher = pair(0)[0], WeightedMinHash(kind, N, 48)
    np.testing.assert_allclose(hasher.signature(column * 8 - 3), hasher.signature(column))
    for nasty in (np.ones(N), np.full(N, np.nan), np.resize([np.inf, 1e308, 0, 1], N)):
        signature = hasher.signature(nasty)
        assert signature.shape == (48,)
        assert ((signature >= 0) & (signature <= 1)).all()


def test_an_unknown_hash_and_negative_weights_are_refused():
    with pytest.raises(InputError, match="icws"):
        WeightedMinHash("md5", N, 8)
    with pytest.raises(InputError, match="negative"):
        WeightedMinHash("icws", N, 8).hash(-np.ones(N))
