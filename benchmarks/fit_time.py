"""Seconds for a default fit beside OpenFE's, on two thirds of each table and the same cores."""

import pandas as pd

from benchmarks.held_out import TABLES
from benchmarks.openfe_fit import run_openfe
from benchmarks.scale import seconds
from benchmarks.tables import load, markdown, parser
from eafe import FeatureEngineer


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument(
        "--openfe", required=True, help="the Python of its environment: see openfe_fit.py"
    )
    command.add_argument("--jobs", type=int, default=2)
    options, rows = command.parse_args(), {}
    for name in options.tables:
        x, y, task = load(options.folder, name)
        x = x.sample(frac=2 / 3, random_state=0)
        y = y[x.index]
        alone, shared = (FeatureEngineer(task, n_jobs=n) for n in (1, options.jobs))
        if not rows:
            for _ in range(2):  # Imports and compiles, in every process.
                shared.fit(x, y)
        ours = seconds(shared.fit, x, y), seconds(alone.fit, x, y)
        rows[name] = *ours, run_openfe(options.openfe, options.jobs, x, y, x[:1], task)[1]
    table = pd.DataFrame(rows, ["eafe", "eafe, one job", "OpenFE"]).T.rename_axis("table")
    table.loc["mean"] = table.mean()
    print(markdown(table.assign(ratio=table["OpenFE"] / table["eafe"]), 2))


if __name__ == "__main__":
    main()
