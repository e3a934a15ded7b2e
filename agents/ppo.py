"""Stable-Baselines3's MaskablePPO on the Gymnasium environment, as a search method."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from eafe.agents.base import Job, Log, Proposal, State
from eafe.agents.ppo_settings import PPOSettings
from eafe.agents.reinforce import one_thread
from eafe.agents.schedule import Schedule
from eafe.agents.tally import Tally
from eafe.envs import FeatureEnv, SingleAgentView, TwoStageReward
from eafe.envs.rewards import Downstream
from eafe.features import Expression, parse

_SHORTLIST = 64  # Stage 1's best candidates, which come up for a verdict as stage 2 begins.
_LOSSES = {"total": "loss", "policy": "policy_gradient_loss", "value": "value_loss"}
_GLOBAL_GENERATORS = threading.Lock()


@contextmanager
def _borrowed_generators(seed: int, device: torch.device) -> Iterator[None]:
    """SB3 draws from NumPy's and torch's global generators. Seed them, then put them back."""
    cards = [] if device.type == "cpu" else [device]
    with _GLOBAL_GENERATORS, torch.random.fork_rng(cards, device_type=device.type), one_thread():
        before = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        for card in cards:
            seeded = torch.Generator(card).manual_seed(seed)
            torch.get_device_module(card).set_rng_state(seeded.get_state(), card)
        try:
            yield
        finally:
            np.random.set_state(before)  # noqa: NPY002


class _Cumulative(gymnasium.Wrapper[np.ndarray, int, np.ndarray, int]):
    """Keeps accepted features from episode to episode, and gathers stage 1's best candidates."""

    def __init__(self, view: SingleAgentView) -> None:
        super().__init__(view)
        self._game = view.game
        self.expected: dict[Expression, float] = {}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self.env.reset(seed=seed, options={"keep": True})

    def step(self, action: int) -> Any:
        outcome = self.env.step(action)
        self.expected |= self._game.episode.expected
        return outcome


class _Watch(BaseCallback):
    """Notes a rollout's actions and rewards, and ends it when the search is interrupted."""

    def __init__(self, interrupted: Callable[[], bool]) -> None:
        super().__init__()
        self._interrupted = interrupted
        self.actions: list[int] = []
        self.reward = 0.0

    def _on_step(self) -> bool:
        self.actions.append(self.locals["actions"].item())
        self.reward += self.locals["rewards"].item()
        return not self._interrupted()


class PPOSearch:
    """Each epoch is one rollout from a fresh episode, and one update.

    Nothing of an episode outlives its epoch but the accepted features and the shortlist, which is
    what lets a saved state go on exactly. Searches on several threads take turns, epoch by epoch.
    """

    def __init__(self, job: Job, settings: PPOSettings) -> None:
        self.job, self.settings, self._device = job, settings, torch.device(job.device)
        self.game = FeatureEnv(job.table, job.rules, Downstream(job.n_threads, job.interrupted))
        self.view = SingleAgentView(TwoStageReward(self.game, gate=settings.gate))
        self._env = _Cumulative(self.view)
        self._schedule = Schedule(settings.rounds, (settings.stage1_epochs, settings.stage2_epochs))
        with _borrowed_generators(self._seed(), self._device):
            keywords = settings.keywords()
            self.model = MaskablePPO("MlpPolicy", self._env, device=self._device, **keywords)

    @property
    def progress(self) -> float:
        return self._schedule.progress

    def advance(self, time_used: float) -> Log:
        self._schedule.begin_epoch(time_used)
        board, stage = self.game.board, self._schedule.stage
        tally = Tally(board)
        self.view.set_stage(stage)
        if stage == 2:
            self._judge_shortlist()
        log = self._learn()
        expected = self._env.expected
        best = sorted(expected, key=expected.__getitem__, reverse=True)[:_SHORTLIST]
        self._env.expected = {each: expected[each] for each in best}

        log |= tally.log(stage)
        log |= {"charts/best_score": board.score(), "charts/features": len(board.accepted)}
        self._schedule.end_epoch(exhausted=board.is_full)
        return log

    def proposal(self) -> Proposal:
        return Proposal(tuple(self.game.board.accepted))

    def state(self) -> State:
        def arrays(tensors: dict[str, torch.Tensor]) -> dict[str, np.ndarray]:
            return {name: each.cpu().numpy().copy() for name, each in tensors.items()}

        policy = self.model.policy
        return {
            "schedule": self._schedule.state(),
            "accepted": list(map(list, self.game.board.accepted.items())),
            "shortlist": list(map(list, self._env.expected.items())),
            "weights": arrays(policy.state_dict()),
            "moments": list(map(arrays, policy.optimizer.state_dict()["state"].values())),
        }

    def restore(self, state: State) -> None:
        def tensors(arrays: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
            return {name: torch.tensor(each) for name, each in arrays.items()}

        policy = self.model.policy
        self._schedule.restore(state["schedule"])
        self.game.board.set_accepted((parse(each), agent) for each, agent in state["accepted"])
        self._env.expected = {parse(each): gain for each, gain in state["shortlist"]}
        policy.load_state_dict(tensors(state["weights"]))
        moments = dict(enumerate(map(tensors, state["moments"])))
        policy.optimizer.load_state_dict(policy.optimizer.state_dict() | {"state": moments})

    def _seed(self) -> int:
        return int(self.job.rng.integers(2**32))

    def _learn(self) -> Log:
        model, watch, seed = self.model, _Watch(self.job.interrupted), self._seed()
        model.set_logger(Logger(None, []))  # SB3's own would leave a folder behind.
        model.env.seed(seed)  # type: ignore[union-attr]
        with _borrowed_generators(seed, self._device):
            model.learn(model.n_steps, watch)

        actions, n_steps = self.game.actions, len(watch.actions)
        use = np.bincount(actions.choice[watch.actions], minlength=len(actions.names)) / n_steps
        log: Log = {"charts/reward": watch.reward / n_steps, "counts/steps": n_steps}
        if "train/loss" in (recorded := model.logger.name_to_value):  # Not if it was interrupted.
            log |= {f"losses/{tag}": float(recorded[f"train/{x}"]) for tag, x in _LOSSES.items()}
            log["losses/entropy"] = -float(recorded["train/entropy_loss"])
            log["charts/lambda_return"] = float(model.rollout_buffer.returns.mean())
        return log | {f"operators/{name}": x for name, x in zip(actions.names, use.tolist())}

    def _judge_shortlist(self) -> None:
        shortlist, self._env.expected = list(self._env.expected), {}
        if shortlist:
            agents = [self.game.board.slot[each.nodes()[0]] for each in shortlist]
            self.game.chains.reset(starts=shortlist, keep=True, agents=agents)
