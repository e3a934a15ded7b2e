"""From several searches' proposals to one compact, ranked set."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from eafe.agents.base import Proposal
from eafe.data import Table
from eafe.envs.board import narrow
from eafe.features import Expression, Workbench
from eafe.scoring import Evaluator, Forest, get_metric, make_folds

_DUPLICATE = 0.99  # Correlation above which a feature repeats a better one.


def merge(table: Table, proposals: Sequence[Proposal], most: int) -> Proposal:
    """The union, less near-duplicates. A column is dropped only if every search dropped it."""
    turns = zip_longest(*(each.features for each in proposals))
    bench, kept = Workbench(table), {}  # type: ignore[var-annotated]
    for feature in dict.fromkeys(each for turn in turns for each in turn if each is not None):
        if len(kept) < most and bench.varies(feature):
            centred = bench.values(feature) - bench.values(feature).mean()
            centred /= np.abs(centred).max()
            centred /= np.sqrt((centred**2).sum())
            if all(abs((centred * other).sum()) < _DUPLICATE for other in kept.values()):
                kept[feature] = centred
    dropped = (x for x in proposals[0].dropped if all(x in each.dropped for each in proposals))
    return Proposal(tuple(kept), tuple(dropped))


def contributions(table: Table, features: Sequence[Expression]) -> dict[str, float]:
    """Each feature's and column's share of a forest's importance, largest first."""
    bench = Workbench(table)
    columns = [*Workbench(narrow(table, 200)).columns, *features]
    # Two folds of small trees are enough for an order, and cost a fraction of one search.
    forest = Forest(24 if table.target.n_classes else 6)
    metric = get_metric(None, table.target.task)
    ranker = Evaluator(bench.source, table.target, make_folds(table, 2), forest, metric)
    shares = ranker.importance(columns)
    return {columns[j]: float(shares[j]) for j in np.argsort(-shares, kind="stable")}
