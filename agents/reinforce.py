"""REINFORCE with λ-returns (Eq. 1 and 10–12 of the E-AFE paper)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch

from eafe.agents.base import Log, State
from eafe.agents.network import Adam
from eafe.agents.policy import Decision, Policy
from eafe.agents.settings import TrainerSettings
from eafe.envs.actions import STOP
from eafe.envs.chains import Batch


def lambda_returns(rewards: np.ndarray, gamma: float, lam: float) -> np.ndarray:
    """Returns for rewards shaped (steps, ...).

    With no critic, the λ-weighted mix of n-step returns reduces to U[t] = r[t] + γλ U[t+1]:
    λ = 0 gives the rewards themselves, and λ = 1 the discounted return.
    """
    returns = np.array(rewards, float)
    for t in reversed(range(len(returns) - 1)):
        returns[t] += gamma * lam * returns[t + 1]
    return returns


def heights(rewards: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """For each step that was rewarded, the square of the gain it reached, as a share of the best.

    A search is worth its best features. Rewards mostly go to weak chains that catch up with those.
    """
    reached = np.fmax(gains, 0) * (rewards > 0)
    return np.square(reached / (reached.max() or 1))


@contextmanager
def one_thread() -> Iterator[None]:
    """Small tensors gain nothing from torch's threads, and sums would depend on their number."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Reinforce:
    """Plays a batch of episodes with a policy, and takes one gradient step on them."""

    def __init__(self, policy: Policy, settings: TrainerSettings, rng: np.random.Generator) -> None:
        self.policy, self.settings, self.rng = policy, settings, rng
        self._adam = Adam(policy.parameters)

    def learn(self, batch: Batch, step: Callable[[np.ndarray], Batch]) -> Log:
        """Play from `batch` to the episodes' end through `step`, then update the policy."""
        settings, policy = self.settings, self.policy
        with one_thread(), torch.set_grad_enabled(settings.learning_rate > 0):
            decisions: list[Decision] = []
            weights, rewards, gains, free = policy.weights(), [], [], []
            while not batch.done:
                memory = decisions[-1].memory if decisions else None
                decisions.append(policy.decide(weights, batch, memory, self.rng))
                free.append(batch.legal.choices[:, STOP + 1 :].any(axis=1))
                batch = step(decisions[-1].actions)
                rewards.append(batch.rewards)
                gains.append(batch.gains)

            credit = np.array(rewards)
            if settings.aim_high:
                credit = heights(credit, np.array(gains))
            returns = lambda_returns(credit, settings.gamma, settings.lam)
            acted = np.array(free)
            advantages = torch.from_numpy(_normalise(returns, acted)).to(policy.device)
            n_actions = max(int(acted.sum()), 1)
            log_chance = torch.stack([each.log_chance for each in decisions])
            policy_loss = -(advantages * log_chance).sum() / n_actions
            entropy = torch.stack([each.entropy for each in decisions]).sum() / n_actions
            # Each copy gets its share of the batch's gradient, so also its share of the penalty.
            weight_loss = (
                settings.weight_penalty * policy.parameters.square().sum() / policy.n_copies
            )
            loss = policy_loss - settings.entropy_weight * entropy + weight_loss
            if settings.learning_rate:
                (gradient,) = torch.autograd.grad(loss, policy.parameters)
                self._adam.step(gradient, settings.learning_rate)

        choices = policy.actions.choice[np.array([each.actions for each in decisions])[acted]]
        use = np.bincount(choices, minlength=len(policy.actions.names)) / n_actions
        return {
            "charts/reward": float(np.sum(rewards, axis=0).mean()),
            "charts/lambda_return": float(returns[0].mean()),
            "losses/total": loss.item(),
            "losses/policy": policy_loss.item(),
            "losses/entropy": entropy.item(),
            "losses/weights": weight_loss.item(),
        } | {f"operators/{name}": share for name, share in zip(policy.actions.names, use.tolist())}

    def state(self) -> State:
        return self._adam.state()

    def restore(self, state: State) -> None:
        self._adam.restore(state)


def _normalise(returns: np.ndarray, acted: np.ndarray) -> np.ndarray:
    """Each step's returns less their mean, in units of the batch's spread."""
    means = (returns * acted).sum(axis=1, keepdims=True) / np.maximum(
        acted.sum(1, keepdims=True), 1
    )
    centred = (returns - means) * acted
    spread = np.sqrt((centred**2).sum() / max(acted.sum(), 1))
    return (centred / (spread + 1e-9)).astype(np.float32)
