"""Making, ordering and scoring sets of columns. Nothing here has a state to save."""

import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from eafe.agents.base import Job
from eafe.agents.sets.information import Information
from eafe.envs import Board
from eafe.features import Expression, Move, Type, default_operators, is_worth_trying, moves_for
from eafe.scoring import share_removed

type Columns = tuple[Expression, ...]
"""Some of the given columns in their order, then new features, best first."""


def features_of(columns: Iterable[Expression]) -> Columns:
    """The members that are not given columns."""
    return tuple(each for each in columns if each.order)


class Kit:
    """A job's board and moves, applied to whole sets.

    Attributes
    ----------
    width : int
        How many features one move makes from a set: two for each given column, or 16 at least.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.rules, self.board = job, job.rules, Board(job.table, job.rules)
        self.operators = tuple(dict.fromkeys(job.rules.operators or default_operators()))
        self.moves = moves_for(self.operators)
        self.information = Information(self.board.bench)
        self.width = max(2 * len(self.board.columns), 16)

    def types(self, columns: Iterable[Expression]) -> int:
        """Every type that some member can serve as."""
        found = 0
        for each in columns:
            found |= int(self.board.bench.type(each))
        return found

    def possible(self, heads: Iterable[Expression], tails: Iterable[Expression]) -> np.ndarray:
        """Which moves have a first operand among `heads` and their others among `tails`."""
        first, others = self.types(heads), self.types(tails)
        needs = ([*map(int, move.operands)] for move in self.moves)
        return np.array([bool(first & x[0]) and all(others & y for y in x[1:]) for x in needs])

    def usable(self, feature: Expression) -> bool:
        """Whether a formula is within the rules, and gives a number that varies."""
        bench, rules = self.board.bench, self.rules
        within = 0 < feature.order <= rules.max_order and feature.size <= rules.max_size
        if not within or not is_worth_trying(feature):
            return False
        return Type.NUMBER in bench.type(feature) and bench.varies(feature)

    def expand(
        self,
        move: Move,
        heads: Sequence[Expression],
        tails: Sequence[Expression],
        most: int,
        known: Collection[Expression],
    ) -> list[Expression]:
        """The move on all `heads` with all `tails`, or on a sample that gives `most` features."""
        type_of = self.board.bench.type
        made: dict[Expression, None] = {}
        choices = [
            [each for each in (tails if place else heads) if int(type_of(each)) & wanted]
            for place, wanted in enumerate(map(int, move.operands))
        ]
        shape = [len(each) for each in choices]
        if not (total := math.prod(shape)):
            return []
        # Some draws repeat an operand or a pair, so there must be spares.
        picks = self.job.rng.choice(total, min(total, 4 * most), replace=False)
        for pick in np.transpose(np.unravel_index(picks, shape)).tolist():
            if len(made) == most or self.job.interrupted():
                break
            operands = [each[i] for each, i in zip(choices, pick)]
            if len(set(operands)) == len(operands):
                feature = move.build(type_of, *operands)
                if feature not in known and self.usable(feature):
                    made[feature] = None
        self.board.counts["generated"] += len(made)
        return list(made)

    def ranked(self, features: Iterable[Expression]) -> list[Expression]:
        """Distinct features, those that add most to their own columns first."""
        return sorted(set(features), key=lambda x: (-self.information.lift(x), len(x), x))

    def arrange(self, members: Iterable[Expression]) -> Columns:
        """The set in its one order, which a forest's score depends on, less surplus features."""
        members = set(members)
        features = self.ranked(features_of(members))[: self.rules.max_accepted]
        return (*(each for each in self.board.columns if each in members), *features)

    def by_importance(self, columns: Sequence[Expression]) -> list[Expression]:
        """The columns, most important to the forest first."""
        order = np.argsort(-self.board.forest.importance(columns), kind="stable")
        return [columns[j] for j in order]

    def score(self, columns: Columns) -> float:
        """The set's cross-validation score. A search raises it, so it is not a held-out one."""
        evaluator = self.board.evaluator
        return evaluator.metric.report(evaluator.error(columns))

    def gain(self, columns: Columns) -> float:
        """What the set gains over the given columns, counted as the rules count it."""
        board, total = self.board, 0.0
        for evaluator, weight in board.judges.items():
            before, after = evaluator.error(board.columns), evaluator.error(columns)
            total += weight * (
                share_removed(before, after) if self.rules.relative else before - after
            )
        # A set is picked as a whole, so its features' luck adds up as noise does.
        return total - math.hypot(*board.optimism(features_of(columns)))
