import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from eafe import InputError
from eafe.data import make_table
from eafe.envs import Board, Rules
from eafe.features import parse
from eafe.fpe import load_fpe
from eafe.fpe.labelling import column_gains
from eafe.fpe.model import ProfileFPE, SignatureFPE, save_fpe
from eafe.fpe.pretrain import pretrain

STORED = Path(__file__).parent / "stored"
CANDIDATES = [parse(each) for each in ("a * b", "c * d", "a + c", "square(d)")]


def product(n_rows, seed=0):
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, 4)), columns=list("abcd"))
    return X, X["a"] * X["b"]


def estimates(model):
    return model.gains(Board(make_table(*product(500)), Rules()).profiler, CANDIDATES, 0.25)


def test_the_shipped_model_ranks_a_planted_feature_first():
    assert estimates(load_fpe("default")).argmax() == 0


def test_the_paper_model_gains_exactly_where_its_chance_is_over_a_half():
    model, bench = load_fpe("paper"), Board(make_table(*product(500)), Rules()).bench
    chances = model.chances([bench.values(each) for each in CANDIDATES])
    np.testing.assert_array_equal(estimates(model) > 0, chances > 0.5)


def test_leaving_out_a_needed_column_costs_and_leaving_out_noise_does_not():
    gains = column_gains(make_table(*product(500)))
    assert gains[:2].min() > 0.2 > 0.01 > gains[2:].max()


@pytest.mark.parametrize(("name", "kind"), [("paper", SignatureFPE), ("default", ProfileFPE)])
def test_a_stored_model_loads_estimates_and_saves_unchanged(name, kind, tmp_path):
    model = load_fpe(STORED / f"{name}.json")
    assert isinstance(model, kind)
    assert np.ptp(estimates(model)) > 0
    save_fpe(model, tmp_path / "again.json")
    stored, again = (path.read_bytes() for path in (STORED / f"{name}.json", *tmp_path.iterdir()))
    assert json.loads(again) == json.loads(stored)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:200],
        lambda text: text.replace('"version": 1', '"version": 2'),
        lambda text: text.replace('"profile"', '"os.system"'),
        lambda text: json.dumps(json.loads(text) | {"layers": [[[[1.0]], [0.0]]]}),
    ],
)
def test_a_spoilt_model_is_refused(spoil, tmp_path):
    (tmp_path / "fpe.json").write_text(spoil((STORED / "default.json").read_text()))
    with pytest.raises(InputError, match="not a usable FPE model"):
        load_fpe(tmp_path / "fpe.json")


@pytest.fixture
def folder(tmp_path):
    index = pd.DataFrame({"name": list("pqrs"), "task": ["regression", "classification"] * 2})
    index.to_csv(tmp_path / "index.csv", index=False)
    for seed, (name, task) in enumerate(index.to_numpy()):
        X, y = product(120, seed)
        X["target"] = y + X["c"] if task == "regression" else y + X["c"] > 0
        X.to_csv(tmp_path / f"{name}.csv", index=False)
    return tmp_path


def test_pretraining_learns_from_a_folder_and_overwrites_nothing(folder, rough_labels):
    said = []
    options = {"hashes": ["ccws", "icws"], "sizes": [8], "n_derived": 1}
    pretrain(folder, folder / "out", say=said.append, **options)
    paper, default = (load_fpe(folder / "out" / f"{name}.json") for name in ("paper", "default"))
    trials = paper.validation["auc_by_trial"]
    assert trials[f"{paper.hash} 8"] == max(trials.values())
    assert estimates(default).argmax() == 0
    assert sum("held-out families" in line for line in said) == 2
    with pytest.raises(InputError, match="exists already"):
        pretrain(folder, folder / "out")


def test_pretraining_needs_families_to_hold_out(folder):
    pd.read_csv(folder / "index.csv").assign(family="one").to_csv(folder / "index.csv")
    with pytest.raises(InputError, match="families"):
        pretrain(folder, folder / "out")
