import itertools
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from eafe import FeatureEngineer
from eafe.features import Operator, Recipe, Type, register_operator

SEQUENCE = {"n_records": 16, "passes": 16, "seeds": 4, "max_accepted": 4, "rounds": 2}
SHORT = {
    "ttg": {"nodes": 12},
    "expand-reduce": {"per_transform": 8},
    "greedy": {"candidates": 40},
    "grfg": {"episodes": 4, "max_steps": 3},
    "gpt-ft": SEQUENCE,
    "moat": SEQUENCE,
}
FEW = ("sin", "add", "multiply")
every_method = pytest.mark.parametrize("method", SHORT)
both_presets = pytest.mark.parametrize("preset", ["default", "paper"])


def stored(state):
    """The state as a checkpoint gives it back: lists, plain text and arrays."""
    arrays = []

    def put(array):
        assert isinstance(array, np.ndarray)
        arrays.append(array.copy())
        return {"array": len(arrays) - 1}

    text = json.dumps(state, default=put, allow_nan=False)
    return json.loads(text, object_hook=lambda x: arrays[x["array"]] if "array" in x else x)


def text_of(state):
    return json.dumps(state, default=lambda array: hash(array.tobytes()))


@every_method
@both_presets
def test_finds_a_planted_interaction_with_the_users_operators(
    build, finish, planted, method, preset
):
    options = SEQUENCE | {"n_records": 96} if method in ("gpt-ft", "moat") else {}
    search = build(planted, method, preset, FEW, **options)
    logs, features = finish(search), search.proposal().features
    nodes = {node for each in features for node in each.nodes() if node.order}
    assert any(x.name == "multiply" and {"a", "b"} <= set(x.nodes()) for x in nodes)
    assert {node.name for node in nodes} <= set(FEW)
    assert logs[-1]["charts/best_score"] > search.kit.board.score() + 0.2
    assert sum(log["counts/candidates"] for log in logs) > 0
    assert sum(log["counts/evaluations"] for log in logs) > 0


@every_method
def test_resumes_exactly_from_any_epoch(build, finish, mixed, method):
    whole, saved = build(mixed, method, **SHORT[method]), []
    while whole.progress < 1:
        stage = whole.advance(0)["charts/stage"]
        saved.append((stage, whole.state(), whole.job.rng.bit_generator.state))
    by_stage = [list(each) for _, each in itertools.groupby(saved, key=lambda x: x[0])]
    for _, state, rng in (each[(len(each) - 1) // 3] for each in by_stage):
        resumed = build(mixed, method, **SHORT[method])
        resumed.restore(stored(state))
        resumed.job.rng.bit_generator.state = rng
        finish(resumed)
        assert text_of(resumed.state()) == text_of(whole.state())
        assert resumed.proposal() == whole.proposal()


@every_method
@both_presets
@pytest.mark.parametrize("kept", [[0, 1, 2, 3, 4], [0], [3], [4]], ids=str)
def test_copes_with_any_kind_of_column(build, finish, mixed, method, preset, kept):
    table = replace(mixed, columns=tuple(mixed.columns[j] for j in kept), values=mixed.values[kept])
    search = build(table, method, preset, **SHORT[method])
    logs = finish(search)
    assert all(np.isfinite(list(log.values())).all() for log in logs)
    tried = {feature for each in search.tried for feature in each if feature.order}
    recipe = Recipe.fit(table, [*search.proposal().features, *tried])
    assert all(np.ptp(each) > 0 for each in recipe.values(table).values())


@every_method
def test_ends_when_no_operator_fits(build, finish, planted, method):
    search = build(planted, method, operators=("year",), **SHORT[method])
    finish(search)
    assert search.proposal().features == ()


@every_method
def test_uses_an_operator_with_three_operands(build, finish, planted, method):
    register_operator(Operator("fused", lambda a, b, c: a * b + c / 99, (Type.NUMBER,) * 3))
    search = build(planted, method, operators=("fused",), **SHORT[method])
    finish(search)
    assert {each.name for each in search.proposal().features} == {"fused"}


@every_method
def test_goes_through_its_stages_within_a_short_budget(build, planted, method):
    """The clock is the number of epochs, of which there are 12."""
    search = build(planted, method, operators=FEW, interrupted=lambda: False)
    logs = [search.advance(epoch / 12) for epoch in range(12) if search.progress < 1]
    assert logs[-1]["charts/stage"] == {"expand-reduce": 2, "gpt-ft": 3, "moat": 3}.get(method, 1)
    assert search.proposal().features


@pytest.mark.parametrize("method", ["ttg", "greedy", "grfg", "gpt-ft"])
def test_an_interrupted_epoch_scores_nothing(build, planted, method):
    search = build(planted, method, interrupted=lambda: True)
    search.advance(0)
    assert search.tried == []


@pytest.mark.parametrize("method", ["grfg", "gpt-ft", "moat"])
def test_logs_losses_and_leaves_torchs_generator_alone(build, finish, planted, method):
    before = torch.get_rng_state()
    tags = {tag for log in finish(build(planted, method, **SHORT[method])) for tag in log}
    assert torch.equal(before, torch.get_rng_state())
    assert {"losses/head", "losses/operation", "losses/tail"} <= tags
    assert ("losses/reconstruction" in tags) == (method != "grfg")


@every_method
def test_the_paper_preset_reports_the_score_that_the_search_found(planted, method):
    frame = pd.DataFrame(planted.values.T, columns=list("abcd"))
    options = {"max_features": 3, "operators": FEW, "options": SHORT[method], "n_jobs": 1}
    fitted = FeatureEngineer(method=method, preset="paper", **options)
    wide = fitted.fit_transform(frame, planted.target.values > 0)
    result, recipe = fitted.result_, fitted.recipe_
    assert result.metric == "f1_weighted"
    assert result.search_score.score == result.curves[0][-1][1]
    assert len(recipe.features) <= 3
    assert list(wide) == [*(x for x in frame if x not in recipe.dropped), *recipe.names]


def test_listing_the_methods_loads_neither_numpy_nor_torch():
    code = "import sys, eafe.agents.methods; assert not {'numpy', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
