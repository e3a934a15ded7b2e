"""Per cent of the error that new features remove, on rows that the search never saw.

A transformer is fitted on two thirds of a table and judged on the rest, three times over, by
scikit-learn's forest, LightGBM and a linear model. The error is the Brier score, or the relative
absolute error.
"""

import json
import time
from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn import compose, ensemble, impute, linear_model, model_selection, preprocessing
from sklearn.pipeline import make_pipeline

from benchmarks.tables import load, markdown, parser
from eafe import FeatureEngineer

TABLES = [
    *("airfoil", "contraceptive", "credit_a", "german_credit", "housing_boston", "ionosphere"),
    *("messidor_features", "openml_586", "openml_620", "pima_indian", "spambase", "svmguide3"),
    "titanic",
]
MODELS = ["forest", "lightgbm", "linear"]


def judges(classify: bool) -> list[Any]:
    """The three downstream models, each with its encoding of text columns."""
    numbers = compose.make_column_selector(dtype_include="number")
    texts = compose.make_column_selector(dtype_exclude="number")
    codes = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    flags = preprocessing.OneHotEncoder(
        handle_unknown="ignore", max_categories=50, sparse_output=False
    )
    scaled = make_pipeline(impute.SimpleImputer(strategy="median"), preprocessing.StandardScaler())
    boosting = {"n_estimators": 200, "learning_rate": 0.03, "n_jobs": 1, "verbose": -1}
    if classify:
        forest, boosted = ensemble.RandomForestClassifier, lightgbm.LGBMClassifier(**boosting)
        linear = linear_model.LogisticRegression(max_iter=500)
    else:
        forest, boosted = ensemble.RandomForestRegressor, lightgbm.LGBMRegressor(**boosting)
        linear = linear_model.RidgeCV(np.logspace(-2, 3, 11))
    steps = [("passthrough", codes, forest(100, random_state=0)), ("passthrough", codes, boosted)]
    return [
        make_pipeline(
            compose.make_column_transformer((on_numbers, numbers), (on_texts, texts)), model
        )
        for on_numbers, on_texts, model in [*steps, (scaled, flags, linear)]
    ]


def errors(frame: pd.DataFrame, y: np.ndarray, n_train: int, classify: bool) -> list[float]:
    """Each model's error on the rows after the first `n_train`."""
    frame = frame.set_axis([f"c{i}" for i in range(frame.shape[1])], axis=1).apply(
        lambda x: x.astype(float) if x.dtype.kind in "biuf" else x.astype(object).map(str)
    )
    truth, found = y[n_train:], []
    for model in judges(classify):
        model.fit(frame[:n_train], y[:n_train])
        if classify:
            misses = model.predict_proba(frame[n_train:]) - (truth[:, None] == model.classes_)
            found.append(np.square(misses).sum() / len(truth))
        else:
            misses = model.predict(frame[n_train:]) - truth
            found.append(np.abs(misses).sum() / np.abs(truth - truth.mean()).sum())
    return found


def gains(makers: dict[str, Callable[[str], Any]], table: tuple) -> pd.DataFrame:
    """For each transformer, given as a function of the task: gains, seconds and new columns."""
    x, target, task = table
    classify, y = task == "classification", target.to_numpy()
    splitter = model_selection.StratifiedKFold if classify else model_selection.KFold
    raw, runs = [], {name: [] for name in makers}
    for train, test in splitter(3, shuffle=True, random_state=0).split(x, y):
        rows = np.concatenate([train, test])
        raw.append(errors(x.iloc[rows], y[rows], len(train), classify))
        order = np.random.default_rng(0).permutation(len(train))  # Some tables are sorted by class.
        known = [part.iloc[train[order]].reset_index(drop=True) for part in (x, target)]
        for name, make in makers.items():
            transformer, start = make(task), time.perf_counter()
            wide = transformer.fit_transform(*known).iloc[np.argsort(order)]
            seconds = time.perf_counter() - start
            wide = pd.concat([wide, transformer.transform(x.iloc[test].reset_index(drop=True))])
            same = list(wide) == list(x)
            after = raw[-1] if same else errors(wide, y[rows], len(train), classify)
            runs[name].append([*after, seconds, len(wide.columns.difference(x.columns))])
    means = {name: np.mean(found, axis=0) for name, found in runs.items()}
    result = pd.DataFrame(means, [*MODELS, "seconds", "new columns"]).T
    result[MODELS] = 100 * (1 - result[MODELS] / np.mean(raw, axis=0))
    return result


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument(
        "--configs", nargs="+", default=["{}"], help="FeatureEngineer's parameters, as JSON objects"
    )
    options = command.parse_args()
    makers = {
        text: lambda task, text=text: FeatureEngineer(task, **json.loads(text))
        for text in options.configs
    }
    found = {name: gains(makers, load(options.folder, name)) for name in options.tables}
    by_config = pd.concat(found, names=["table", "config"]).groupby("config", sort=False)
    for config, rows in by_config:
        print(config, markdown(rows.droplevel("config"), 1), sep="\n", end="\n\n")
    summary = by_config.mean()
    summary["worst tree result"] = by_config[MODELS[:2]].min().min(axis=1)
    print(markdown(summary, 1))


if __name__ == "__main__":
    main()
