"""Two-stage training (Algorithm 2 of the E-AFE paper), in one or more rounds."""

from dataclasses import asdict, dataclass

import numpy as np

from eafe.agents.base import Job, Log, Proposal, State
from eafe.agents.buffer import ReplayBuffer, Reserves, by_rank, draws_for
from eafe.agents.focus import feature_to_challenge, important_partners
from eafe.agents.novelty import Tried
from eafe.agents.policy import Policy
from eafe.agents.reinforce import Reinforce
from eafe.agents.settings import TrainerSettings
from eafe.agents.tally import Tally
from eafe.envs import FeatureEnv, TwoStageReward
from eafe.envs.chains import Batch
from eafe.envs.rewards import Downstream
from eafe.features import Expression, parse

_CHAINS, _RACING_CHAINS = 64, 128
# Stage 1's most of a round's time. A race makes better use of it than the FPE does.
_STAGE1_SHARE, _RACING_STAGE1_SHARE = 0.5, 0.05
_MOST_STRETCH = 40
_IDLE_ROUNDS = 3  # A search ends after so many without an acceptance.


@dataclass
class _Place:
    """Where training stands in its schedule."""

    round: int = 0
    stage: int = 1
    epoch: int = 0  # within the stage
    idle: int = 0  # stage-2 epochs since a feature was last accepted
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
        wanted = _RACING_CHAINS if settings.race else _CHAINS
        self._episodes = settings.batch_size or max(1, round(wanted / n_agents))
        self._n_chains = self._episodes * n_agents
        self._place = _Place(stage=1 if settings.stage1_epochs else 2)
        self._best: tuple[Expression, ...] = ()
        self._epochs = {1: settings.stage1_epochs, 2: settings.stage2_epochs}
        if settings.stretch and job.timed:
            self._epochs[2 if settings.race else 1] *= _MOST_STRETCH

    @property
    def progress(self) -> float:
        settings, place = self.settings, self._place
        first, second = settings.stage1_epochs, settings.stage2_epochs
        done = min(place.epoch, first)
        if place.stage == 2:
            done = first + place.epoch * second // self._epochs[2]
        return min((place.round + done / (first + second)) / settings.rounds, 1)

    def advance(self, time_used: float) -> Log:
        self._keep_to_the_budget(time_used)
        place, tally = self._place, Tally(self.board)
        self.env.set_stage(place.stage)
        if self.settings.race and place.stage == 2:
            self.board.challenged = feature_to_challenge(self.board, self.job.rng)
        first = self.env.reset_batch(self._episodes, self._starts(), keep=True)
        place.idle += place.stage == 2
        log = self.learner.learn(self._note(first), self._step)
        self.buffer.trim()

        log |= tally.log(place.stage) | {
            "charts/best_score": self.board.evaluator.metric.report(self._best_error()),
            "charts/best_estimate": place.best_estimate,
            "charts/features": len(self._best),
            "counts/steps": self._n_chains * self.env.chains.steps,
        }
        place.epoch += 1
        if place.epoch >= self._epochs[place.stage]:
            self._end_stage(last=self._is_exhausted())
        return log

    def proposal(self) -> Proposal:
        return Proposal(self._best, reserves=self.reserves.best())

    def state(self) -> State:
        return {
            "place": asdict(self._place),
            "accepted": list(map(list, self.board.accepted.items())),
            "best": list(self._best),
            "learner": self.learner.state(),
            "buffer": self.buffer.state(),
            "tried": self.tried.state(),
            "reserves": self.reserves.state(),
        }

    def restore(self, state: State) -> None:
        self._place = _Place(**state["place"])
        self._best = tuple(map(parse, state["best"]))
        self.board.set_accepted((parse(each), agent) for each, agent in state["accepted"])
        self.learner.restore(state["learner"])
        self.buffer.restore(state["buffer"])
        self.tried.restore(state["tried"])
        self.reserves.restore(state["reserves"])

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
        settings, place, board = self.settings, self._place, self.board
        if place.stage == 1:
            self.buffer.add(batch.candidates, batch.gains)
            self.reserves.add(batch.candidates, batch.gains)
            place.best_estimate = float(np.fmax.reduce(batch.gains, initial=place.best_estimate))
        if batch.accepted:
            place.idle = 0
            # A race may accept what lowers the score, so its last set need not be its best.
            if not settings.race or board.evaluator.error(board.pool) < self._best_error():
                self._best = tuple(board.accepted)
            self.tried.clear()  # The residual has changed, and with it what each action is worth.
        legal, chains = batch.legal, self.env.chains
        if settings.focus_partners:
            legal = important_partners(legal, board, chains.actions, self.job.rng)
        if settings.novel:
            legal = self.tried.restrict(legal, chains.features)
        return batch._replace(legal=legal)

    def _best_error(self) -> float:
        return self.board.evaluator.error((*self.board.columns, *self._best))

    def _is_exhausted(self) -> bool:
        is_closed = self.board.is_full and not self.settings.race
        return is_closed or self._place.idle >= _IDLE_ROUNDS * self._epochs[2]

    def _keep_to_the_budget(self, time_used: float) -> None:
        """End a stage that has had an epoch and its share of the time."""
        settings, place = self.settings, self._place
        into_round = time_used * settings.rounds - place.round
        if place.stage == 1:
            is_due = into_round >= (_RACING_STAGE1_SHARE if settings.race else _STAGE1_SHARE)
        else:
            is_due = into_round >= 1 and place.round + 1 < settings.rounds
        if is_due and place.epoch:
            self._end_stage(last=False)

    def _end_stage(self, last: bool) -> None:
        """Go on to stage 2, or from there to the next round, unless this one is to be the last."""
        place = self._place
        if place.stage == 2:
            place.round = self.settings.rounds if last else place.round + 1
            place.best_estimate = 0
        place.stage, place.epoch = 1 if place.stage == 2 and self._epochs[1] else 2, 0
