"""How good a set of columns is: folds, metrics, and compiled downstream models."""

from eafe.scoring.cross_validation import forest_cv_predict, forest_cv_score
from eafe.scoring.evaluator import Evaluator, unit_target
from eafe.scoring.folds import Folds, deal, make_folds, sample
from eafe.scoring.metrics import METRICS, Metric, get_metric, share_removed
from eafe.scoring.models import (
    SPARE_COLUMNS,
    Boosting,
    Forest,
    Linear,
    Model,
    get_model,
    paper_trees,
)
from eafe.scoring.racing import race

__all__ = [
    "METRICS",
    "SPARE_COLUMNS",
    "Boosting",
    "Evaluator",
    "Folds",
    "Forest",
    "Linear",
    "Metric",
    "Model",
    "deal",
    "forest_cv_predict",
    "forest_cv_score",
    "get_metric",
    "get_model",
    "make_folds",
    "paper_trees",
    "race",
    "sample",
    "share_removed",
    "unit_target",
]
