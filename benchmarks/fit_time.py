"""Seconds for a default fit beside OpenFE's, on two thirds of each table and the same cores.

OpenFE needs an environment of its own:
pip install openfe "scikit-learn<1.6" "numpy<2" "pyarrow<20" matplotlib
"""

import math
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.held_out import TABLES
from benchmarks.scale import seconds
from benchmarks.tables import load, markdown, parser
from eafe import FeatureEngineer


def openfe_seconds(python: str, x: pd.DataFrame, y: pd.Series, task: str, n_jobs: int) -> float:
    """Its fit alone, without start-up. It writes to its working folder, so that is a new one."""
    with tempfile.TemporaryDirectory() as folder:
        target = pd.factorize(y)[0] if task == "classification" else y
        plain = x.set_axis([f"c{i}" for i in range(x.shape[1])], axis=1)
        plain.assign(target=target).to_csv(Path(folder, "train.csv"), index=False)
        command = [python, Path(__file__).with_name("openfe_fit.py"), task, str(n_jobs)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    last = done.stdout.splitlines()[-1]
    return float(last.removeprefix("seconds")) if last.startswith("seconds") else math.nan


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument("--openfe", required=True, help="the Python of OpenFE's environment")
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
        rows[name] = *ours, openfe_seconds(options.openfe, x, y, task, options.jobs)
    table = pd.DataFrame(rows, ["eafe", "eafe, one job", "OpenFE"]).T.rename_axis("table")
    table.loc["mean"] = table.dropna().mean()  # OpenFE exits early on some tables.
    print(markdown(table.assign(ratio=table["OpenFE"] / table["eafe"]), 2))


if __name__ == "__main__":
    main()
