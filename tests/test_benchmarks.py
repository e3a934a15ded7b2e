"""The benchmarks of the agents and of the E-AFE paper, on tiny made-up tables."""

import json

import numpy as np
import pandas as pd
import pytest

from benchmarks import agents, paper_claims, paper_runs, paper_scores
from eafe.data import make_table
from eafe.scoring import Forest
from eafe.search.settings import Settings


def _frame(seed, task):
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(50, 3)), columns=list("abc"))
    product = X["a"] * X["b"]
    return X.assign(target=product > 0 if task == "classification" else product)


@pytest.fixture
def folder(tmp_path):
    tasks = ["classification", "regression"] * 2
    index = pd.DataFrame({"name": ["t0", "t1", "t2", "t3"], "task": tasks})
    index.assign(eafe_score=[0.1, 1.5, None, None]).to_csv(tmp_path / "index.csv", index=False)
    for seed, (name, task) in enumerate(index.itertuples(index=False)):
        _frame(seed, task).to_csv(tmp_path / f"{name}.csv.gz", index=False)
    return tmp_path


@pytest.fixture
def run(monkeypatch, capsys):
    def run(benchmark, *arguments):
        monkeypatch.setattr("sys.argv", ["benchmark", *map(str, arguments)])
        benchmark.main()
        return capsys.readouterr().out

    return run


def _refuse(*arguments):
    raise AssertionError("A kept result was computed again.")


def _curve(*epochs):
    return {"epochs": [dict(zip(("stage", "score", "cpu"), each)) for each in epochs]}


def test_scores_resume_and_are_rescored_without_a_search(folder, run, monkeypatch):
    arguments = folder, "--output", folder / "out", "--time-budget", 0.3
    run(paper_scores, *arguments, "--tables", "t0")
    first = folder / "out/0.3s-seed0/t0.json"
    before = first.read_text()
    printed = run(paper_scores, *arguments)
    assert first.read_text() == before
    assert "published score: 1 of 2" in printed
    assert f"| 0.100 | {json.loads(before)['score']:.3f} |" in printed

    (folder / "out/0.3s-seed0/rescored/t1.json").unlink()
    monkeypatch.setattr(paper_scores, "search", _refuse)
    assert run(paper_scores, *arguments) == printed


def test_claims_fill_every_table_and_resume(folder, run, monkeypatch):
    variants = dict(list(paper_claims.VARIANTS.items())[:2])
    monkeypatch.setattr(paper_claims, "VARIANTS", variants)
    arguments = [folder, folder, "--output", folder / "out", "--tables", "t0", "t1", "--seeds", 1]
    arguments += ["--epochs", 1, "--short-epochs", 1, "--growth-table", "t2"]
    printed = run(paper_claims, *arguments)
    for row in (*paper_claims.METHODS, *variants, "SVM", "MLP", "50x3"):
        assert f"\n| {row} | " in printed
    assert "nan" not in printed

    for name in ("search", "column_gains", "rescore"):
        monkeypatch.setattr(paper_claims, name, _refuse)
    assert run(paper_claims, *arguments) == printed


def test_the_agents_are_compared_by_screening_and_on_unseen_rows(folder, run, monkeypatch):
    monkeypatch.setattr(agents, "EPOCHS", 2)
    monkeypatch.setattr(agents, "VARIANTS", dict(list(agents.VARIANTS.items())[:2]))
    screening, held_out = run(agents, folder, "--tables", "t1", "--seeds", 2).split("\n\n")
    assert screening.endswith("| 1.0 | 0 / 0, p = 1 |")
    name, gain, behind, _ = held_out.splitlines()[-1].strip("| ").split(" | ")
    assert (name, behind) == ("eafe", "0.0")
    assert float(gain) > 20


def test_the_sign_test_leaves_out_ties():
    assert agents.sign_test(pd.Series([0.5, 0.9, 0.9, 0.9, 1, 1])) == "4 / 0, p = 0.1"


def test_a_failed_computation_is_not_kept(tmp_path):
    with pytest.raises(AssertionError):
        paper_runs.kept(tmp_path / "result.json", _refuse)
    assert paper_runs.kept(tmp_path / "result.json", lambda: {"score": 1}) == {"score": 1}


def test_rescoring_agrees_with_the_search_on_its_folds():
    frame = _frame(0, "regression")
    table = make_table(frame.drop(columns="target"), frame["target"])
    options = {"stage1_epochs": 1, "stage2_epochs": 2, "batch_size": 4}
    found = paper_runs.search(table, Settings("eafe", "paper", options=options, n_jobs=1))
    formulas, own = json.loads(json.dumps(found["formulas"])), (paper_runs.RULES.fold_seed,)
    assert paper_runs.rescore(table, [], Forest(), own) == found["given"] < found["score"]
    # A forest's draws depend on the order of the columns, and the recipe ranks its features.
    same = paper_runs.rescore(table, formulas, Forest(), own)
    assert same == pytest.approx(found["score"], abs=0.1)
    assert paper_runs.rescore(table, formulas, Forest(), paper_runs.FRESH_FOLDS) != same


@pytest.mark.parametrize(
    ("stages", "completed"),
    [([1, 1, 2, 2], (2, 1)), ([1, 1, 2], (2, 0)), ([1, 1], (1, 0)), ([], (0, 0))],
)
def test_an_epoch_cut_short_is_not_counted(stages, completed):
    assert paper_scores.epochs_completed(_curve(*zip(stages))) == completed


def test_time_to_the_same_score_includes_stage_one():
    ours = {("t", 0): _curve((1, 0.5, 1.0), (2, 0.7, 2.0), (2, 0.9, 3.0))}
    theirs = {("t", 0): _curve((2, 0.6, 4.0), (2, 0.7, 8.0), (2, 0.7, 12.0))}
    assert paper_claims.cost_to_same_score(ours, theirs, "cpu")["t"] == pytest.approx(4)
    assert paper_claims.cost_to_same_score(theirs, ours, "cpu")["t"] == pytest.approx(0.25)
