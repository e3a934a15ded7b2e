"""What one epoch in the two-stage environment has cost."""

from collections import Counter

from eafe.agents.base import Log
from eafe.envs import Board


class Tally:
    """Counts a board's candidates and evaluations from now on."""

    def __init__(self, board: Board) -> None:
        self._board, self._counts, self._fits = board, Counter(board.counts), board.evaluator.n_fits

    def log(self, stage: int) -> Log:
        counts = self._board.counts - self._counts
        evaluations = self._board.evaluator.n_fits - self._fits + counts["outrun"]
        log: Log = {
            "charts/stage": stage,
            "counts/candidates": counts["generated"],
            "counts/evaluations": evaluations,
            "counts/evaluations_saved": max(counts["scored"] - evaluations, 0),
        }
        if stage == 2:
            log["charts/gate_pass_rate"] = 1 - counts["gated"] / max(counts["scored"], 1)
        return log
