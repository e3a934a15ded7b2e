"""The replay buffer: the most promising chains so far, to start new episodes from."""

from collections.abc import Sequence

import numpy as np

from eafe.agents.base import State
from eafe.features import Expression, parse


class ReplayBuffer:
    """Keeps the `size` features with the highest estimated gain in each niche.

    A niche is an agent. In a shared buffer it is the feature's last operator instead, which stops
    variants of one good formula from crowding out all others.
    """

    def __init__(self, size: int, n_agents: int, shared: bool) -> None:
        self.size, self.n_agents, self.shared = size, n_agents, shared
        self._niches: dict[str, dict[Expression, float]] = {}

    def add(self, candidates: Sequence[Expression | None], gains: np.ndarray) -> None:
        """Store each chain's candidate. One that is stored already takes its new gain."""
        for chain, (feature, gain) in enumerate(zip(candidates, gains.tolist())):
            if feature is not None:
                name = feature.name if self.shared else str(chain % self.n_agents)
                niche = self._niches.setdefault(name, {})
                # A feature that looks useless may still lead somewhere, but not in the paper.
                if gain >= 0 or (self.shared and gain == gain):
                    niche[feature] = gain
                else:
                    niche.pop(feature, None)

    def trim(self) -> None:
        """Sort each niche, and cut it to size."""
        for name, niche in self._niches.items():
            self._niches[name] = dict(sorted(niche.items(), key=lambda x: -x[1])[: self.size])

    def best(self) -> list[Expression]:
        """Every stored feature, best first."""
        merged = {each: gain for niche in self._niches.values() for each, gain in niche.items()}
        return sorted(merged, key=merged.__getitem__, reverse=True)

    def sample(
        self, n_chains: int, share: float, rng: np.random.Generator
    ) -> list[Expression | None]:
        """Starts for about `share` of the chains. A shared buffer favours its best."""
        draws = np.where(rng.random(n_chains) < share, rng.random(n_chains), -1).tolist()
        if self.shared:
            best = self.best()
            ranks = [
                int(2 * (len(best) / 2 + 1) ** draw) - 2 for draw in draws
            ]  # chance ∝ 1 / rank
            return [best[rank] if best and draw >= 0 else None for draw, rank in zip(draws, ranks)]
        own = [list(self._niches.get(str(agent), ())) for agent in range(self.n_agents)]
        own *= n_chains // self.n_agents
        return [
            each[int(draw * len(each))] if each and draw >= 0 else None
            for draw, each in zip(draws, own)
        ]

    def state(self) -> State:
        return {"niches": [[name, list(map(list, x.items()))] for name, x in self._niches.items()]}

    def restore(self, state: State) -> None:
        self._niches = {
            name: {parse(feature): gain for feature, gain in niche}
            for name, niche in state["niches"]
        }
