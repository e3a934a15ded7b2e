"""Pre-training one policy on many tables, as the start for new ones."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from eafe.agents.base import Job
from eafe.agents.policy import Policy
from eafe.agents.reinforce import Reinforce
from eafe.agents.settings import TrainerSettings
from eafe.agents.trainer import Trainer
from eafe.data.collection import load_collection
from eafe.envs import Rules
from eafe.envs.actions import Actions
from eafe.errors import InputError
from eafe.features import default_operators, moves_for
from eafe.scoring import sample

_AT_ONCE = 24  # Searches under way, so that successive updates come from different tables.
_ROWS = 1000


def pretrain_policy(
    folder: Path,
    output: Path,
    *,
    seed: int = 0,
    epochs: int = 3000,
    say: Callable[[str], None] = print,
) -> None:
    """Run default searches on the folder's tables with one shared policy, and save it."""
    if output.exists():
        raise InputError(f"{output} exists already. Choose another output file.")
    tables = [sample(table, _ROWS) for table in load_collection(folder)[0] if table.columns]
    rng = np.random.default_rng(seed)
    # A start must suit any table, so it stays broader than a policy that is fitted to one.
    settings = TrainerSettings(
        policy="none", rounds=4, aim_high=False, entropy_weight=0.2, twins=False
    )
    rules = Rules(max_steps=settings.max_steps)
    actions = Actions(moves_for(default_operators()), rules.max_columns + rules.max_accepted)
    learner = Reinforce(Policy(actions, 1, rng), settings, rng)

    trainers: dict[int, Trainer] = {}
    for epoch in range(epochs):
        turn = int(rng.integers(_AT_ONCE))
        if turn not in trainers or trainers[turn].progress >= 1:
            job = Job(tables[rng.integers(len(tables))], rules, rng, False, lambda: False)
            trainers[turn] = Trainer(job, settings)
            trainers[turn].learner = learner
        learner.policy.actions = trainers[turn].env.actions
        learner.settings = replace(settings, learning_rate=0.01 * (1.05 - epoch / epochs))
        log = trainers[turn].advance(0)
        with torch.no_grad():
            learner.policy.weights()["liking"].zero_()  # A slot means nothing across tables.
        if epoch % 500 == 0:
            say(f"Epoch {epoch:,} of {epochs:,}: entropy {log['losses/entropy']:.2f}")
    learner.policy.save(output)
    say(f"Saved {output}")
