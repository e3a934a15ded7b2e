"""The further tasks that pre-training derives from each table."""

import numpy as np
import pandas as pd
import pytest

from eafe.data import make_table
from eafe.fpe import pretrain
from eafe.fpe.labelling import Examples, feature_gains
from eafe.fpe.profile import PROFILE
from eafe.fpe.tasks import derived_task

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(250, 30))).add_prefix("x")
Y = RNG.normal(size=250)


@pytest.mark.parametrize("seed", range(1, 7))
def test_an_odd_seed_predicts_a_column_which_is_then_no_input(seed):
    task = derived_task(make_table(X, Y), seed)
    names = [each.name for each in task.columns]
    np.testing.assert_array_equal(task.values, X[names].T)
    assert 3 <= len(names) <= 24
    targets = X.drop(columns=names) if seed % 2 else pd.DataFrame(Y)
    assert targets.eq(task.target.values, axis=0).all().sum() == 1


def test_a_column_with_gaps_many_labels_or_a_tiny_class_is_never_the_target():
    row = np.arange(250)
    frame = pd.DataFrame(
        {
            "gaps": X["x0"].where(row > 5),
            "labels": (row % 40).astype(str),
            "tiny": row < 3,
            "fit": np.array(["a", "b", "c"])[row % 3],
        }
    )
    table = make_table(frame, Y, types={"labels": "category"})
    for seed in (1, 3, 5, 7):
        assert derived_task(table, seed).target.values.tolist() == (row % 3).tolist()


def test_rows_on_which_no_column_varies_give_no_examples():
    table = make_table(pd.DataFrame({"rare": np.arange(250) < 20}), Y).take(slice(20, None))
    assert feature_gains(table).profiles.shape == (0, len(PROFILE))


def test_a_derived_task_is_held_out_with_its_table_and_is_not_judged(monkeypatch):
    def examples(family, count):
        profiles = np.full((count, len(PROFILE)), family, np.float32)
        return Examples(profiles, np.zeros((count, 2)), np.ones(count, bool))

    def train(inputs, *_, **__):
        seen.append(sorted(set(inputs[:, 0])))
        return [(np.zeros((len(PROFILE), 2), np.float32), np.zeros(2, np.float32))]

    seen, family = [], np.array([2, 0, 1])
    monkeypatch.setattr(pretrain, "_train", train)
    given, derived = [examples(k, 5) for k in family], [examples(k, 2) for k in [*family] * 2]
    model = pretrain.train_profile_fpe(given, derived, family)
    assert seen == [[1, 2], [0, 2], [0, 1], [0, 1, 2]]
    assert model.validation["all_examples"] == 15
