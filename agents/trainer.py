"""Two-stage training (Algorithm 2 of the E-AFE paper), in one or more rounds."""

import numpy as np

from eafe.agents.base import Job, Log, Proposal, State
from eafe.agents.buffer import ReplayBuffer, Reserves, by_rank, draws_for
from eafe.agents.focus import feature_to_challenge, important_partners, twin_contrasts
from eafe.agents.novelty import Tried
from eafe.agents.policy import Policy
from eafe.agents.reinforce import Reinforce
from eafe.agents.schedule import Schedule
from eafe.agents.settings import TrainerSettings
from eafe.agents.tally import Tally
from eafe.envs import FeatureEnv, TwoStageReward
from eafe.envs.chains import Batch
from eafe.envs.rewards import Downstream
from eafe.features import Expression, parse

_CHAINS, _RACING_CHAINS = 64, 128
_RACING_STAGE1_SHARE = 0.05  # A race makes better use of the time than the paper's FPE does.
_MOST_STRETCH = 40
_IDLE_ROUNDS = 3  # A search ends after so many without an acceptance.


def _schedule(settings: TrainerSettings, timed: bool) -> Schedule:
    epochs = settings.stage1_epochs, settings.stage2_epochs
    most = _MOST_STRETCH if settings.stretch and timed else 1
    if settings.race:
        return Schedule(settings.rounds, epochs, (1, most), _RACING_STAGE1_SHARE)
    return Schedule(settings.rounds, epochs, (most, 1))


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
        self._schedule = _schedule(settings, job.timed)
        self._best: tuple[Expression, ...] = ()
        self._idle = 0  # stage-2 epochs since a feature was last accepted
        self._best_estimate = 0.0  # the highest gain that stage 1 has seen in this round

    @property
    def progress(self) -> float:
        return self._schedule.progress

    def advance(self, time_used: float) -> Log:
        self._schedule.begin_epoch(time_used)
        stage, tally = self._schedule.stage, Tally(self.board)
        self.env.set_stage(stage)
        if stage == 1 and not self._schedule.epoch:
            self._best_estimate = 0.0
        if stage == 2 and self.settings.race:
            self.board.challenged = feature_to_challenge(self.board, self.job.rng)
        opening = self.settings.twins and stage == 1 and not self.progress
        first = self.env.reset_batch(self._episodes, () if opening else self._starts(), keep=True)
        if opening:
            first = first._replace(legal=twin_contrasts(first, self.env.actions))
        self._idle += stage == 2
        log = self.learner.learn(self._note(first), self._step)
        self.buffer.trim()

        is_idle = self._idle >= _IDLE_ROUNDS * self.settings.stage2_epochs
        self._schedule.end_epoch(exhausted=is_idle or not self.board.has_open_slot)
        log |= tally.log(stage)
        return log | {
            "charts/best_score": self.board.evaluator.metric.report(self._best_error()),
            "charts/best_estimate": self._best_estimate,
            "charts/features": len(self._best),
            "counts/steps": self._n_chains * self.env.chains.steps,
        }

    def proposal(self) -> Proposal:
        return Proposal(self._best, reserves=self.reserves.best())

    def state(self) -> State:
        return {
            "schedule": self._schedule.state(),
            "idle": self._idle,
            "best_estimate": self._best_estimate,
            "accepted": list(map(list, self.board.accepted.items())),
            "best": list(self._best),
            "learner": self.learner.state(),
            "buffer": self.buffer.state(),
            "tried": self.tried.state(),
            "reserves": self.reserves.state(),
        }

    def restore(self, state: State) -> None:
        self._schedule.restore(state["schedule"])
        self._idle, self._best_estimate = state["idle"], state["best_estimate"]
        self._best = tuple(map(parse, state["best"]))
        self.board.set_accepted((parse(each), agent) for each, agent in state["accepted"])
        self.learner.restore(state["learner"])
        self.buffer.restore(state["buffer"])
        self.tried.restore(state["tried"])
        self.reserves.restore(state["reserves"])

    def _starts(self) -> list[Expression | None]:
        settings, stage = self.settings, self._schedule.stage
        if stage == 2 and self._schedule.epoch == 0 and settings.share_weights:
            # Whether or not chains are replayed, stage 1's best come up for a verdict.
            return [*self.buffer.best(), *[None] * self._n_chains][: self._n_chains]
        replays = stage == 2 or settings.share_weights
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
        settings, board = self.settings, self.board
        if self._schedule.stage == 1:
            self.buffer.add(batch.candidates, batch.gains)
            self.reserves.add(batch.candidates, batch.gains)
            self._best_estimate = float(np.fmax.reduce(batch.gains, initial=self._best_estimate))
        if batch.accepted:
            self._idle = 0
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
