"""Small tables, and ways to play an environment."""

import numpy as np
import pandas as pd

from eafe.features import Operator, Type

ID = "eafe.envs:eafe/FeatureEngineering-v0"
HYPOT = Operator("own_hypot", np.hypot, (Type.NUMBER, Type.NUMBER), commutative=True)


def numeric(n_rows=200, n_columns=4):
    """The target is the product of the first two columns."""
    values = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    X = pd.DataFrame(values, columns=[f"x{i}" for i in range(n_columns)])
    return X, X["x0"] * X["x1"]


def mixed(n_rows=160):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows),
            "gappy": np.where(rng.random(n_rows) < 0.2, np.nan, rng.normal(size=n_rows)),
            "town": rng.choice(["Ayr", "Bath", "Cork"], n_rows),
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n_rows), "D"),
        }
    )
    return X, np.where((X["size"] > 0) ^ (X["town"] == "Ayr"), "yes", "no")


def width(features, y):
    """A score that any feature raises by 1."""
    return features.shape[1]


def action(game, choice, partner=None):
    """The number of the action with that choice and partner."""
    slot = 0 if partner is None else game.board.slot[partner]
    return int(game.actions.number(game.actions.names.index(choice), slot))


def legal_choices(game, mask):
    return {game.actions.names[choice] for choice in game.actions.choice[mask > 0]}


def pick(mask, rng):
    legal = np.flatnonzero(mask)
    return rng.choice(legal[1:] if len(legal) > 1 else legal)


def episode(env, seed=0):
    """Random legal actions in the PettingZoo form. Gives each step's rewards."""
    rng, rewards = np.random.default_rng(seed), []
    infos = env.reset(seed=seed)[1]
    while env.agents:
        _, paid, _, _, infos = env.step({a: pick(infos[a]["action_mask"], rng) for a in env.agents})
        rewards.append(list(paid.values()))
    return rewards


def gym_episode(env, seed=0):
    """Random legal actions in the Gymnasium form. Gives each step's reward, and the last info."""
    rng, rewards, ended = np.random.default_rng(seed), [], False
    info = env.reset(seed=seed)[1]
    while not ended:
        _, reward, ended, _, info = env.step(pick(info["action_mask"], rng))
        rewards.append(reward)
    return rewards, info
