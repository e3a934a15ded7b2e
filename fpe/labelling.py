"""Training examples for the FPE, labelled by cross-validation."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from eafe.data import Table
from eafe.features import (
    Expression,
    FoldedWorkbench,
    Move,
    Type,
    Workbench,
    default_operators,
    is_worth_trying,
    moves_for,
)
from eafe.fpe.profile import PROFILE, Profiler
from eafe.fpe.tasks import derived_task
from eafe.scoring import (
    SPARE_COLUMNS,
    Evaluator,
    Folds,
    Forest,
    Linear,
    get_metric,
    make_folds,
    sample,
    share_removed,
)

_ROWS = 1500
_RANDOM, _BRED = 48, 24  # Candidates labelled in each round.
_FOLDS, _TREES = 4, 32
# Most features are plainly useless. Gains in these ranges are measured afresh, with more repeats.
_CLOSER_LOOKS = ((0.012, np.inf, 3), (0.022, 0.06, 7))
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


def feature_gains(table: Table, seed: int = 0, n_rounds: int = 3) -> Examples:
    """Label random features, and bred ones like those that a search meets.

    Each round adds its best feature to the table, so that later stages of a search are covered.
    """
    table, rng = sample(table, _ROWS, seed), np.random.default_rng(seed)
    bench, moves = Workbench(table), moves_for(default_operators())
    forest, linear = _judges(bench, make_folds(table, 3, seed), Forest(16))
    existing = list(bench.columns)
    parts = [(np.empty((0, len(PROFILE)), np.float32), np.empty((0, 2)), np.empty(0, bool))]
    for _ in range(n_rounds):
        profiler = Profiler(bench, existing, forest, linear)
        drawn = _extend(bench, moves, existing, existing, 150, rng)
        if not drawn:  # Such as when every column is constant on these rows.
            break
        drawn += _extend(bench, moves, drawn, existing, 100, rng)
        random = list(dict.fromkeys(drawn[i] for i in rng.permutation(len(drawn))[:_RANDOM]))
        bred = _breed(profiler, moves, drawn, rng)
        candidates = list(dict.fromkeys(random + bred))
        repeats = 1 + (table.n_rows < 800) + (table.n_rows < 400)
        gains = _paired_gains(bench, existing, candidates, repeats, rng)
        for low, high, effort in _CLOSER_LOOKS:
            again = np.flatnonzero((gains[:, 0] > low) & (gains[:, 0] < high))
            chosen = [candidates[i] for i in again]
            gains[again] = _paired_gains(bench, existing, chosen, effort * repeats, rng)
        parts.append((profiler.profiles(candidates), gains, np.arange(len(gains)) < len(random)))
        existing += dict.fromkeys(candidates[i] for i in gains.argmax(axis=0))
    return Examples(*map(np.concatenate, zip(*parts)))


def derived_gains(table: Table, seed: int) -> Examples:
    """One round of labels for a task that is derived from the table."""
    return feature_gains(derived_task(table, seed), seed, n_rounds=1)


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
            child = bench.trimmed(move.build(bench.type, parent, *chosen))
            fresh = parent not in (child, *chosen) and child not in pool and child.size <= 16
            if (
                fresh
                and is_worth_trying(child)
                and bench.type(child) & Type.NUMBER
                and bench.varies(child)
            ):
                children[child] = None
    return list(children)


def _breed(
    profiler: Profiler, moves: tuple[Move, ...], drawn: list[Expression], rng: np.random.Generator
) -> list[Expression]:
    """Children of the candidates that lead in some statistic, over several generations."""
    bench, pool = profiler.bench, list(profiler.existing)
    leaders: dict[Expression, None] = {}
    judged = [PROFILE.index(name) for name in (*_BRED_FOR, "target_binned", "target_straight")]
    sums = tuple(move for move in moves if move.name.startswith(("weighted_sum", "curve_sum")))
    for _ in range(7):
        order = np.argsort(-profiler.profiles(drawn)[:, judged], axis=0, kind="stable")
        best = list(dict.fromkeys(drawn[i] for i in order[:2].ravel()))
        leaders |= dict.fromkeys(best)
        drawn = best + _extend(bench, moves + 2 * sums, best, pool, 150, rng)
    found = list(leaders)
    return [found[i] for i in rng.permutation(len(found))[:_BRED]]


def _judges(bench: Workbench, folds: Folds, forest: Forest) -> tuple[Evaluator, Evaluator]:
    """A forest and a linear model, with features refitted in each fold."""
    target = bench.table.target
    source = FoldedWorkbench(bench, (train for train, _ in folds)).source
    judge = partial(Evaluator, source, target, folds, metric=get_metric(None, target.task))
    return judge(replace(forest, n_columns=len(bench.columns) + SPARE_COLUMNS)), judge(Linear())


def _paired_gains(
    bench: Workbench,
    existing: list[Expression],
    candidates: list[Expression],
    repeats: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """De-noised gains: repeated, on shared folds and bootstraps, and by a proper loss."""
    before, after = np.zeros(2), np.zeros((len(candidates), 2))
    for seed in rng.integers(1 << 30, size=repeats if candidates else 0).tolist():
        folds = make_folds(bench.table, _FOLDS, seed)
        for head, judge in enumerate(_judges(bench, folds, Forest(_TREES, seed))):
            # The baseline's noise would shift every label, so it is run in several column orders.
            orders = [[existing[j] for j in rng.permutation(len(existing))] for _ in range(4)]
            before[head] += judge.errors(orders).mean() / repeats
            after[:, head] += judge.errors([[*existing, each] for each in candidates]) / repeats
    return share_removed(before, after)
