"""One search, from its first epoch to its proposal."""

import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields

import numpy as np

from eafe.agents.base import Job, Log, Proposal, State
from eafe.agents.methods import get_method
from eafe.data import Table
from eafe.envs import Rules, get_rules
from eafe.search.settings import Settings

type Curve = list[list[float]]
"""For each epoch: the stage, the best search score, and the candidates and evaluations so far."""


class Monitor:
    """Watches the searches of a run. Its methods are called from their threads."""

    def should_stop(self) -> bool:
        """Whether to end early, with the best so far."""
        return False

    def saved_state(self, search: int) -> State | None:
        """A state that `on_epoch` was given in an earlier run, to go on from."""
        return None

    def on_epoch(self, search: int, epoch: int, log: Log, state: Callable[[], State]) -> None:
        """Called after each whole epoch. `log["charts/progress"]` reaches 1 with the last."""

    def on_epochs(self, search: int, logs: Mapping[int, Log], state: Callable[[], State]) -> None:
        """Called with several epochs from a worker. The state is that after the last of them."""
        for epoch, log in logs.items():
            self.on_epoch(search, epoch, log, state)


def rules_for(settings: Settings) -> Rules:
    """The preset's rules, changed by the user's settings and by the method's."""
    own = asdict(settings.method_settings())
    changes = {each.name: own[each.name] for each in fields(Rules) if each.name in own}
    shared = {"model": settings.model, "metric": settings.metric, "operators": settings.operators}
    changes |= {name: value for name, value in shared.items() if value is not None}
    most = min(settings.max_features, changes.get("max_accepted") or Rules.max_accepted)
    return get_rules(settings.preset, **changes | {"max_accepted": most})


def run_search(
    table: Table,
    settings: Settings,
    number: int = 0,
    seconds: float | None = None,
    n_threads: int = 1,
    monitor: Monitor | None = None,
) -> tuple[Proposal, Curve]:
    """Run search `number` of a run on these rows, for at most `seconds`."""
    monitor, start = monitor or Monitor(), time.perf_counter()

    def time_used() -> float:
        return 0.0 if seconds is None else (time.perf_counter() - start) / max(seconds, 1e-9)

    def interrupted() -> bool:
        return monitor.should_stop() or time_used() >= 1

    rng, rules = np.random.default_rng([settings.seed, number]), rules_for(settings)
    job = Job(table, rules, rng, seconds is not None, interrupted, n_threads, settings.device)
    search = get_method(settings.method).load()(job, settings.method_settings())
    curve: Curve = []
    if saved := monitor.saved_state(number):
        search.restore(saved["search"])
        rng.bit_generator.state, curve = saved["rng"], saved["curve"]
        start -= saved["seconds"]

    def state() -> State:
        clock = {"rng": rng.bit_generator.state, "seconds": time.perf_counter() - start}
        return {"search": search.state(), "curve": list(curve), **clock}

    while search.progress < 1 and not interrupted():
        began = time.perf_counter()
        log = search.advance(time_used())
        if monitor.should_stop():
            break  # The epoch was cut short, so a resumed run must do it again.
        stage, best, *counts = (float(log.get(tag, 0)) for tag in _CURVE_TAGS)
        totals = np.add(counts, curve[-1][2:] if curve else 0).tolist()
        curve.append([stage, best, *totals])
        steps = float(log.get("counts/steps", counts[0]))
        log["charts/steps_per_second"] = steps / (time.perf_counter() - began)
        log["charts/progress"] = min(max(search.progress, time_used()), 1)
        log["formulas"] = "\n".join(search.proposal().features)
        monitor.on_epoch(number, len(curve), log, state)
    return search.proposal(), curve


_CURVE_TAGS = ("charts/stage", "charts/best_score", "counts/candidates", "counts/evaluations")
