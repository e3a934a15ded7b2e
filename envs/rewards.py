"""Ways to tell what a candidate would add to the board. The rules turn gains into rewards."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from eafe.envs.board import Board
from eafe.features import Expression
from eafe.fpe import FPE
from eafe.numerics.threads import thread_map
from eafe.scoring import Evaluator, Forest, race, share_removed

_ALIKE = 0.9  # Of two candidates whose ranks correlate more, the gate lets one through.
_WAIVED = 0.85  # Of the charge for free choices, for a step's best candidate if none passes.


class Reward(Protocol):
    """What the environment asks of a reward."""

    def gains(self, board: Board, candidates: Sequence[Expression]) -> np.ndarray:
        """Each candidate's gain over the board's pool, or NaN where it was not scored."""

    def confirms(self, board: Board, candidate: Expression) -> bool:
        """Whether a candidate that gained should join the pool as it is now."""


def _never() -> bool:
    return False


@dataclass
class Downstream:
    """The gain in the downstream models' cross-validation, or if the rules race, the lead in that.

    Once `interrupted()` is true, no model is fitted. What was scored before can still be accepted,
    but a race that is cut short has no winner.
    """

    n_threads: int = 1
    interrupted: Callable[[], bool] = _never

    def gains(self, board: Board, candidates: Sequence[Expression]) -> np.ndarray:
        if not board.rules.race:
            return self._gains(board, candidates, board.judges)
        judge = board.forest if board.rules.model is None else board.evaluator
        board.counts["outrun"] += len(candidates) - 1
        return race(
            judge, board.pool, board.open_slot, candidates, self.n_threads, self.interrupted
        )

    def confirms(self, board: Board, candidate: Expression) -> bool:
        if board.rules.race:
            return self._takes_the_slot(board, candidate)
        # The best of several noisy gains is lucky, so other folds must show a gain as well.
        panels = board.judges, board.second_judges
        return all(self._gains(board, [candidate], x)[0] > board.rules.least_gain for x in panels)

    def _takes_the_slot(self, board: Board, winner: Expression) -> bool:
        judge, is_free = board.evaluator, board.open_slot == len(board.pool)
        if is_free and judge.n_classes and isinstance(judge.model, Forest):
            # A classifier's nodes try a few random columns. The more there are to draw from, the
            # less a later swap disturbs the forest, so free slots are filled at any price.
            return True
        return judge.smooth_error(board.pool_with(winner)) < judge.smooth_error(board.pool)

    def _gains(
        self, board: Board, candidates: Sequence[Expression], judges: dict[Evaluator, float]
    ) -> np.ndarray:
        def errors(*extra: Expression) -> list[float]:
            columns = (*board.pool, *extra)
            return [
                np.nan if self.interrupted() and not judge.knows(columns) else judge.error(columns)
                for judge in judges
            ]

        before = np.array(errors())
        after = np.array(thread_map(errors, candidates, self.n_threads))
        falls = share_removed(before, after) if board.rules.relative else before - after
        falls[falls < 0] *= board.rules.loss_weight
        return board.discounted((falls * list(judges.values())).sum(axis=1), candidates)


@dataclass
class Scored:
    """The gain in a user's `score(features, y)`, where higher is better.

    `features` is a frame of the pool and the candidate, and `y` holds numbers or class codes.
    """

    score: Callable[[pd.DataFrame, np.ndarray], float]

    def gains(self, board: Board, candidates: Sequence[Expression]) -> np.ndarray:
        def score(columns: Sequence[Expression]) -> float:
            frame = pd.DataFrame({str(x): board.bench.values(x) for x in columns})
            return self.score(frame, board.table.target.values.copy())

        found = np.array([score(board.pool_with(x)) for x in candidates], float) - score(board.pool)
        return np.where(np.isfinite(found), found, np.nan)

    def confirms(self, board: Board, candidate: Expression) -> bool:
        return bool(self.gains(board, [candidate])[0] > board.rules.least_gain)


@dataclass
class Estimated:
    """The FPE's estimate (Eq. 7–9). It fits no model per candidate, and accepts nothing."""

    fpe: FPE

    def gains(self, board: Board, candidates: Sequence[Expression]) -> np.ndarray:
        estimates = self.fpe.gains(board.profiler, candidates, board.linear_share)
        return board.discounted(estimates, candidates)

    def confirms(self, board: Board, candidate: Expression) -> bool:
        return False


@dataclass
class Coin:
    """A fair coin for each formula, which stands in for the FPE in the paper's ablation."""

    def gains(self, board: Board, candidates: Sequence[Expression]) -> np.ndarray:
        return np.array([zlib.crc32(each.encode()) / 2**31 - 1 for each in candidates])

    def confirms(self, board: Board, candidate: Expression) -> bool:
        return False


@dataclass
class Gated:
    """A costly reward, asked only about the candidates that a cheap one expects to gain."""

    gate: Reward
    costly: Reward

    def gains(self, board: Board, candidates: Sequence[Expression]) -> np.ndarray:
        expected = self.gate.gains(board, candidates)
        passed: list[int] = np.flatnonzero(expected >= board.rules.least_gain).tolist()
        if not passed:  # Or an untrained policy would hardly ever be scored.
            best = int(expected.argmax())
            if expected[best] > -_WAIVED * board.optimism([candidates[best]])[0]:
                passed = [best]
        if board.rules.quota is not None and len(passed) > 1:
            passed.sort(key=lambda i: -expected[i])
            unlike = _unlike(board, [candidates[i] for i in passed], board.rules.quota)
            passed = [passed[i] for i in unlike]
        board.counts["gated"] += len(candidates) - len(passed)
        found = np.full(len(candidates), np.nan)
        if passed:
            found[passed] = self.costly.gains(board, [candidates[i] for i in passed])
        return found

    def confirms(self, board: Board, candidate: Expression) -> bool:
        return self.costly.confirms(board, candidate)


def _unlike(board: Board, candidates: Sequence[Expression], most: int) -> list[int]:
    """The positions of the first `most` candidates that do not repeat an earlier one."""
    ranks, chosen = board.profiler.ranks(candidates), [0]
    for i in range(1, len(candidates)):
        if len(chosen) < most and np.abs((ranks[chosen] * ranks[i]).sum(axis=1)).max() < _ALIKE:
            chosen.append(i)
    return chosen
