"""Per cent of the error that new features remove, on rows that the search never saw.

A transformer is fitted on two thirds of a table and judged on the rest, three times over, by
scikit-learn's forest, LightGBM and a linear model. The error is the Brier score, or the relative
absolute error.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from joblib import cpu_count
from matplotlib.figure import Figure
from sklearn import compose, ensemble, impute, linear_model, model_selection, preprocessing
from sklearn.pipeline import make_pipeline

from benchmarks.openfe_fit import run_openfe
from benchmarks.tables import load, markdown, parser
from eafe import FeatureEngineer

TABLES = [
    *("airfoil", "contraceptive", "credit_a", "german_credit", "housing_boston", "ionosphere"),
    *("messidor_features", "openml_586", "openml_620", "pima_indian", "spambase", "svmguide3"),
    "titanic",
]
MODELS = ["forest", "lightgbm", "linear"]
KEYS = ["table", "config"]
DEFAULT = "{}"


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


def run_eafe(
    parameters: dict[str, Any], train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, task: str
) -> tuple[pd.DataFrame, float]:
    """The training and then the test rows with their new features, and the fit's seconds."""
    engineer, start = FeatureEngineer(task, **parameters), time.perf_counter()
    wide = engineer.fit_transform(train, y)
    seconds = time.perf_counter() - start
    return pd.concat([wide, engineer.transform(test)]), seconds


def gains(runners: dict[str, Callable], table: tuple) -> pd.DataFrame:
    """Gains, seconds and new columns for each function that is like `run_eafe`."""
    x, target, task = table
    classify, y = task == "classification", target.to_numpy()
    splitter = model_selection.StratifiedKFold if classify else model_selection.KFold
    raw, runs = [], {name: [] for name in runners}
    for train, test in splitter(3, shuffle=True, random_state=0).split(x, y):
        rows = np.concatenate([train, test])
        raw.append(errors(x.iloc[rows], y[rows], len(train), classify))
        order = np.random.default_rng(0).permutation(len(train))  # Some tables are sorted by class.
        parts = x.iloc[train[order]], target.iloc[train[order]], x.iloc[test]
        for name, run in runners.items():
            wide, seconds = run(*(part.reset_index(drop=True) for part in parts), task)
            wide = wide.iloc[np.r_[np.argsort(order), len(train) : len(rows)]]
            same = list(wide) == list(x)
            after = raw[-1] if same else errors(wide, y[rows], len(train), classify)
            runs[name].append([*after, seconds, len(wide.columns.difference(x.columns))])
    means = {name: np.mean(found, axis=0) for name, found in runs.items()}
    result = pd.DataFrame(means, [*MODELS, "seconds", "new columns"]).T
    result[MODELS] = 100 * (1 - result[MODELS] / np.mean(raw, axis=0))
    return result


def measure(
    runners: dict[str, Callable], folder: Path, tables: list[str], output: Path | None
) -> pd.DataFrame:
    """Rows by table and config. Those in `output` are reused, and new ones are added to it."""
    found = pd.read_csv(output, index_col=KEYS) if output and output.exists() else pd.DataFrame()
    for name in tables:
        if left := {key: run for key, run in runners.items() if (name, key) not in found.index}:
            new = pd.concat({name: gains(left, load(folder, name))}, names=KEYS)
            if output:
                new.to_csv(output, mode="a", header=not output.exists())
            found = pd.concat([found, new]) if len(found) else new
    return found.loc[tables]


def plot(by_config: dict[str, pd.DataFrame], path: Path) -> None:
    """Bars for each table and for their mean, with the first config's best tables on top."""
    rows = pd.concat(by_config, axis=1).swaplevel(axis=1)
    rows = rows.sort_values(("forest", next(iter(by_config))), ascending=False, kind="stable")
    rows.loc["mean"] = rows.mean(skipna=False)
    figure = Figure((8, 1 + 0.26 * len(rows)), layout="constrained")
    places, height = np.append(np.arange(len(rows) - 1), len(rows) - 0.5), 0.8 / len(by_config)
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, model, title in zip(panels, MODELS, ("Random forest", "LightGBM")):
        for i, (config, values) in enumerate(rows[model].items()):
            label = "eafe" if config == DEFAULT else config
            bars = axes.barh(places - 0.4 + i * height, values, height, align="edge", label=label)
            axes.bar_label(bars, fmt="{:z.1f}", padding=2, fontsize=7)
        axes.axvline(0, color="black", linewidth=0.6)
        axes.set(title=title, xlabel="held-out error removed (%)", xmargin=0.1)
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(left=False)
    panels[0].set_yticks(places, rows.index)
    panels[0].set_ylim(places[-1] + 0.6, -0.6)
    panels[0].get_yticklabels()[-1].set_fontweight("bold")
    panels[1].legend(loc="center right", frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument(
        "--configs", nargs="*", default=[DEFAULT], help="FeatureEngineer's parameters, as JSON"
    )
    command.add_argument("--openfe", help="the Python of OpenFE's environment: see openfe_fit.py")
    command.add_argument("--output", type=Path, help="a CSV file of results, reused and added to")
    command.add_argument("--picture", type=Path, help="where to save the gains as an image")
    options = command.parse_args()
    runners = {text: partial(run_eafe, json.loads(text)) for text in options.configs}
    if options.openfe:
        runners["OpenFE"] = partial(run_openfe, options.openfe, cpu_count())
    found = measure(runners, options.folder, options.tables, options.output)
    by_config = {config: found.xs(config, level="config") for config in runners}
    for config, rows in by_config.items():
        print(config, markdown(rows, 1), sep="\n", end="\n\n")
    grouped = pd.concat(by_config, names=["config"]).groupby("config", sort=False)
    summary = grouped.mean()
    summary["worst tree result"] = grouped[MODELS[:2]].min().min(axis=1)
    print(markdown(summary, 1))
    if options.picture:
        plot(by_config, options.picture)


if __name__ == "__main__":
    main()
