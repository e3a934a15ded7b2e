"""Two-stage training (Algorithm 2 of the E-AFE paper), in one or more rounds."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from eafe.agents.base import Job, Log, Proposal, State
from eafe.agents.buffer import ReplayBuffer, Reserves, by_rank, draws_for
from eafe.agents.novelty import Tried
from eafe.agents.policy import Policy
from eafe.agents.reinforce import Reinforce
from eafe.agents.settings import TrainerSettings
from eafe.agents.tally import Tally
from eafe.envs import FeatureEnv, TwoStageReward
from eafe.envs.chains import Batch, Keep
from eafe.envs.rewards import Downstream
from eafe.features import Expression, parse

_CHAINS = 64
_MOST_STRETCH = 40
_IDLE_ROUNDS = 3  # A search ends after so many without an acceptance.


@dataclass
class _Place:
    """Where training stands in its schedule."""

    round: int = 0
    stage: int = 1
    epoch: int = 0  # within the stage
    idle: int = 0  # stage-2 epochs since a feature was last accepted
    time_used: float = 0.0  # as the last epoch began
    best_error: float = math.inf
    best_estimate: float = 0.0  # the highest gain that stage 1 has seen in this round


class Trainer:
    """Stage 1 learns from the FPE and fills the buffer. Stage 2 learns from cross-validation.

    Accepted features stay from epoch to epoch, so each round searches what the last one left.
    """

    def __init__(self, job: Job, settings: TrainerSettings) -> None:
        self.job, self.settings = job, settings
        bare = FeatureEnv(job.table, job.rules, Downstream(job.n_threads, job.interrupted))
        self.env, self.board = TwoStageReward(bare, gate=settings.gate), bare.board
        n_agents, shared = len(bare.possible_agents), settings.share_weights
        policy = Policy(bare.actions, 1 if shared else n_agents, job.rng, job.device)
        if settings.policy != "none":
            policy.load(settings.policy)
        self.learner = Reinforce(policy, settings, job.rng)
        self.buffer = ReplayBuffer(settings.buffer_size, n_agents, shared)
        self.tried, self.reserves = Tried(bare.actions), Reserves()
        self._episodes = settings.batch_size or max(1, round(_CHAINS / n_agents))
        self._n_chains = self._episodes * n_agents
        self._place = _Place(stage=1 if settings.stage1_epochs else 2)
        self._best: dict[Expression, int] = {}

    @property
    def progress(self) -> float:
        settings, place = self.settings, self._place
        first, second = settings.stage1_epochs, settings.stage2_epochs
        done = min(place.epoch, first) if place.stage == 1 else first + place.epoch
        return min((place.round + done / (first + second)) / settings.rounds, 1)

    def advance(self, time_used: float) -> Log:
        place, tally = self._place, Tally(self.board)
        self.env.set_stage(place.stage)
        first = self.env.reset_batch(self._episodes, self._starts(), self._kept())
        place.idle += place.stage == 2
        log = self.learner.learn(self._note(first), self._step)
        self.buffer.trim()

        log |= tally.log(place.stage) | {
            "charts/best_score": self._best_score(),
            "charts/best_estimate": place.best_estimate,
            "charts/features": len(self._best),
            "counts/steps": self._n_chains * self.env.chains.steps,
        }
        self._move_on(time_used)
        return log

    def proposal(self) -> Proposal:
        return Proposal(tuple(self._best), reserves=self.reserves.best())

    def state(self) -> State:
        return {
            "place": asdict(self._place),
            "accepted": list(map(list, self.board.accepted.items())),
            "best": list(map(list, self._best.items())),
            "learner": self.learner.state(),
            "buffer": self.buffer.state(),
            "tried": self.tried.state(),
            "reserves": self.reserves.state(),
        }

    def restore(self, state: State) -> None:
        self._place = _Place(**state["place"])
        self._best = {parse(each): agent for each, agent in state["best"]}
        self.board.set_accepted((parse(each), agent) for each, agent in state["accepted"])
        self.learner.restore(state["learner"])
        self.buffer.restore(state["buffer"])
        self.tried.restore(state["tried"])
        self.reserves.restore(state["reserves"])

    def _kept(self) -> Keep:
        """The accepted features; or once they have stalled, the best set less one or two."""
        if self._place.idle != self.settings.patience:
            return True
        self._place.idle, rng = 0, self.job.rng
        out = rng.permutation(len(self._best))[: rng.integers(1, 3)]
        return dict(each for i, each in enumerate(self._best.items()) if i not in out)

    def _starts(self) -> list[Expression | None]:
        settings, place = self.settings, self._place
        if place.stage == 2 and place.epoch == 0 and settings.share_weights:
            # Whether or not chains are replayed, stage 1's best come up for a verdict.
            return [*self.buffer.best(), *[None] * self._n_chains][: self._n_chains]
        replays = place.stage == 2 or settings.share_weights
        starts = self.buffer.sample(self._n_chains, settings.replay_share * replays, self.job.rng)
        if not settings.focus:
            return starts
        # Most columns of a wide table matter little, and so do the chains that grow from them.
        ranked = self.board.ranked_pool()
        draws = draws_for(len(starts), settings.focus, self.job.rng)
        return [x or by_rank(ranked, draw) for x, draw in zip(starts, draws)]

    def _step(self, actions: np.ndarray) -> Batch:
        if self.settings.novel:
            self.tried.add(self.env.chains.features, actions)
        return self._note(self.env.step_batch(actions))

    def _note(self, batch: Batch) -> Batch:
        place = self._place
        if place.stage == 1:
            self.buffer.add(batch.candidates, batch.gains)
            self.reserves.add(batch.candidates, batch.gains)
            place.best_estimate = float(np.fmax.reduce(batch.gains, initial=place.best_estimate))
        if batch.accepted:
            place.idle, error = 0, self.board.evaluator.error(self.board.pool)
            # Only a trainer that goes back has several sets to choose from.
            if error <= place.best_error or self.settings.patience is None:
                place.best_error, self._best = error, dict(self.board.accepted)
            self.tried.clear()  # The residual has changed, and with it what each action is worth.
        if self.settings.novel:
            batch = batch._replace(legal=self.tried.restrict(batch.legal, self.env.chains.features))
        return batch

    def _best_score(self) -> float:
        evaluator = self.board.evaluator
        return evaluator.metric.report(evaluator.error((*self.board.columns, *self._best)))

    def _move_on(self, time_used: float) -> None:
        settings, place = self.settings, self._place
        place.epoch += 1
        # The clock was read before this epoch, which took about as long as the one before.
        now, place.time_used = 2 * time_used - min(place.time_used, time_used), time_used
        into_round = now * settings.rounds - place.round
        if place.stage == 1:
            stretched = settings.stretch and self.job.timed
            most = settings.stage1_epochs * (_MOST_STRETCH if stretched else 1)
            if place.epoch >= most or into_round >= (0.5 if settings.stretch else 0.25):
                place.stage, place.epoch = 2, 0
        elif place.epoch >= settings.stage2_epochs or into_round >= 1:
            exhausted = self.board.is_full or place.idle >= _IDLE_ROUNDS * settings.stage2_epochs
            place.round = settings.rounds if exhausted else place.round + 1
            place.stage, place.epoch, place.best_estimate = 1 if settings.stage1_epochs else 2, 0, 0
