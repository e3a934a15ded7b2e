import numpy as np
import pytest

from eafe.agents.buffer import ReplayBuffer
from eafe.agents.reinforce import heights, lambda_returns
from eafe.features import parse

REWARDS = np.array([0.02, -0.01, 0.03])


def test_lambda_returns_equal_the_worked_example():
    assert lambda_returns(REWARDS, 0.99, 0.4) == pytest.approx([0.02074448, 0.00188, 0.03])


def test_lambda_zero_gives_the_rewards_and_one_the_discounted_return():
    assert lambda_returns(REWARDS, 0.5, 0) == pytest.approx(REWARDS)
    assert lambda_returns(REWARDS, 0.5, 1) == pytest.approx([0.0225, 0.005, 0.03])


def test_returns_run_per_agent():
    returns = lambda_returns(np.column_stack([np.zeros(3), REWARDS]), 0.99, 0.4)
    assert pytest.approx(np.array([[0, 0, 0], [0.02074448, 0.00188, 0.03]])) == returns.T


def test_a_step_is_credited_by_the_height_it_reached_and_only_if_it_improved():
    rewards, gains = np.array([[0.01, 0.2, -0.1, 0.1, 0], [0.4, 0.2, 0.8, -0.1, np.nan]])
    assert heights(rewards, gains) == pytest.approx([1, 0.25, 0, 0, 0])
    assert not heights(np.zeros(5), gains).any()


def test_the_buffer_keeps_and_replays_the_best_of_each_agent():
    features = [parse(f"log({name})") for name in "abcdef"]
    buffer = ReplayBuffer(size=1, n_agents=2, shared=False)
    buffer.add(features, np.array([0.1, 0.2, 0.5, -0.3, 0.3, np.nan]))
    buffer.trim()
    assert buffer.best() == ["log(c)", "log(b)"]
    assert buffer.sample(4, 1.0, np.random.default_rng(0)) == ["log(c)", "log(b)"] * 2
    assert buffer.sample(4, 0.0, np.random.default_rng(0)) == [None] * 4
