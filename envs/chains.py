"""The rules of an episode, for any number of episodes at once."""

from collections.abc import Sequence
from math import inf, isnan, nan
from typing import NamedTuple

import numpy as np

from eafe.envs.actions import STOP, Actions, Legal
from eafe.envs.board import Board
from eafe.envs.observations import Observer
from eafe.envs.rewards import Reward
from eafe.features import Expression, Type, default_operators, is_worth_trying, moves_for

_ACCEPTANCE_TRIES = 8  # Per step. Each try after an acceptance costs an evaluation.
_NUMBER = int(Type.NUMBER)


class Batch(NamedTuple):
    """The outcome of a reset or a step. Chain c is agent c % n_agents in episode c // n_agents."""

    chain: np.ndarray  # (chains, CHAIN): the observation's first part
    slots: np.ndarray  # (chains, slots, SLOT): its second part
    legal: Legal
    rewards: np.ndarray
    candidates: list[Expression | None]  # what each chain made, if anything
    gains: np.ndarray  # each candidate's gain; NaN where none was scored
    accepted: dict[Expression, float]  # the features that joined the pool, with their gains
    done: bool


class Chains:
    """Each agent grows a chain of features from its column, one operator per step.

    All chains of a batch share one board. A step's candidates are scored against the pool as it
    was before the step, and then the best of them join it. A chain's reward is the change in its
    gain, which starts again from 0 when its feature is accepted.
    """

    def __init__(self, board: Board, reward: Reward, n_slots: int | None = None) -> None:
        self.board, self.reward, rules = board, reward, board.rules
        moves = moves_for(rules.operators or default_operators())
        self.actions = Actions(moves, n_slots or len(board.columns) + rules.max_accepted)
        self.features: list[Expression] = []
        self._observer: Observer | None = None

    def reset(
        self,
        n_episodes: int = 1,
        starts: Sequence[Expression | None] = (),
        keep: bool = False,
        agents: Sequence[int] | None = None,
    ) -> Batch:
        """Begin new episodes.

        Parameters
        ----------
        starts : one feature or None per chain, optional
            A chain that is given a feature starts from it, scored, and not from its column.
        keep : bool
            Keep the accepted features of earlier episodes.
        agents : subgroup numbers, optional
            Who takes part in each episode. By default, all.
        """
        if not keep:
            self.board.set_accepted(())
        everyone = range(len(self.board.columns))
        self.agents = [*(everyone if agents is None else agents)] * n_episodes
        self.features = [self.board.columns[i] for i in self.agents]
        size = len(self.features)
        self.gains, self.steps = [0.0] * size, 0
        self._stopped, self._due = [False] * size, [STOP] * size
        self._gathered: dict[int, tuple[Expression, ...]] = {}
        return self._advance(list(starts) or [None] * size)

    def step(self, actions: Sequence[int]) -> Batch:
        """One action for each chain. An illegal one changes nothing and earns 0."""
        made: list[Expression | None] = []
        for chain, action in enumerate(actions):
            meaning = self.actions.read(self._legal, chain, action)
            made.append(self._act(chain, *meaning) if meaning else None)
        self.steps += 1
        self.board.counts["generated"] += len(made) - made.count(None)
        return self._advance(made)

    def _act(self, chain: int, choice: int, slot: int) -> Expression | None:
        move, board, rules = self.actions.moves[choice], self.board, self.board.rules
        if move is None:
            self._stopped[chain] = True
            return None
        partners = (*self._gathered.pop(chain, ()), board.pool[slot])[: len(move.operands) - 1]
        if len(partners) < len(move.operands) - 1:
            self._gathered[chain], self._due[chain] = partners, choice + 1
            return None
        self._due[chain] = STOP
        made = move.build(board.bench.type, self.features[chain], *partners)
        made = board.bench.trimmed(made)
        within = 0 < made.order <= rules.max_order and made.size <= rules.max_size
        if not within or made == self.features[chain] or not is_worth_trying(made):
            return None
        return made if board.bench.varies(made) else None

    def _advance(self, made: list[Expression | None]) -> Batch:
        board, type_of = self.board, self.board.bench.type
        fresh = [
            each
            for each in dict.fromkeys(made)
            if each is not None and each not in board.slot and int(type_of(each)) & _NUMBER
        ]
        board.counts["scored"] += len(fresh)
        scores = dict(zip(fresh, self.reward.gains(board, fresh).tolist())) if fresh else {}
        gains = [scores.get(each, nan) if each else nan for each in made]
        rewards = [self._move(chain, made[chain], gain) for chain, gain in enumerate(gains)]
        accepted = self._accept(made, scores)
        if accepted:
            self.gains = [0.0 if x in accepted else g for x, g in zip(self.features, self.gains)]
        done = self.steps >= board.rules.max_steps or all(self._stopped)
        return Batch(*self._look(), np.array(rewards), made, np.array(gains), accepted, done)

    def _move(self, chain: int, made: Expression | None, gain: float) -> float:
        """Take a chain on to what it made, unless that is undone. Returns its reward."""
        if made is None:
            return 0.0
        reward = 0.0 if isnan(gain) else gain - self.gains[chain]
        if reward < 0 and self.board.rules.backtrack:
            reward = 0.0
            # The first step stays, or none could leave a good column.
            if self.features[chain].order:
                return reward
        self.features[chain] = made
        if not isnan(gain):
            self.gains[chain] = gain
        if self.board.rules.race:  # Nearly all lose, and a charge for that teaches not to try.
            return gain if gain > 0 else 0.0
        return reward

    def _accept(
        self, made: list[Expression | None], scores: dict[Expression, float]
    ) -> dict[Expression, float]:
        board, accepted = self.board, {}
        # A race has one winner, which `confirms` may take even if it is behind.
        bar, tries = (-inf, 1) if board.rules.race else (board.rules.least_gain, _ACCEPTANCE_TRIES)
        ahead = [each for each, gain in scores.items() if gain > bar]
        for feature in sorted(ahead, key=scores.__getitem__, reverse=True)[:tries]:
            if board.has_open_slot and self.reward.confirms(board, feature):
                board.accept(feature, int(self.agents[made.index(feature)]))
                accepted[feature] = scores[feature]
        return accepted

    def _look(self) -> tuple[np.ndarray, np.ndarray, Legal]:
        board, rules, n_slots = self.board, self.board.rules, self.actions.n_slots
        if self._observer is None or self._observer.pool != board.pool:
            self._observer = Observer(board, n_slots)
            self._fits = self.actions.fits(self._observer.types)
            self._sizes = np.full(n_slots, rules.max_size)
            self._sizes[: len(board.pool)] = [
                each.size if each.order < rules.max_order else rules.max_size for each in board.pool
            ]
        type_of, slot, types, limits = board.bench.type, board.slot, [], []
        for each, due, stopped in zip(self.features, self._due, self._stopped):
            kind, growing = int(type_of(each)), each.order < rules.max_order and not stopped
            types.append(kind)
            limits.append(
                (kind * growing, due * growing, rules.max_size - each.size, slot.get(each, -1))
            )
        self._legal = self.actions.legal(np.array(limits), self._sizes, self._fits)
        steps_left = 1 - self.steps / rules.max_steps
        seen = self._observer.observe(self.features, self.agents, types, self.gains, steps_left)
        return *seen, self._legal
