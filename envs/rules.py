"""The environment's settings, and the two presets."""

from dataclasses import dataclass, fields, replace
from typing import Any

from eafe.data import Table
from eafe.data.columns import unknown_name
from eafe.errors import InputError
from eafe.features import PAPER
from eafe.scoring import Metric, get_metric


@dataclass(frozen=True)
class Rules:
    """Everything about the environment but its table. The defaults are the default preset's.

    Attributes
    ----------
    operators : names of operators, optional
        By default the built-in ones for real tables, and those that users have registered.
    max_steps, max_order, max_size : int
        An episode's length, how deeply a formula nests, and how many columns it may mention.
    max_columns : int
        A wider table is cut by forest importance, to five sixths of this.
    max_accepted : int
        The pool's slots for accepted features.
    backtrack : bool
        A step that lowers a chain's gain is undone and earns 0, in place of a negative reward.
    race : bool
        A step's candidates race fold by fold for one slot, which may be an accepted feature's.
        Only the winner can be accepted, and a chain earns its candidate's lead, or 0 if behind.
    model : "forest", "boosting", "linear" or a scikit-learn estimator, optional
        By default a forest, with a linear model weighing `linear_share`.
    metric : str, optional
        By default 1−RAE for regression, and `classes_metric` for classes.
    n_folds, n_trees, fold_seed : int
        The cross-validation. No `n_trees` gives the paper's 20 for classes and 10 for numbers.
    paired : bool
        Features are refitted in each fold, the forest tries as many columns for every set, and
        other folds must agree to an acceptance. Beyond 800 rows the forest has fewer trees.
    relative : bool
        Gains are shares of the error, not differences in score.
    penalty : float
        A gain is lowered by this, times the feature's free choices, over the number of rows.
    thrift : float
        A small gain is also multiplied by this once per choice, which favours short formulas.
    loss_weight : float
        How many times one judge's loss counts against another's gain.
    least_gain : float
        What a feature must gain to be accepted.
    fpe : "default", "paper", a path or a model
    quota : int, optional
        The most candidates that pass the gate in one step.
    """

    operators: tuple[str, ...] | None = None
    max_steps: int = 5
    max_order: int = 5
    max_size: int = 16
    max_columns: int = 60
    max_accepted: int = 24
    backtrack: bool = True
    race: bool = False
    model: Any = None
    linear_share: float = 0.05
    metric: str | None = None
    classes_metric: str = "brier"
    n_folds: int = 3
    n_trees: int | None = 16
    fold_seed: int = 0
    paired: bool = True
    relative: bool = True
    penalty: float = 0.35
    thrift: float = 0.84
    loss_weight: float = 2.0
    least_gain: float = 0.002
    fpe: Any = "default"
    quota: int | None = 12

    def __post_init__(self) -> None:
        least = {"max_steps": 1, "max_order": 1, "max_size": 1, "max_columns": 2, "n_folds": 2}
        for name, bound in (least | {"max_accepted": 1, "n_trees": 1, "quota": 1}).items():
            if (value := getattr(self, name)) is not None and value < bound:
                raise InputError(f"{name} must be at least {bound}, not {value}.")

    def metric_for(self, table: Table) -> Metric:
        """The metric that these rules score the table by."""
        return get_metric(self.metric, table.target.task, self.classes_metric)


PRESETS = {
    "default": Rules(),
    "paper": Rules(
        operators=PAPER,
        max_size=64,
        backtrack=False,
        linear_share=0.0,
        classes_metric="f1_micro",
        n_folds=5,
        n_trees=None,
        paired=False,
        relative=False,
        penalty=0.0,
        thrift=1.0,
        loss_weight=1.0,
        least_gain=0.0,
        fpe="paper",
        quota=None,
    ),
}


def get_rules(preset: str = "default", **changes: Any) -> Rules:
    """A preset's rules with some changed. None leaves a rule as the preset has it."""
    if preset not in PRESETS:
        raise unknown_name("preset", preset, PRESETS)
    known = [field.name for field in fields(Rules)]
    for name in changes.keys() - set(known):
        raise unknown_name("setting", name, known)
    return replace(PRESETS[preset], **{k: v for k, v in changes.items() if v is not None})
