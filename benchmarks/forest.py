"""Forest cross-validation beside scikit-learn's: same trees, same folds, one thread each."""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from threadpoolctl import threadpool_limits

from benchmarks.tables import load, markdown, parser
from eafe.scoring import forest_cv_score

TABLES = [
    "housing_boston",
    "pima_indian",
    "german_credit",
    "wine_quality_red",
    "openml_586",
    "svmguide3",
    "airfoil",
    "madelon",
    "jasmine",
    "spambase",
    "wine_quality_white",
    "credit_default",
]


def one_minus_rae(truth: np.ndarray, fitted: np.ndarray) -> float:
    return 1 - np.abs(truth - fitted).sum() / np.abs(truth - truth.mean()).sum()


def compare(x: np.ndarray, y: np.ndarray, task: str, seed: int, peers: dict[str, Any]) -> dict:
    """Score and seconds of our forest and of each peer's."""
    classify = task == "classification"
    n_trees = 20 if classify else 10
    splitter = (StratifiedKFold if classify else KFold)(5, shuffle=True, random_state=seed)
    folds = list(splitter.split(x, y))
    start = time.perf_counter()
    found = {"eafe score": forest_cv_score(x, y, task, n_trees, folds, seed, n_jobs=1)}
    found["eafe ms"] = 1000 * (time.perf_counter() - start)
    for name, module in peers.items():
        forest = module.RandomForestClassifier if classify else module.RandomForestRegressor
        model = forest(n_trees, random_state=seed, n_jobs=1)
        scoring = "accuracy" if classify else make_scorer(one_minus_rae)
        start = time.perf_counter()
        found[f"{name} score"] = cross_val_score(model, x, y, cv=folds, scoring=scoring).mean()
        found[f"{name} ms"] = 1000 * (time.perf_counter() - start)
    return found


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument("--seeds", type=int, default=5)
    command.add_argument("--intelex", action="store_true", help="time scikit-learn-intelex too")
    options = command.parse_args()
    peers = {"sklearn": ensemble}
    if options.intelex:
        from sklearnex import ensemble as intelex

        peers["intelex"] = intelex
    warnings.filterwarnings("ignore", "The least populated class")
    rows = {}
    with threadpool_limits(1):
        for name in options.tables:
            frame, target, task = load(options.folder, name)
            x = frame.select_dtypes("number").to_numpy(float)
            y = pd.factorize(target)[0] if task == "classification" else target.to_numpy(float)
            if not rows:
                compare(x, y, task, 0, peers)  # Compiles and imports.
            runs = pd.DataFrame(compare(x, y, task, seed, peers) for seed in range(options.seeds))
            summary = runs.filter(like="score").mean(), runs.filter(like="ms").median()
            rows[f"{name} ({len(x):,} × {x.shape[1]})"] = pd.concat(summary)
    table = pd.DataFrame(rows).T.rename_axis("table")
    for name in peers:
        table[f"× {name}"] = table[f"{name} ms"] / table["eafe ms"]
    print(markdown(table.round({key: 1 for key in table if "score" not in key})))
    for name in peers:
        ratios = table[f"× {name}"]
        print(
            f"{name}: geometric mean {np.exp(np.log(ratios).mean()):.1f}, least {ratios.min():.1f}"
        )
    difference = (table["eafe score"] - table["sklearn score"]).abs().max()
    print(f"largest score difference: {difference:.4f}")


if __name__ == "__main__":
    main()
