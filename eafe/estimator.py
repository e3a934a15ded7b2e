"""The scikit-learn transformer."""

import copy
import html
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from eafe.data import as_frame, make_table
from eafe.data.columns import listing, unknown_name
from eafe.errors import InputError
from eafe.features import Expression, call, column
from eafe.search.pipeline import find_features
from eafe.search.settings import Settings


class FeatureEngineer(TransformerMixin, BaseEstimator):
    """Adds new features to a table, if they help on rows that the search never saw.

    The output is the given columns, unchanged, and then the new ones: a DataFrame for a DataFrame,
    and an array otherwise. `fit_transform` equals `fit` and then `transform`.

    Parameters
    ----------
    task : "auto", "classification" or "regression"
    method : str
        A name in `eafe.agents.methods.METHODS`.
    preset : "default" or "paper"
        "paper" follows the method's paper and confirms nothing.
    time_budget : float, optional
        Seconds for `fit`. A larger budget buys more search. The result then depends on the clock.
    max_features : int
        The most new columns.
    n_jobs : int
        Cores to use; -1 for all. The result does not depend on it.
    random_state : int, RandomState, Generator or None
    model : "forest", "boosting", "linear" or a scikit-learn estimator, optional
        The downstream model. By default the features serve all three.
    metric : str, optional
        A name in `eafe.scoring.METRICS`. By default the Brier score or 1−RAE.
    time_column : str, optional
        The column that orders the rows in time. Models are then judged on later rows only.
    types : dict, optional
        A column's kind, by name: "number", "category", "date" or "unused".
    missing : list or dict, optional
        Codes that stand for a missing value, in every column or by name.
    operators : sequence of str, optional
        The operators to search with, in place of the preset's.
    options : dict, optional
        Changes to the method's settings, such as ``{"stage1_epochs": 12}``.
    device : str
        Where torch models run.
    repeats : int, optional
        How many times to run the four searches, with other folds and seeds. By default twice, or
        once: with a time budget under 10 seconds, or with none if the first four find nothing near
        a clear gain.
    executor : dask.distributed.Client, str or concurrent.futures.Executor, optional
        Runs the searches, in place of local cores. Text is a Dask scheduler's address. The result
        does not depend on it. Clones share it, and a pickle keeps only an address.

    Attributes
    ----------
    recipe_ : Recipe
        The formulas and their statistics.
    result_ : Result
        The verdict, the held-out scores, each feature's contribution, and warnings.
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        task: str = "auto",
        method: str = "eafe",
        preset: str = "default",
        time_budget: float | None = None,
        max_features: int = 50,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        *,
        model: Any = None,
        metric: str | None = None,
        time_column: str | None = None,
        types: Mapping[str, str] | None = None,
        missing: Any = None,
        operators: Sequence[str] | None = None,
        options: Mapping[str, Any] | None = None,
        device: str = "cpu",
        repeats: int | None = None,
        executor: Any = None,
    ) -> None:
        self.task = task
        self.method = method
        self.preset = preset
        self.time_budget = time_budget
        self.max_features = max_features
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.model = model
        self.metric = metric
        self.time_column = time_column
        self.types = types
        self.missing = missing
        self.operators = operators
        self.options = options
        self.device = device
        self.repeats = repeats
        self.executor = executor

    def fit(self, X: Any, y: Any, groups: Any = None) -> FeatureEngineer:
        """Search for features. Rows with the same `groups` label stay together in every split."""
        settings, frame, times = self._settings(), as_frame(X), None
        if self.time_column is not None:
            if str(self.time_column) not in frame:
                raise unknown_name("column", self.time_column, frame)
            times = frame[str(self.time_column)]
        table = make_table(
            frame, y, self.task, types=self.types, missing=self.missing, groups=groups, times=times
        )
        self.result_ = find_features(table, settings)
        self.recipe_, self._given = self.result_.recipe, frame.columns
        self.n_features_in_ = frame.shape[1]
        self._by_name = _has_names(X)
        self.__dict__.pop("feature_names_in_", None)
        if any(isinstance(name, str) for name in getattr(X, "columns", ())):
            self.feature_names_in_ = np.array(self._given, dtype=object)
        return self

    def transform(self, X: Any) -> Any:
        """The given columns in their training order, then the new ones."""
        check_is_fitted(self)
        frame = as_frame(X)
        if not frame.columns.equals(self._given):
            frame = self._aligned(frame, by_name=_has_names(X))
        wide = self.recipe_.transform(frame, n_jobs=self.n_jobs)
        if hasattr(X, "columns"):
            return wide
        # Left to itself, pandas makes objects of booleans beside floats.
        numeric = self.recipe_.features and all(each.kind in "biuf" for each in frame.dtypes)
        return wide.to_numpy(np.float64 if numeric else None)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The given columns' names, then the formulas."""
        check_is_fitted(self)
        given = self._given.tolist()
        names = given if input_features is None else list(input_features)
        if len(names) != len(given):
            raise InputError(f"input_features should have length equal to {len(given)}.")
        if hasattr(self, "feature_names_in_") and names != given:
            raise InputError("input_features is not equal to feature_names_in_.")
        kept = [name for name, own in zip(names, given) if own not in self.recipe_.dropped]
        new: Sequence[str] = self.recipe_.names
        if names != given:
            renaming = dict(zip(given, map(str, names)))
            new = [str(_renamed(each, renaming)) for each in self.recipe_.features]
        return np.array([*kept, *new], dtype=object)

    def __getstate__(self) -> dict[str, Any]:
        address = self.executor if isinstance(self.executor, str) else None
        return super().__getstate__() | {"executor": address}

    def __sklearn_clone__(self) -> FeatureEngineer:
        # A live executor cannot be copied, and `copy` leaves it out.
        return BaseEstimator.__sklearn_clone__(copy.copy(self)).set_params(executor=self.executor)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.non_deterministic = self.time_budget is not None
        return tags

    def _html_repr(self) -> str:
        """What a notebook shows: scikit-learn's diagram, and once fitted, the result."""
        diagram = BaseEstimator._html_repr(self)
        if not hasattr(self, "result_"):
            return diagram
        shares = [self.result_.contributions[each] for each in self.recipe_.features]
        table = pd.DataFrame({"feature": self.recipe_.names, "contribution": shares})
        notes = "".join(
            f"<p>{html.escape(x)}</p>" for x in (self.result_.verdict, *self.result_.warnings)
        )
        return (
            diagram
            + notes
            + (table.to_html(index=False, float_format="{:.1%}".format) if shares else "")
        )

    def _aligned(self, frame: pd.DataFrame, by_name: bool) -> pd.DataFrame:
        """The training columns: by name where both sides have names, or else by position."""
        absent = self._given.difference(frame.columns, sort=False).tolist()
        if by_name and not absent:
            return frame[self._given]
        if by_name and self._by_name:
            raise InputError(f"The table lacks columns seen in fit: {listing(absent)}.")
        if frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {frame.shape[1]} features, but FeatureEngineer is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.set_axis(self._given, axis=1)

    def _settings(self) -> Settings:
        seed = self.random_state
        if seed is None or isinstance(seed, np.random.Generator):
            seed = np.random.default_rng(seed).integers(2**31)
        elif isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        if self.operators is not None and (
            isinstance(self.operators, str) or not len(self.operators)
        ):
            raise InputError(f"operators must be a list of names, not {self.operators!r}.")
        return Settings(
            method=self.method,
            preset=self.preset,
            seed=int(seed) if isinstance(seed, Integral) else seed,
            time_budget=self.time_budget,
            max_features=self.max_features,
            model=self.model,
            metric=self.metric,
            operators=None if self.operators is None else tuple(self.operators),
            options=dict(self.options or {}),
            n_jobs=self.n_jobs,
            device=self.device,
            repeats=self.repeats,
            executor=self.executor,
        )


def _has_names(X: Any) -> bool:
    """Whether X is a frame or a list of dicts."""
    if isinstance(X, list | tuple):
        return all(isinstance(row, Mapping) for row in X)
    return hasattr(X, "columns")


def _renamed(formula: Expression, names: Mapping[str, str]) -> Expression:
    if not formula.order:
        return column(names[formula.name])
    return call(formula.name, *(_renamed(each, names) for each in formula.operands))
