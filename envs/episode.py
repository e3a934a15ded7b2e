"""What one episode has made, for `recipe()` and `render()`."""

from collections.abc import Sequence

from eafe.envs.board import Board
from eafe.envs.chains import Batch, Chains
from eafe.envs.rewards import Estimated
from eafe.features import Expression


class Episode:
    """Each agent's current formula, and in stage 1 its best candidate so far.

    Attributes
    ----------
    columns : list of int
        The column that each agent starts from. With more agents than columns, they go round again.
    formulas : list of Expression
    expected : dict
        The estimated gain of each candidate that was its agent's best in stage 1.
    """

    def __init__(self, board: Board, n_agents: int) -> None:
        self.board = board
        self.columns = [agent % len(board.columns) for agent in range(n_agents)]
        self.formulas = [board.columns[column] for column in self.columns]
        self.expected: dict[Expression, float] = {}
        self._best: dict[int, Expression] = {}

    def note(self, agents: Sequence[int], chains: Chains, batch: Batch) -> None:
        """Record a step in which `agents` played the chains."""
        for agent, formula in zip(agents, chains.features):
            self.formulas[agent] = formula
        if not isinstance(chains.reward, Estimated):
            return
        for agent, made, gain in zip(agents, batch.candidates, batch.gains.tolist()):
            best = self._best.get(agent)
            if made and gain > (self.expected[best] if best else self.board.rules.least_gain):
                self._best[agent], self.expected[made] = made, gain

    def features(self) -> tuple[Expression, ...]:
        """The accepted features, then stage 1's candidates that the FPE expects to gain."""
        expected = sorted(self._best.values(), key=self.expected.__getitem__, reverse=True)
        return tuple(dict.fromkeys([*self.board.accepted, *expected]))

    def text(self) -> str:
        """One line for each agent, with its subgroup's accepted features below it."""
        lines = []
        for agent, formula in enumerate(self.formulas):
            lines.append(f"group_{agent}: {formula}")
            lines += [f"  accepted: {x}" for x, own in self.board.accepted.items() if own == agent]
        return "\n".join(lines)
