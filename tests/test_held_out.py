"""The benchmark of held-out gain, with a stand-in for the search."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import held_out
from benchmarks.openfe_fit import run_openfe


@pytest.fixture
def folder(tmp_path):
    pd.DataFrame({"name": ["t"], "task": "regression"}).to_csv(tmp_path / "index.csv", index=False)
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
    X.assign(target=X["a"] * X["b"]).to_csv(tmp_path / "t.csv.gz", index=False)
    return tmp_path


def test_rows_stay_aligned_and_kept_results_are_reused(folder):
    def product(train, y, test, task):
        return pd.concat([train, test]).eval("ab = a * b"), 1.0

    output = folder / "gains.csv"
    first = held_out.measure({'{"a": 1, "b": 2}': product}, folder, ["t"], output)
    assert first["linear"].item() > 99
    again = held_out.measure({'{"a": 1, "b": 2}': None}, folder, ["t"], output)
    pd.testing.assert_frame_equal(again, first)


def test_a_peer_that_gives_no_result_is_an_error():
    X = pd.DataFrame({"a": [1, 2]})
    with pytest.raises(RuntimeError, match="OpenFE failed"):
        run_openfe("true", 1, X, X["a"], X, "regression")
