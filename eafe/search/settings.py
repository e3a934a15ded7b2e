"""What a run is given, beside its table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from eafe.agents.methods import get_method
from eafe.agents.settings import MethodSettings
from eafe.errors import InputError

_SHORT_SECONDS = 10  # In less, eight searches would each be too brief to find much.


@dataclass(frozen=True)
class Settings:
    """The parameters of `FeatureEngineer`, checked. `options` change the method's settings.

    `n_jobs` and `executor` only say where the work is done. The others decide the result.
    """

    method: str = "eafe"
    preset: str = "default"
    seed: int = 0
    time_budget: float | None = None
    max_features: int = 50
    model: Any = None
    metric: str | None = None
    operators: tuple[str, ...] | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    n_jobs: int | None = -1
    device: str = "cpu"
    repeats: int | None = None
    executor: Any = field(default=None, compare=False)

    def __post_init__(self) -> None:
        self.method_settings()
        budget, most = self.time_budget, self.max_features
        if budget is not None and not (isinstance(budget, Real) and 0 < budget < float("inf")):
            raise InputError(
                f"The time budget must be a positive number of seconds, not {budget!r}."
            )
        if not isinstance(most, Integral) or most < 1:
            raise InputError(f"max_features must be a whole number from 1 up, not {most!r}.")
        if not isinstance(self.seed, Integral) or not 0 <= self.seed < 2**63:
            raise InputError(f"The seed must be a whole number from 0 up, not {self.seed!r}.")
        if not isinstance(self.n_repeats, Integral) or self.n_repeats < 1:
            raise InputError(f"repeats must be a whole number from 1 up, not {self.repeats!r}.")
        if self.preset == "paper" and (self.n_repeats > 1 or self.executor is not None):
            raise InputError("The paper preset is one search: it takes no repeats and no cluster.")
        if self.n_jobs == 0:
            raise InputError("n_jobs cannot be 0: give a number of threads, or -1 for every core.")
        if self.device != "cpu":
            from eafe.agents.devices import check_device

            check_device(self.device)

    @property
    def n_repeats(self) -> int:
        if self.repeats is not None:
            return self.repeats
        is_short = self.time_budget is not None and self.time_budget < _SHORT_SECONDS
        return 1 if self.preset == "paper" or is_short else 2

    def method_settings(self) -> MethodSettings:
        timed = self.time_budget is not None
        return get_method(self.method).settings(self.preset, dict(self.options), timed)
