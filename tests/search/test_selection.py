"""Which of the searches' features are returned."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from eafe import FeatureEngineer
from eafe.agents.base import Proposal
from eafe.agents.buffer import Reserves
from eafe.data import make_table
from eafe.envs import Rules
from eafe.features import Recipe, parse
from eafe.search import crossfit
from eafe.search.confirmation import BlindFold, Gain, Predictions, _may_lose, choose, confirm
from eafe.search.result import Result
from eafe.search.selection import line_ups, merge

X = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 4)), columns=list("abcd"))


def formulas(*texts):
    return tuple(map(parse, texts))


def test_reserves_are_ranked_by_their_best_estimate():
    reserves = Reserves()
    made = formulas("a * b", "c / d", "a - b", "a * b")
    reserves.add([*made, None], np.array([0.3, 0.2, np.nan, 0.1, np.nan]))
    assert reserves.best() == ("a * b", "c / d")


def test_reserves_are_plain_pairs_and_encodings():
    plain = formulas("a * b", "target_mean(a)", "frequency(cross(a; b))", "month(a)")
    others = formulas("a * b * c", "curve(a)", "square(a)", "curve_sum(a; b)", "is_missing(a / b)")
    reserves = Reserves()
    reserves.add([*plain, *others, *formulas("frequency(cross(cross(a; b); c))")], np.ones(10))
    assert reserves.best() == plain


def test_a_reserve_that_orders_the_rows_as_before_is_left_out():
    reserves = formulas("soft_log(a)", "a + b", "scaled_sum(a; b)", "c * d", "c - d")
    proposal = Proposal(formulas("a * b * c"), reserves=reserves)
    found = line_ups(make_table(X, X.a), proposal, 50)[-1].features
    assert found == ("(a * b) * c", "a + b", "c * d", "c - d")


def test_the_second_line_up_leaves_out_long_and_curved_formulas():
    accepted = formulas("a * b", "curve(a + b)", "(a + b) * (c + d)")
    found = line_ups(make_table(X, X.a), Proposal(accepted, reserves=formulas("c / d")), 50)
    assert [x.features for x in found] == [accepted, ("a * b", "c / d"), (*accepted, "c / d")]


@pytest.mark.parametrize("n_classes", [0, 2, 9])
def test_of_many_reserves_those_that_boosting_uses_come_first(n_classes):
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 12)), columns=[*"abcdefghijkl"])
    y = pd.qcut(wide.k * wide.l, n_classes, labels=False) if n_classes else wide.k * wide.l
    reserves = formulas(*(f"{a} * {b}" for a, b in combinations(wide, 2)))
    found = line_ups(make_table(wide, y), Proposal(reserves=reserves), 50)[-1].features
    assert (found[0], reserves[-1], len(found)) == ("k * l", "k * l", 30)


@pytest.mark.parametrize(("model", "count"), [(None, 1), ("linear", 2)])
def test_a_reshaped_copy_is_a_duplicate_to_trees_alone(model, count):
    proposals = [Proposal(formulas(each)) for each in ("soft_log(a * b)", "a * b")]
    kept = merge(make_table(X, X.a), proposals, Rules(model=model)).features
    assert (len(kept), kept[-1]) == (count, "a * b")


def test_max_features_keeps_the_most_important():
    proposal = Proposal(formulas("c + d", "c * d", "a * b"))
    assert line_ups(make_table(X, X.a * X.b), proposal, 1)[0].features == ("a * b",)


@pytest.mark.parametrize(
    ("accepted", "reserve", "kept"),
    [("a * b", "c - d", {"a * b"}), ("a - c", "a * b", {"a * b", "a - c"})],
)
def test_reserves_are_returned_only_if_they_add_something(monkeypatch, accepted, reserve, kept):
    proposal = Proposal(formulas(accepted), reserves=formulas(reserve))
    monkeypatch.setattr(crossfit, "run_search", lambda *_: (proposal, []))
    assert set(FeatureEngineer(model="linear", n_jobs=1).fit(X, X.a * X.b).recipe_.features) == kept


@pytest.mark.parametrize(("weight", "kept"), [(0, ["a * b"]), (1, ["(a * c) * (b * d)", "a * b"])])
def test_a_long_formula_is_returned_only_if_it_adds_something(monkeypatch, weight, kept):
    proposal = Proposal(formulas("(a * c) * (b * d)"), reserves=formulas("a * b"))
    monkeypatch.setattr(crossfit, "run_search", lambda *_: (proposal, []))
    y = X.a * X.b * (1 + weight * X.c * X.d)
    assert sorted(FeatureEngineer(model="linear", n_jobs=1).fit(X, y).recipe_.features) == kept


@pytest.mark.parametrize(("n_rows", "best"), [(600, 1), (6000, 2)])
def test_a_tie_goes_to_short_formulas_only_on_few_rows(n_rows, best):
    truth, noise = np.random.default_rng(0).normal(size=(2, n_rows, 1, 1))
    same = np.arange(n_rows), truth.ravel(), 0 * truth, truth + noise / 2, truth + noise / 2.2
    table = make_table(noise[:, 0], truth.ravel())
    assert choose(table, [[Predictions(*same)] * 3], Rules(model="linear"))[0] == best


def test_a_line_up_that_hurts_a_tree_model_gives_way_to_one_that_does_not():
    truth, noise = np.random.default_rng(0).normal(size=(2, 600, 1, 1))

    def leaving(*shares):
        before, after = (truth + 0.3 * noise * np.c_[[*x]] for x in ((1, 1, 1), shares))
        return Predictions(np.arange(600), truth.ravel(), 0 * truth, before, after)

    safe, risky = leaving(0.96, 1, 1), leaving(0.94, 1.02, 1)
    best, held_out = choose(make_table(X, truth.ravel()), [[safe, risky, risky]], Rules())
    assert (best, held_out.helps) == (0, True)


def test_choosing_among_useless_line_ups_does_not_flatter_the_reported_gain():
    rng, rules = np.random.default_rng(0), Rules(model="linear")
    table, reported, winners = make_table(X, X.a), [], []

    def fold(rows):
        truth, guess = X.a.to_numpy()[rows], np.zeros((len(rows), 1, 1))
        before, *afters = truth[:, None, None] + rng.normal(0, 0.5, (9, *guess.shape))
        return [Predictions(rows, truth, guess, before, after) for after in afters]

    for _ in range(40):
        folds = list(map(fold, np.arange(600).reshape(4, -1)))
        best, held_out = choose(table, folds, rules)
        reported.append(held_out.gain)
        winners.append(confirm(table, [each[best] for each in folds], rules).gain)
    assert abs(np.mean(reported)) < 0.015 < np.mean(winners)


@pytest.mark.parametrize(("share", "kept"), [(1.0, True), (1.02, False)])
@pytest.mark.parametrize("models", [("forest", "boosting"), ("boosting", "forest")])
def test_one_tree_model_s_gain_is_refused_while_the_other_may_lose(models, share, kept):
    """The other's errors change at random, and in the second case are larger on the whole."""
    rng, truth = np.random.default_rng(0), X.a.to_numpy()
    winner, other = models
    j = ("forest", "boosting").index(other)
    before = rng.normal(0, 0.3, (600, 3, 1))
    after = before * np.array([0.9, 0.9, 1])[:, None]
    after[:, j] = share * rng.permutation(before[:, j])
    sides = (truth[:, None, None] + each for each in (before, after))
    fold = Predictions(np.arange(600), truth, np.zeros((600, 1, 1)), *sides)
    held_out = confirm(make_table(X, truth), [fold], Rules())
    assert held_out.gain > 0.03
    assert (held_out.helps, held_out.hurt) == (kept, () if kept else (other,))
    verdict = Result(Recipe.fit(make_table(X, truth), ()), "1-rae", held_out).verdict
    assert (f"{other} may do worse" in verdict and f"model is '{winner}'" in verdict) != kept


@pytest.mark.parametrize(
    ("forest", "boosting", "doubt", "hurt"),
    [
        (0.05, 0.03, 0.02, ()),
        (0.05, 0.01, 0.02, ("boosting",)),
        (0.01, 0.05, 0.02, ()),
        (0.00, 0.05, 0.02, ("forest",)),
        (0.05, 0.07, 0.30, ()),  # Doubt counts only up to a limit.
        (0.20, 0.03, 0.04, ()),  # A large gain offsets some of the doubt,
        (0.50, 0.01, 0.04, ("boosting",)),  # but never all.
    ],
)
def test_doubt_counts_against_a_classifier_alone(forest, boosting, doubt, hurt):
    found = {"forest": forest, "boosting": boosting, "linear": -0.5}
    gains = [Gain(name, 1, 1 - x, x, x - 1.96 * doubt, 1) for name, x in found.items()]
    assert (_may_lose(gains, classes=True), _may_lose(gains, classes=False)) == (hurt, ())


@pytest.mark.parametrize(
    ("before", "after", "gain"),
    [(0.8, 0.4, 0.5), (1.6, 0.4, 0.6), (1.6, 1.2, 0), (0.8, 1.2, -0.5), (1.2, 1.5, -0.25)],
)
def test_a_gain_counts_below_a_constant_guess_s_error_and_a_loss_anywhere(before, after, gain):
    """Each error is given as a multiple of the guess's."""
    truth = X.a.to_numpy() - X.a.mean()
    sides = (truth[:, None, None] * (1 - error) for error in (1, before, after))
    fold = Predictions(np.arange(600), truth, *sides)
    assert confirm(make_table(X, truth), [fold], Rules(model="linear")).gain == pytest.approx(gain)


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize(
    ("n_wrong", "left", "helps"), [(6, 0.85, False), (6, 0.3, True), (300, 0.85, True)]
)
@pytest.mark.parametrize("repeats", [1, 5])
def test_a_gain_on_a_few_rows_counts_only_if_it_is_large(classes, n_wrong, left, helps, repeats):
    """All of the error is in some rows, and falls about evenly, which a jackknife finds certain."""
    truth, rng = np.arange(600.0) % 2, np.random.default_rng(0)
    miss = 0.4 * (np.arange(600) < n_wrong)
    chances = (
        np.full(600, 0.5),
        *(abs(truth - miss * x) for x in (1, rng.normal(left, 0.01, 600))),
    )
    sides = (np.c_[1 - x, x][:, None, not classes :] for x in chances)
    table = make_table(X, truth, "classification" if classes else "regression")
    folds = [Predictions(np.arange(600), truth, *sides)] * repeats
    held_out = confirm(table, folds, Rules(model="linear"))
    assert held_out.gain > 0.1
    assert (held_out.helps, held_out.low > 0) == (helps, helps)


@pytest.mark.parametrize(("train", "is_read"), [(np.s_[::2], True), (np.s_[:450], False)])
def test_a_date_is_left_out_of_the_baseline_where_the_blind_rows_are_later(train, is_read):
    rows = np.arange(600)
    table = make_table(pd.DataFrame({"day": pd.to_datetime(rows // 10, unit="D")}), rows / 100)
    fold = BlindFold(table, rows[train], np.delete(rows, train), Rules(model="forest"))
    found = fold.predictions(Proposal())
    expected = found.truth if is_read else found.guess.ravel()
    assert found.before.ravel() == pytest.approx(expected, abs=0.1)


def test_a_blind_fold_knows_nothing_of_a_new_level_from_its_place_in_the_alphabet():
    frame = pd.DataFrame({"code": [f"c{i:03}" for i in range(600)]})
    table = make_table(frame, np.arange(600.0), types={"code": "category"})
    rows = np.arange(600)
    found = BlindFold(table, rows[::2], rows[1::2], Rules()).predictions(Proposal())
    assert np.ptp(found.before, axis=0).max() == 0
