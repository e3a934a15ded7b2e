"""OpenFE, which needs an environment of its own. `run_openfe` runs this same file there.

python3.11 -m pip install openfe "scikit-learn<1.6" "numpy<2" "pyarrow<20" matplotlib
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partialmethod
from pathlib import Path

import pandas as pd

N_FEATURES = 10


def run_openfe(
    python: str, n_jobs: int, train: pd.DataFrame, y: pd.Series, test: pd.DataFrame, task: str
) -> tuple[pd.DataFrame, float]:
    """The training and then the test rows with OpenFE's top features, and its fit's seconds.

    Its transform reads both sets of rows at once. It writes to its working folder, so that is a
    new one.
    """
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), pd.concat([train, test], ignore_index=True)
        rows.set_axis([f"c{i}" for i in range(rows.shape[1])], axis=1).to_parquet(folder / "x")
        y.reset_index(drop=True).to_frame("target").to_parquet(folder / "y")
        command = [
            os.path.abspath(shutil.which(python) or python),
            Path(__file__).absolute(),
            task,
            str(n_jobs),
        ]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if not (folder / "seconds").exists():  # After an error, OpenFE may exit with status 0.
            raise RuntimeError(f"OpenFE failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}")
        return rows.join(pd.read_parquet(folder / "new")), float((folder / "seconds").read_text())


def _in_its_environment(task: str, n_jobs: int) -> None:
    from openfe import OpenFE, transform

    # OpenFE looks up every category in a groupby's result. From pandas 3 on, that lacks those
    # which are absent from the rows at hand, as most of a table's ticket numbers are.
    pd.Series.groupby = partialmethod(pd.Series.groupby, observed=False)
    x, label = pd.read_parquet("x"), pd.read_parquet("y")
    x = x.astype(dict.fromkeys(x.select_dtypes(exclude="number"), "category"))
    train, test = x[: len(label)], x[len(label) :]
    start = time.perf_counter()
    features = OpenFE().fit(train, label, task=task, n_jobs=n_jobs, verbose=False)
    seconds = time.perf_counter() - start
    parts = transform(train, test, features[:N_FEATURES], n_jobs)
    labels = dict.fromkeys(parts[0].select_dtypes("category"), str)  # Or they come back as numbers.
    pd.concat(parts).astype(labels).drop(columns=x.columns).to_parquet("new")
    Path("seconds").write_text(str(seconds))


if __name__ == "__main__":
    _in_its_environment(sys.argv[1], int(sys.argv[2]))
