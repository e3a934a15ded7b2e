"""Settings of the simple methods and of GRFG. Importing this is cheap, so that `--help` can."""

from dataclasses import dataclass
from typing import Any

from eafe.agents.settings import MethodSettings, option

# The papers have no way to use a date, so these are added to each of their lists.
_DATES = ("year", "month", "day", "weekday", "hour")
GRAPH_OPERATORS = (
    *("log", "square", "sqrt", "zscore", "minmax", "sigmoid", "sin", "cos", "tanh"),
    *("add", "subtract", "multiply", "divide", "quantile_bin", "even_bin", "frequency"),
    *("group_min", "group_max", "group_mean", "group_std", *_DATES),
)
GRFG_OPERATORS = (
    *("sqrt", "square", "sin", "cos", "tanh", "sigmoid", "log", "reciprocal"),
    *("zscore", "minmax", "quantile", "add", "subtract", "multiply", "divide"),
    *("frequency", *_DATES),
)


@dataclass(frozen=True)
class SetSettings(MethodSettings):
    """The defaults are the default preset's."""

    operators: tuple[str, ...] | None = option(None, "the operators to search with")
    classes_metric: str | None = option(None, "the metric for classes, unless one is named")
    max_accepted: int = option(12, "the most new features in one set", 1)
    max_order: int = option(5, "how deeply a formula may nest", 1, 50)
    n_folds: int | None = option(None, "folds of the search's cross-validation", 2)
    n_trees: int | None = option(None, "trees of the search's forest", 1)
    stretch: bool = option(True, "a time budget may lengthen the search as well as shorten it")


def as_in_the_paper(operators: tuple[str, ...], max_accepted: int = 48) -> dict[str, Any]:
    """What every paper preset changes."""
    return {
        "operators": operators,
        "classes_metric": "f1_weighted",
        "max_accepted": max_accepted,
        "stretch": False,
    }


@dataclass(frozen=True)
class ExpandReduceSettings(SetSettings):
    per_transform: int = option(200, "the most candidates from one transform", 1)


@dataclass(frozen=True)
class GreedySettings(SetSettings):
    candidates: int = option(200, "candidates to try", 1)


@dataclass(frozen=True)
class GrfgSettings(SetSettings):
    episodes: int = option(16, "episodes, each from the given columns", 1)
    max_steps: int = option(4, "steps per episode", 1)
    learning_rate: float = option(0.01, "Adam's step size", 0)
    gamma: float = option(0.99, "discount", 0, 1)


EXPAND_REDUCE_PAPER = ExpandReduceSettings(**as_in_the_paper(GRAPH_OPERATORS), per_transform=2500)
GREEDY_PAPER = GreedySettings(**as_in_the_paper(GRAPH_OPERATORS), candidates=1000)
GRFG_PAPER = GrfgSettings(**as_in_the_paper(GRFG_OPERATORS), episodes=10, max_steps=10)
