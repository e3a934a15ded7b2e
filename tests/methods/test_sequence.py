import json

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

from eafe.agents.sequence.grammar import END, LONGEST, SEP
from eafe.agents.sequence.models import pool
from eafe.agents.sequence.search import DECODING, TRAINING
from eafe.errors import InputError
from eafe.features import Recipe, parse
from eafe.features.leaks import pools_target_mean

both_models = pytest.mark.parametrize("method", ["gpt-ft", "moat"])


def run_until(search, stage):
    while search.stage < stage:
        search.advance(0)
    return search


@pytest.fixture(scope="module")
def trained(build, planted):
    """GPT-FT when its training has ended, and records that it never saw."""
    search = build(planted, "gpt-ft", "paper", n_records=200, max_accepted=6)
    records = run_until(search, TRAINING).records
    unseen = {each: records.pop(each) for each in list(records)[1::5]}
    return run_until(search, DECODING), unseen


def test_predicted_scores_follow_the_true_ones_on_unseen_records(trained):
    search, unseen = trained
    assert spearmanr(search.space.predict(list(unseen)), list(unseen.values())).statistic > 0.5


def test_most_decoded_sets_are_new(trained):
    search, _ = trained
    decoded = [each for _, each in search.decode()]
    assert len(set(decoded) - set(search.records)) > len(decoded) / 2


def test_ascent_raises_the_predicted_score_of_the_embedding_and_of_what_is_decoded(trained):
    search, _ = trained
    space, sets = search.space, list(search.records)[1:]
    tokens, embedded, shift = space.ascend(sets, np.full(len(sets), 0.25))
    moved = space.model.score(space.network.weights(), pool(tokens, embedded + shift[:, None]))
    assert (moved.detach().numpy() > space.predict(sets)).all()

    def decoded(step):
        sequences = space.decode(sets, np.full(len(sets), step))
        return space.predict([space.grammar.decode(each) for each in sequences]).mean()

    assert decoded(2.0) > decoded(-2.0)


@both_models
@pytest.mark.parametrize(
    "operators", [None, ("days_between", "group_mean"), ("cross", "frequency")]
)
def test_every_sequence_is_valid_even_untrained(build, mixed, method, operators):
    space = build(mixed, method, operators=operators, collector="none", max_accepted=3).space
    for tokens in space.decode([()] * 40, np.ones(40)):
        features, ends = space.grammar.decode(tokens), np.flatnonzero(np.array(tokens) <= SEP)
        assert tokens[-1] == END
        assert 1 <= len(features) == tokens.count(SEP) <= 3
        assert np.diff(ends).max() <= LONGEST + 1
        # A recipe checks the types. It also refuses leaks, which the search drops itself.
        safe = [x for x in features if x.order and not any(map(pools_target_mean, x.nodes()))]
        Recipe.fit(mixed, safe)


def test_tokens_give_the_formulas_back(build, mixed):
    grammar = build(mixed, "gpt-ft", collector="none").space.grammar
    formulas = ["huge - (count / huge)", "weighted_sum(`size (m)`; count; huge)", "year(seen)"]
    assert grammar.decode(grammar.encode(map(parse, formulas))) == formulas


@both_models
@pytest.mark.parametrize(("width", "depth"), [(64, 1), (16, 3)])
def test_writing_token_by_token_matches_training(build, planted, method, width, depth):
    space = build(planted, method, collector="none", width=width, depth=depth).space
    sets = [(parse("a * b"), parse("square(c)")), (parse("a - d"),)]
    tokens, embedded, shift = space.ascend(sets, np.zeros(2))
    assert embedded.shape == (*tokens.shape, width)
    with torch.no_grad():
        weights = space.network.weights()
        write = space.model.writer(weights, tokens, embedded, shift)
        written = torch.stack([write(tokens[:, : i + 1]) for i in range(tokens.shape[1])], dim=1)
        assert torch.allclose(written, space.model.logits(weights, tokens, embedded), atol=1e-4)


@both_models
def test_every_layer_learns(build, planted, method):
    space = build(planted, method, collector="none", width=16, depth=2).space
    before = space.network.weights(space.network.flat.detach().clone())
    space.network.descend(space.losses([(parse("a * b"),)], np.ones(1)).sum(), 0.01)
    after = space.network.weights()
    assert any("1" in name for name in after)
    assert not [name for name in after if torch.equal(before[name], after[name])]


def test_gpt_ft_is_under_half_of_moats_size(build, mixed):
    gpt, moat = (build(mixed, x, collector="none").space.network.flat for x in ("gpt-ft", "moat"))
    assert len(gpt) < len(moat) / 2


@pytest.mark.parametrize("collector", ["eafe", "ttg", "greedy", "expand-reduce"])
def test_records_can_come_from_any_method(build, planted, collector):
    search = run_until(build(planted, "gpt-ft", collector=collector, n_records=3), TRAINING)
    assert len(search.records) > 1
    assert max(search.records.values()) == search.best_gain


@pytest.mark.parametrize("collector", ["moat", "nothing"])
def test_an_unusable_collector_is_refused(build, planted, collector):
    with pytest.raises(InputError, match="collector"):
        build(planted, "gpt-ft", collector=collector)


def test_records_are_reused_on_the_same_rows_only(build, planted, tmp_path):
    options = {"n_records": 8, "records": str(tmp_path / "kept")}
    first = run_until(build(planted, "gpt-ft", **options), TRAINING)
    again = build(planted, "moat", **options)
    assert again.advance(0)["counts/candidates"] == 0
    assert (again.stage, again.records) == (TRAINING, first.records)
    assert again.proposal() == first.proposal()
    assert len(build(planted.take(slice(1, None)), "gpt-ft", **options).records) == 1


@pytest.mark.parametrize(
    "change",
    [{"version": 0}, {"records": [[["a * e"], 1]]}, {"records": [[["a"], 1]]}, {"records": 3}],
)
def test_a_bad_records_file_is_named_and_left_alone(build, planted, tmp_path, change):
    run_until(build(planted, "gpt-ft", n_records=1, records=str(tmp_path)), TRAINING)
    (path,) = tmp_path.iterdir()
    text = json.dumps(json.loads(path.read_text()) | change)
    path.write_text(text)
    with pytest.raises(InputError, match=path.name):
        build(planted, "gpt-ft", n_records=1, records=str(tmp_path))
    assert path.read_text() == text
