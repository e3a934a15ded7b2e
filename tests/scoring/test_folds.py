import numpy as np
import pytest

from eafe import InputError
from eafe.data import make_table
from eafe.scoring import make_folds, sample

N = 1000
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(N, 2)), RNG.permutation(np.repeat([0, 1, 2], [900, 80, 20]))
GROUPS, TIMES = RNG.integers(300, size=N), RNG.integers(50, size=N)


def test_folds_are_stratified_and_test_each_row_once():
    tests = [test for _, test in make_folds(make_table(X, Y), 4)]
    assert sorted(np.concatenate(tests)) == list(range(N))
    assert [np.bincount(Y[test]).tolist() for test in tests] == [[225, 20, 5]] * 4


def test_groups_stay_whole():
    folds = list(make_folds(make_table(X, Y, groups=GROUPS), 4))
    assert [len(test) for _, test in folds] == pytest.approx([N / 4] * 4, rel=0.1)
    assert not any(set(GROUPS[train]) & set(GROUPS[test]) for train, test in folds)


@pytest.mark.parametrize("groups", [None, GROUPS])
def test_time_ordered_folds_train_on_the_past_alone(groups):
    folds = list(make_folds(make_table(X, Y, times=TIMES, groups=groups), 4))
    assert len(folds) == 4
    for train, test in folds:
        assert TIMES[train].max() < TIMES[test].min()
        assert groups is None or not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize("key", ["groups", "times"])
def test_one_group_or_moment_cannot_be_split(key):
    with pytest.raises(InputError, match="cannot be split"):
        make_folds(make_table(X, Y, **{key: np.ones(N)}), 4)


def test_a_sample_keeps_the_classes_in_proportion():
    counts = np.bincount(sample(make_table(X, Y), 200).target.values.astype(int))
    assert counts == pytest.approx([180, 16, 4], abs=1)


def test_a_sample_keeps_groups_whole():
    groups = np.arange(N) // 2
    taken = sample(make_table(X, Y, groups=groups), 500).groups
    assert np.unique(taken, return_counts=True)[1].tolist() == [2] * 250
