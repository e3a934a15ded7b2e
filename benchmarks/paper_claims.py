"""The E-AFE paper's claims (Tables IV to VI, Figures 7 to 9), on short fixed schedules.

Every method is counted alike: the best set's search score, the cross-validations actually run,
and the process's CPU time with stage 1 included. Each search is kept in the output folder, so a
second run goes on where the first stopped.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean, wilcoxon
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from benchmarks.paper_runs import (
    FRESH_FOLDS,
    Record,
    kept,
    rescore,
    search,
    sklearn_forest,
    warm_up,
)
from benchmarks.tables import load, markdown, parser
from eafe.agents.settings import TIMED
from eafe.data import Table, make_table
from eafe.data.collection import load_collection
from eafe.envs.board import narrow
from eafe.fpe import load_fpe
from eafe.fpe.labelling import column_gains
from eafe.fpe.model import save_fpe
from eafe.fpe.pretrain import train_signature_fpe
from eafe.scoring import get_model, sample
from eafe.search.settings import Settings

TABLES = [
    *("pima_indian", "credit_a", "hepatitis", "fertility", "labor", "lymphography"),
    *("housing_boston", "airfoil"),
]
METHODS = ("eafe", "nfs", "eafe-d", "eafe-r")
SHAPES = ((250, 10), (1000, 10), (4000, 10), (250, 20), (250, 40))
EPISODES = 4
COSTS = ("evaluations", "cpu")


@dataclass(frozen=True)
class Variant:
    """The settings of Figure 8. The defaults are the paper's."""

    hash: str = "ccws"
    size: int = 48
    threshold: float = 0.01
    order: int = 5

    @property
    def fpe(self) -> str:
        return f"{self.hash}-{self.size}-{self.threshold}"


CHANGES = {
    "hash": ("icws", "licws", "pcws"),
    "size": (16, 64),
    "threshold": (0.005, 0.02),
    "order": (1, 3),
}
VARIANTS = {"paper's settings": Variant()} | {
    f"{name} {value}": replace(Variant(), **{name: value})
    for name, values in CHANGES.items()
    for value in values
}

type Runs = dict[tuple[str, int], Record]
"""One method's searches, by table and seed."""


@dataclass(frozen=True)
class Study:
    """Some tables, seeds and a schedule, on which methods are run."""

    tables: dict[str, Table]
    seeds: int
    epochs: int
    output: Path

    def path(self, label: str, name: str, seed: int) -> Path:
        return self.output / f"{self.epochs}-epochs" / label / f"{name}-{seed}.json"

    def run(self, label: str, method: str = "eafe", **changes: object) -> Runs:
        options = TIMED["paper"] | {"batch_size": EPISODES, "stage2_epochs": self.epochs} | changes
        if Settings(method, "paper").method_settings().stage1_epochs:
            options["stage1_epochs"] = self.epochs
        runs = {}
        for name, seed in product(self.tables, range(self.seeds)):
            settings = Settings(method, "paper", seed, options=options, n_jobs=1)
            compute = partial(search, self.tables[name], settings)
            runs[name, seed] = kept(self.path(label, name, seed), compute)
        return runs


def totals(runs: Runs) -> pd.DataFrame:
    """Each table's score, gain and costs, as means over the seeds."""
    rows = [
        {"score": x["score"], "gain": x["score"] - x["given"]}
        | {cost: x["epochs"][-1][cost] for cost in COSTS}
        for x in runs.values()
    ]
    return pd.DataFrame(rows, [name for name, _ in runs]).groupby(level=0, sort=False).mean()


def cost_to_same_score(ours: Runs, theirs: Runs, cost: str) -> pd.Series:
    """For each table, their cost over ours to reach the lower of the two final scores."""
    ratios = {}
    for key in ours:
        curves = [[x for x in runs[key]["epochs"] if x["stage"] == 2] for runs in (ours, theirs)]
        goal = min(curve[-1]["score"] for curve in curves)
        own, other = (next(x[cost] for x in curve if x["score"] >= goal) for curve in curves)
        ratios[key] = other / own
    return pd.Series(ratios).groupby(level=0, sort=False).agg(gmean)


def p_value(ours: pd.Series, theirs: pd.Series) -> float:
    """Wilcoxon's two-sided test. Seeds share a table's rows and folds, so tables are the pairs."""
    differences = (ours - theirs).round(12)
    return float(wilcoxon(differences).pvalue) if differences.any() else 1.0


def compare_methods(runs: dict[str, Runs]) -> Iterator[tuple[str, pd.DataFrame]]:
    found = {method: totals(each) for method, each in runs.items()}
    ours, against = found["eafe"], {}
    yield "Methods", pd.DataFrame({m: x.mean() for m, x in found.items()}).T.rename_axis("method")
    for method in METHODS[1:]:
        theirs = found[method]
        same = {cost: cost_to_same_score(runs["eafe"], runs[method], cost) for cost in COSTS}
        against[method] = {
            "tables where eafe scores higher": (ours["score"] > theirs["score"] + 1e-12).sum(),
            "tables where eafe scores lower": (ours["score"] < theirs["score"] - 1e-12).sum(),
            **{f"{cost}, whole schedule": gmean(theirs[cost] / ours[cost]) for cost in COSTS},
            **{f"{cost}, to the same score": gmean(same[cost]) for cost in COSTS},
            "cpu, to the same score, eafe's best table": same["cpu"].max(),
            **{f"p, {x}": p_value(ours[x], theirs[x]) for x in ("score", *COSTS)},
        }
    yield "Against eafe (costs as multiples of eafe's)", pd.DataFrame(against).rename_axis("")


def score_by_other_models(table: Table, formulas: list[str]) -> Record:
    """Table V's models on z-scores, and scikit-learn's forest, on one fresh draw of folds."""
    if table.target.n_classes:
        models = [SVC(), GaussianNB(), MLPClassifier()]
    else:
        # Kernel ridge predicts a Gaussian process's mean, without the cost of its variance.
        plain = SVR(), KernelRidge(alpha=0.1, kernel="rbf"), MLPRegressor()
        models = [TransformedTargetRegressor(x, transformer=StandardScaler()) for x in plain]
    named = {"forest": sklearn_forest(table)} | {
        name: get_model(make_pipeline(StandardScaler(), model))
        for name, model in zip(("SVM", "NB or GP", "MLP"), models)
    }
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return {name: rescore(table, formulas, x, FRESH_FOLDS[:1]) for name, x in named.items()}


def other_models(study: Study, runs: dict[str, Runs]) -> pd.DataFrame:
    given = {(name, 0): {"formulas": []} for name in study.tables}
    found = {}
    for label, each in {"given": given, "eafe": runs["eafe"], "nfs": runs["nfs"]}.items():
        rows = [
            kept(
                study.path(f"{label}/rescored", name, seed),
                partial(score_by_other_models, study.tables[name], run["formulas"]),
            )
            for (name, seed), run in each.items()
        ]
        found[label] = pd.DataFrame(rows, [name for name, _ in each]).groupby(level=0).mean()
    result = pd.DataFrame({label: each.mean() for label, each in found.items()})
    for label in ("given", "nfs"):
        tests = [p_value(found["eafe"][model], found[label][model]) for model in result.index]
        result[f"p, eafe and {label}"] = tests
    return result.rename_axis("model")


def train_fpes(corpus: Path, output: Path) -> None:
    """One model for each hash, size and threshold, all from one set of labels."""
    missing = {x.fpe: x for x in VARIANTS.values() if not (output / f"{x.fpe}.json").exists()}
    if not missing:
        return
    tables, families = load_collection(corpus)
    family = np.unique(families, return_inverse=True)[1]
    gains = [column_gains(table) for table in tables]
    output.mkdir(parents=True, exist_ok=True)
    for name, x in missing.items():
        model = train_signature_fpe(tables, gains, family, x.threshold, [x.hash], [x.size])
        save_fpe(model, output / f"{name}.json")


def sensitivity(study: Study, corpus: Path) -> pd.DataFrame:
    train_fpes(corpus, study.output / "fpe")
    found, rows = {}, {}
    for label, variant in VARIANTS.items():
        fpe = str(study.output / "fpe" / f"{variant.fpe}.json")
        runs = study.run(f"{variant.fpe}-{variant.order}", fpe=fpe, max_order=variant.order)
        found[label], validation = totals(runs), load_fpe(fpe).validation
        rows[label] = {
            "AUC": validation["auc"],
            "recall": validation["recall"],
            **found[label].drop(columns="gain").mean(),
            "p, score": p_value(found[label]["score"], found["paper's settings"]["score"]),
        }
    return pd.DataFrame(rows).T.rename_axis("variant")


def growth(study: Study, name: str, table: Table) -> pd.DataFrame:
    """One table, cut to several shapes: sampled rows, and the most important columns."""
    cuts = (sample(narrow(table, n_columns), n_rows) for n_rows, n_columns in SHAPES)
    study = replace(study, tables={f"{x.n_rows}x{len(x.columns)}": x for x in cuts})
    found = {x: totals(study.run(f"growth/{name}/{x}", x)) for x in ("eafe", "nfs")}
    result = pd.DataFrame({f"{x} {y}": found[x][y] for y in ("gain", "cpu") for x in found})
    return result.assign(speedup=result["nfs cpu"] / result["eafe cpu"]).rename_axis("shape")


def show(title: str, frame: pd.DataFrame) -> None:
    print(f"## {title}\n\n{markdown(frame)}\n", flush=True)


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument("corpus", type=Path, help="other tables, on which FPE models are trained")
    command.add_argument("--output", type=Path, required=True, help="where results are kept")
    command.add_argument("--seeds", type=int, default=3)
    command.add_argument("--epochs", type=int, default=20, help="per stage, to compare methods")
    command.add_argument("--short-epochs", type=int, default=10, help="for Figures 8 and 9")
    command.add_argument("--growth-table", default="spambase", help="is cut to several shapes")
    options = command.parse_args()
    tables = {name: make_table(*load(options.folder, name)) for name in options.tables}
    large = make_table(*load(options.folder, options.growth_table))
    for table in (*tables.values(), large):
        warm_up(table)

    study = Study(tables, options.seeds, options.epochs, options.output)
    runs = {method: study.run(method, method) for method in METHODS}
    for title, frame in compare_methods(runs):
        show(title, frame)
    show("Other downstream models", other_models(study, runs))
    short = replace(study, epochs=options.short_epochs)
    show("Hash, size, threshold and order", sensitivity(short, options.corpus))
    show("Rows and columns", growth(short, options.growth_table, large))


if __name__ == "__main__":
    main()
