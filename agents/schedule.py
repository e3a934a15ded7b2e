"""Rounds of two stages, each of which ends after its epochs or with its share of the time."""

from eafe.agents.base import State

_LEAST_EPOCHS = 3  # Of stage 1. Fewer leave little that is worth a costly verdict.


class Schedule:
    """Where training stands: its round, its stage, and the epoch within that.

    Parameters
    ----------
    rounds : int
    epochs : pair of int
        Each stage's epochs in one round. Stage 1 may have none.
    stretch : pair of int
        How many times that each stage may run, to fill a time budget.
    stage1_share : float
        Stage 1's share of a round's time.
    """

    round: int
    stage: int
    epoch: int

    def __init__(
        self,
        rounds: int,
        epochs: tuple[int, int],
        stretch: tuple[int, int] = (1, 1),
        stage1_share: float = 0.5,
    ) -> None:
        self.rounds, self.epochs = rounds, epochs
        self.stretch, self.stage1_share = stretch, stage1_share
        self._begin_round(0)

    @property
    def progress(self) -> float:
        """The share of the schedule that is done."""
        first, second = self.epochs
        done = min(self.epoch, first) if self.stage == 1 else first + self.epoch / self.stretch[1]
        return min((self.round + done / (first + second)) / self.rounds, 1)

    def begin_epoch(self, time_used: float) -> None:
        """Leave a stage that has had an epoch and its share of the time.

        For its first few epochs, stage 1 may take that share of later rounds' time as well.
        """
        into_round = time_used * self.rounds - self.round
        if self.epoch and self.stage == 1:
            is_late = time_used >= 1 - (1 - self.stage1_share) ** (self.round + 1)
            if into_round >= self.stage1_share and (self.epoch >= _LEAST_EPOCHS or is_late):
                self.stage, self.epoch = 2, 0
        elif self.epoch and into_round >= 1 and self.round + 1 < self.rounds:
            self._begin_round(self.round + 1)

    def end_epoch(self, exhausted: bool) -> None:
        """Count an epoch. If it ends a round and the search is `exhausted`, no other follows."""
        self.epoch += 1
        if self.epoch < self.epochs[self.stage - 1] * self.stretch[self.stage - 1]:
            return
        if self.stage == 1:
            self.stage, self.epoch = 2, 0
        else:
            self._begin_round(self.rounds if exhausted else self.round + 1)

    def state(self) -> State:
        return {"round": self.round, "stage": self.stage, "epoch": self.epoch}

    def restore(self, state: State) -> None:
        self.round, self.stage, self.epoch = state["round"], state["stage"], state["epoch"]

    def _begin_round(self, number: int) -> None:
        self.round, self.stage, self.epoch = number, 1 if self.epochs[0] else 2, 0
