"""The replay buffer: the most promising chains so far, to start new episodes from."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from eafe.agents.base import State
from eafe.features import OPERATORS, Expression, Type, parse

_RESERVES = 150


def draws_for(n_chains: int, share: float, rng: np.random.Generator) -> list[float]:
    """A draw in [0, 1) for about `share` of the chains, and -1 for the others."""
    return np.where(rng.random(n_chains) < share, rng.random(n_chains), -1).tolist()


def by_rank(ranked: Sequence[Expression], draw: float) -> Expression | None:
    """For a draw in [0, 1), a feature with a chance of about 1 / rank. For a negative one, none."""
    return ranked[int(2 * (len(ranked) / 2 + 1) ** draw) - 2] if ranked and draw >= 0 else None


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
                if gain >= 0 or (self.shared and not isnan(gain)):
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
        draws = draws_for(n_chains, share, rng)
        if self.shared:
            best = self.best()
            return [by_rank(best, draw) for draw in draws]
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


class Reserves:
    """The best candidates that join two given columns, or turn keys, dates or gaps into numbers.

    Few gain enough to be accepted alone, but they seldom fit by chance, and together they help.
    """

    def __init__(self) -> None:
        self._gains: dict[Expression, float] = {}

    def add(self, candidates: Sequence[Expression | None], gains: np.ndarray) -> None:
        for feature, gain in zip(candidates, gains.tolist()):
            if feature is not None and not isnan(gain) and _is_plain(feature):
                self._gains[feature] = max(gain, self._gains.get(feature, gain))

    def best(self) -> tuple[Expression, ...]:
        return tuple(sorted(self._gains, key=self._gains.__getitem__, reverse=True)[:_RESERVES])

    def state(self) -> State:
        return {"gains": list(map(list, self._gains.items()))}

    def restore(self, state: State) -> None:
        self._gains = {parse(feature): gain for feature, gain in state["gains"]}


def _is_plain(feature: Expression) -> bool:
    if Type.NUMBER in OPERATORS[feature.name].operands:
        return feature.order == 1 and feature.size == 2 and feature.freedom < 1
    return feature.size <= 2 and all(not x.order or x.name == "cross" for x in feature.operands)
