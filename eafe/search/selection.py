"""From several searches' proposals to one compact, ranked set."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import zip_longest

import numpy as np

from eafe.agents.base import Proposal
from eafe.data import Table
from eafe.envs import Rules
from eafe.envs.board import narrow
from eafe.features import Expression, Type, Workbench
from eafe.scoring import Boosting, Evaluator, Forest, get_metric, make_folds, sample, unit_target

ROWS = 3000
"""Merging and ranking look at about this many rows."""
_DUPLICATE = 0.998  # Correlation above which two accepted features are near-duplicates.
_ALIKE = 0.95  # Rank correlation above which a reserve gives a tree nothing new.
_SHORTLIST, _MOST_RESERVES = 150, 30
_LEAST_ROOM = 20  # For accepted features, beside the reserves.
_SHORT = 3  # Columns that a short formula may mention.
_RANKER = Boosting(40, 0.15, depth=3)


def merge(table: Table, proposals: Sequence[Proposal], rules: Rules) -> Proposal:
    """The union, less near-duplicates. A column is dropped only if every search dropped it."""
    view = _ranks if rules.model in (None, "forest", "boosting") else _unit  # Trees see only order.
    union = _in_turns(each.features for each in proposals)
    features = _distinct(Workbench(sample(table, ROWS)), union, view)
    dropped = (x for x in proposals[0].dropped if all(x in each.dropped for each in proposals))
    reserves = _in_turns(each.reserves for each in proposals)
    return Proposal(tuple(features), tuple(dropped), reserves=tuple(reserves))


def line_ups(table: Table, proposal: Proposal, most: int) -> list[Proposal]:
    """What could be returned: the accepted features, the short ones with reserves, or all."""
    bench = Workbench(sample(table, ROWS))
    reserves = _most_used(bench, _unlike(bench, proposal.reserves, _SHORTLIST), _MOST_RESERVES)

    def with_reserves(accepted: Sequence[Expression]) -> Sequence[Expression]:
        room = min(most, max(most - len(reserves), _LEAST_ROOM))
        return [*dict.fromkeys([*_most_used(bench, accepted, room), *reserves])][:most]

    short = [x for x in proposal.features if x.size <= _SHORT and x.freedom < 1]
    found = (
        _most_used(bench, proposal.features, most),
        *map(with_reserves, (short, proposal.features)),
    )
    return [Proposal(tuple(each), proposal.dropped) for each in found]


def _most_used(bench: Workbench, features: Sequence[Expression], most: int) -> Sequence[Expression]:
    """The features that boosting gains most from, if there are too many.

    Unlike a ranking of each on its own, that passes over what a better one already provides.
    """
    if len(features) <= most:
        return features
    columns = (x for each in features for x in each.nodes() if not x.order)
    mentioned = dict.fromkeys(x for x in columns if not bench.type(x) & Type.DATE)
    x = np.concatenate([_RANKER.prepare(*bench.source(each)) for each in (*features, *mentioned)])
    target = bench.table.target
    used = _RANKER.importance(x, unit_target(target)[0], target.n_classes)[: len(features)]
    return [features[i] for i in np.argsort(-used, kind="stable")[:most]]


def _in_turns(rankings: Iterable[Sequence[Expression]]) -> list[Expression]:
    """Every ranking's first, then every ranking's second, and so on."""
    return list(dict.fromkeys(x for turn in zip_longest(*rankings) for x in turn if x is not None))


def _unit(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    centred /= np.abs(centred).max() or 1
    return centred / (np.sqrt((centred**2).sum()) or 1)


def _ranks(values: np.ndarray) -> np.ndarray:
    order, ranks = values.argsort(), np.empty(len(values), np.float32)
    ordered = values[order]
    ranks[order] = ordered.searchsorted(ordered)  # Keys in order are found several times faster.
    return _unit(ranks)


def _distinct(
    bench: Workbench, features: Iterable[Expression], view: Callable[[np.ndarray], np.ndarray]
) -> list[Expression]:
    """The features in their order. Of near-duplicates, the simplest stays."""
    features, kept = list(filter(bench.varies, features)), dict[Expression, np.ndarray]()
    for feature in sorted(features, key=lambda each: (each.size, each.order)):
        unit = view(bench.values(feature))
        if all(abs((unit * other).sum()) < _DUPLICATE for other in kept.values()):
            kept[feature] = unit
    return [each for each in features if each in kept]


def _unlike(bench: Workbench, ranked: Sequence[Expression], most: int) -> tuple[Expression, ...]:
    """The first that order the rows neither as their own columns do, nor as an earlier one does."""
    kept: list[Expression] = []
    seen = np.empty((most + 2, bench.table.n_rows), np.float32)
    parent_ranks = cache(lambda parent: _ranks(bench.values(parent)))
    for feature in filter(bench.varies, ranked):
        parents = [each for each in feature.operands if bench.type(each) & Type.NUMBER]
        n_seen, own = len(kept) + len(parents), _ranks(bench.values(feature))
        for row, parent in zip(seen[len(kept) :], parents):
            row[:] = parent_ranks(parent)
        if np.abs(np.einsum("fr,r->f", seen[:n_seen], own)).max(initial=0) < _ALIKE:
            seen[len(kept)] = own
            kept.append(feature)
            if len(kept) == most:
                break
    return tuple(kept)


def contributions(table: Table, features: Sequence[Expression]) -> dict[Expression, float]:
    """Each feature's and column's share of a forest's importance, largest first."""
    bench = Workbench(table)
    columns = [*Workbench(narrow(table, 200)).columns, *features]
    # Two folds of few trees are enough for an order, and cost a fraction of one search.
    forest = Forest(24 if table.target.n_classes else 6)
    metric = get_metric(None, table.target.task)
    ranker = Evaluator(bench.source, table.target, make_folds(table, 2), forest, metric)
    shares = ranker.importance(columns).tolist()
    return dict(sorted(zip(columns, shares), key=lambda each: -each[1]))
