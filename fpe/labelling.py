"""Training examples for the FPE, labelled by cross-validation."""

from dataclasses import dataclass

import numpy as np

from eafe.data import Table
from eafe.features import Expression, Move, Recipe, Type, Workbench, default_operators, moves_for
from eafe.fpe.profile import PROFILE, Profiler
from eafe.scoring import Evaluator, Folds, Forest, Linear, get_metric, make_folds, sample

_ROWS = 1500
_PER_KIND = 24  # Random and bred candidates labelled in each round.
_ROUNDS = 3
_REPEATS, _FOLDS, _TREES = 2, 4, 24
_BRED_FOR = ("blend_straight", "blend_binned", "residual_binned", "linear_residual_straight")


def column_gains(table: Table) -> np.ndarray:
    """Algorithm 1: the score lost when each column is left out, by the paper's forest."""
    bench = Workbench(table)
    metric = get_metric(None, table.target.task, "f1_micro")
    evaluator = Evaluator(bench.source, table.target, make_folds(table, 5), Forest(), metric)
    without = [[other for other in bench.columns if other != each] for each in bench.columns]
    return evaluator.errors(without) - evaluator.error(bench.columns)


@dataclass(frozen=True)
class Examples:
    """Generated features of one table."""

    profiles: np.ndarray  # (features, PROFILE)
    gains: np.ndarray  # (features, 2): the share of a forest's and a linear model's error removed
    is_random: np.ndarray  # drawn at random, not bred


def feature_gains(table: Table, seed: int = 0) -> Examples:
    """Label random features, and bred ones like those that a search meets.

    Each round adds its best feature to the table, so that later stages of a search are covered.
    """
    table, rng = sample(table, _ROWS, seed), np.random.default_rng(seed)
    bench, moves = Workbench(table), moves_for(default_operators())
    metric, folds = get_metric(None, table.target.task), make_folds(table, 3, seed)
    forest = Evaluator(bench.source, table.target, folds, Forest(16), metric)
    linear = Evaluator(bench.source, table.target, folds, Linear(), metric)
    existing, parts = list(bench.columns), []
    for _ in range(_ROUNDS):
        profiler = Profiler(bench, existing, forest, linear)
        drawn = _extend(bench, moves, existing, existing, 150, rng)
        drawn += _extend(bench, moves, drawn, existing, 100, rng)
        random = list(dict.fromkeys(drawn[i] for i in rng.permutation(len(drawn))[:_PER_KIND]))
        bred = _breed(profiler, moves, drawn, rng)
        candidates = list(dict.fromkeys(random + bred))
        gains = _paired_gains(bench, existing, candidates, rng)
        parts.append((profiler.profiles(candidates), gains, np.arange(len(gains)) < len(random)))
        existing += dict.fromkeys(candidates[i] for i in gains.argmax(axis=0))
    return Examples(*map(np.concatenate, zip(*parts)))


def _extend(
    bench: Workbench,
    moves: tuple[Move, ...],
    parents: list[Expression],
    pool: list[Expression],
    count: int,
    rng: np.random.Generator,
) -> list[Expression]:
    """Up to `count` random children of the parents."""
    partners = {kind: [each for each in pool if bench.type(each) & kind] for kind in Type}
    children: dict[Expression, None] = {}
    for _ in range(5 * count):
        parent, move = parents[rng.integers(len(parents))], moves[rng.integers(len(moves))]
        options = [partners[kind] for kind in move.operands[1:]]
        if len(children) < count and bench.type(parent) & move.operands[0] and all(options):
            chosen = [each[rng.integers(len(each))] for each in options]
            child = move.build(bench.type, parent, *chosen)
            fresh = parent not in chosen and child not in pool and child.size <= 16
            if fresh and bench.type(child) & Type.NUMBER and bench.varies(child):
                children[child] = None
    return list(children)


def _breed(
    profiler: Profiler, moves: tuple[Move, ...], drawn: list[Expression], rng: np.random.Generator
) -> list[Expression]:
    """Children of the candidates that lead in some statistic, over several generations."""
    bench, pool, leaders = profiler.bench, list(profiler.existing), {}
    judged = [PROFILE.index(name) for name in (*_BRED_FOR, "target_binned", "target_straight")]
    sums = tuple(move for move in moves if move.name.startswith("weighted_sum"))
    for _ in range(7):
        order = np.argsort(-profiler.profiles(drawn)[:, judged], axis=0, kind="stable")
        best = list(dict.fromkeys(drawn[i] for i in order[:2].ravel()))
        leaders |= dict.fromkeys(best)
        drawn = best + _extend(bench, moves + 2 * sums, best, pool, 150, rng)
    found = list(leaders)
    return [found[i] for i in rng.permutation(len(found))[:_PER_KIND]]


def _paired_gains(
    bench: Workbench,
    existing: list[Expression],
    candidates: list[Expression],
    rng: np.random.Generator,
) -> np.ndarray:
    """De-noised gains: repeated, on shared folds and bootstraps, and by a proper loss.

    Features are refitted in each fold, so one that fits the target cannot flatter itself.
    """
    table, errors = bench.table, np.zeros((len(candidates) + 1, 2))
    metric = get_metric(None, table.target.task)
    generated = [each for each in existing + candidates if each.order]
    for seed in rng.integers(1 << 30, size=_REPEATS).tolist():
        for train, test in make_folds(table, _FOLDS, seed):
            made = Recipe.fit(table.take(train), generated).values(table)
            fold = Folds.of([(train, test)], table.n_rows)

            def source(x: Expression, made: dict = made) -> tuple[np.ndarray, bool]:
                return (made[x], False) if x.order else bench.source(x)

            for head, model in enumerate((Forest(_TREES, seed), Linear())):
                evaluator = Evaluator(source, table.target, fold, model, metric)
                errors[:, head] += evaluator.errors(
                    [existing, *([*existing, x] for x in candidates)]
                )
    # On a table that is all but solved, a share of the error says nothing.
    return (errors[0] - errors[1:]) / (errors[0] + 0.005 * _REPEATS * _FOLDS)
