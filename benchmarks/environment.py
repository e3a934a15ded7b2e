"""Agent steps a second through the public `step`, on one core, with random legal actions.

Stage 2 is timed beside the same environment with scikit-learn's forest of the same trees and
folds. Times are CPU seconds; they include the resets, and leave out choosing the actions.
"""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from threadpoolctl import threadpool_limits

from benchmarks.tables import load, markdown, parser
from eafe.envs import TwoStageReward, get_rules, gym_env, parallel_env


class Clock:
    """Adds up the CPU time of the calls made through it."""

    seconds = 0.0

    def __call__(self, function: Any, *arguments: Any) -> Any:
        start = time.process_time()
        found = function(*arguments)
        self.seconds += time.process_time() - start
        return found


def pick(info: dict[str, Any], rng: np.random.Generator) -> int:
    """A legal action. It stops only if it must, since a stopped agent costs nothing."""
    legal = np.flatnonzero(info["action_mask"])
    return int(rng.choice(legal[1:] if len(legal) > 1 else legal))


def play(table: tuple, stage: int, gate: str, **keywords: Any) -> Iterator[tuple[int, float]]:
    """A new PettingZoo environment's agent steps and seconds so far, after each episode."""
    env = TwoStageReward(parallel_env(*table, **keywords), gate=gate)
    env.set_stage(stage)
    rng, clock, steps = np.random.default_rng(0), Clock(), 0
    while True:
        infos = clock(env.reset)[-1]
        while env.agents:
            steps += len(env.agents)
            infos = clock(env.step, {each: pick(infos[each], rng) for each in env.agents})[-1]
        yield steps, clock.seconds


def rate(totals: Iterator[tuple[int, float]], least_steps: int) -> float:
    """Agent steps a second, over the first episodes that make up `least_steps`."""
    return next(steps / seconds for steps, seconds in totals if steps >= least_steps)


def gymnasium_rate(table: tuple, least_steps: int, preset: str) -> float:
    """Steps a second of a new Gymnasium environment in stage 1."""
    env = gym_env(*table[:2], task=table[2], preset=preset)
    rng, clock, steps = np.random.default_rng(0), Clock(), 0
    while steps < least_steps:
        info, ended = clock(env.reset)[-1], False
        while not ended:
            _, _, ended, _, info = clock(env.step, pick(info, rng))
            steps += 1
    return steps / clock.seconds


def stage_two(table: tuple, seconds: float, preset: str, gate: str) -> dict[str, float]:
    """Both forests' rates over as many steps. A named model stands alone, with no linear one."""
    classify = table[2] == "classification"
    n_trees = get_rules(preset).n_trees or (20 if classify else 10)
    peer = (RandomForestClassifier if classify else RandomForestRegressor)(n_trees, n_jobs=1)
    slow = play(table, 2, gate, preset=preset, model=peer)
    steps, theirs = next((n, n / used) for n, used in slow if used >= seconds)
    ours = rate(play(table, 2, gate, preset=preset, model="forest"), steps)
    return {"eafe": round(ours), "scikit-learn": round(theirs), "times faster": ours / theirs}


def main() -> None:
    command = parser(__doc__, ["pima_indian"])
    command.add_argument("--steps", type=int, default=12_000, help="for stage 1")
    command.add_argument("--seconds", type=float, default=8, help="for each scikit-learn run")
    options = command.parse_args()
    with threadpool_limits(1):
        for name in options.tables:
            table, first, second = load(options.folder, name), {}, {}
            for preset in ("default", "paper"):
                rate(play(table, 2, "fpe", preset=preset), 80)  # Compiles and imports.
                first[preset] = {
                    "PettingZoo": rate(play(table, 1, "fpe", preset=preset), options.steps),
                    "Gymnasium": gymnasium_rate(table, options.steps, preset),
                }
                for gate in ("fpe", "open"):
                    rates = stage_two(table, options.seconds, preset, gate)
                    second[f"{preset}, gate {gate}"] = rates
            for stage, rows in enumerate((first, second), 1):
                frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("preset")
                print(f"\n{name}, stage {stage}, agent steps a second\n")
                print(markdown(frame.astype(int) if stage == 1 else frame, 1))


if __name__ == "__main__":
    main()
