"""Table III of the E-AFE paper: the paper preset under a time budget, on one core.

Each table's search is kept in the output folder, so a second run goes on where the first stopped.
Delete the `rescored` folder in it to score the kept formulas again without searching.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.paper_runs import (
    FRESH_FOLDS,
    RULES,
    Record,
    kept,
    rescore,
    search,
    sklearn_forest,
    warm_up,
)
from benchmarks.tables import load, markdown, parser
from eafe.data import Table, make_table
from eafe.scoring import Forest
from eafe.search.settings import Settings

REGRESSION_TREES = 100
"""The published regression scores come from Weka, whose forest has this many by default."""


def timed_search(table: Table, settings: Settings) -> Record:
    warm_up(table)
    if not table.target.n_classes:
        settings = replace(settings, options={"n_trees": REGRESSION_TREES})
    return search(table, settings)


def second_opinions(table: Table, formulas: list[str]) -> Record:
    forest = sklearn_forest(table)
    found = {
        "fresh: given": rescore(table, [], forest, FRESH_FOLDS),
        "fresh: with features": rescore(table, formulas, forest, FRESH_FOLDS),
    }
    if not table.target.n_classes:
        found["10 trees"] = rescore(table, formulas, Forest(10), (RULES.fold_seed,))
    return found


def epochs_completed(run: Record) -> tuple[int, int]:
    """In each stage. The last epoch is left out, since the budget cuts it short."""
    stages = [epoch["stage"] for epoch in run["epochs"][:-1]]
    return stages.count(1), stages.count(2)


def report(found: pd.DataFrame, runs: list[Record]) -> None:
    scores = found.select_dtypes(float).columns
    shown = found.astype(str)
    shown[scores] = found[scores].map(lambda x: "" if np.isnan(x) else f"{x:.3f}")
    shown.loc["mean"] = found[scores].dropna(axis=1).mean().map("{:.3f}".format)
    print(markdown(shown.fillna("")))
    # The paper gives three decimals.
    reached = (found["search"].round(3) >= found["published"]).sum()
    helped = (found["fresh: with features"] > found["fresh: given"]).sum()
    print(f"\nAt or above the published score: {reached} of {len(found)}")
    print(f"Above the given columns on fresh folds: {helped} of {len(found)}")
    if ends := [run["epochs"][-1] for run in runs if run["epochs"]]:
        first = (x["seconds"] for run in runs for x in run["epochs"] if x["stage"] == 1)
        share = sum(x["cpu"] for x in ends) / sum(x["seconds"] for x in ends)
        print(f"Longest stage 1: {max(first):.1f} s. Share of a core received: {share:.0%}")


def main() -> None:
    command = parser(__doc__, [])
    command.add_argument("--output", type=Path, required=True, help="where results are kept")
    command.add_argument("--time-budget", type=float, default=120.0, help="seconds per table")
    command.add_argument("--seed", type=int, default=0)
    options = command.parse_args()
    published = pd.read_csv(options.folder / "index.csv", index_col="name")["eafe_score"]
    settings = Settings("eafe", "paper", options.seed, options.time_budget, n_jobs=1)
    output = options.output / f"{options.time_budget:g}s-seed{options.seed}"
    rows, runs = {}, []
    for name in options.tables or published.dropna().index:
        table, file = make_table(*load(options.folder, name)), f"{name}.json"
        run = kept(output / file, partial(timed_search, table, settings))
        first, second = epochs_completed(run)
        rows[name] = {
            "epochs": f"{first} + {second}",
            "features": len(run["formulas"]),
            "published": published[name],
            "search": run["score"],
            "given": run["given"],
            **kept(output / "rescored" / file, partial(second_opinions, table, run["formulas"])),
        }
        runs.append(run)
    report(pd.DataFrame(list(rows.values()), pd.Index(rows, name="table")), runs)


if __name__ == "__main__":
    main()
