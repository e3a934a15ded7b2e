"""OpenFE's top ten features, for `benchmarks.peers`. It runs in OpenFE's own environment.

Usage: python openfe_fit.py TASK N_JOBS, in a folder with train.csv and test.csv. It writes
wide.csv (both tables' new columns) and seconds.txt.
"""

import sys
import time
from pathlib import Path

import pandas as pd


def main(task: str, n_jobs: int) -> None:
    from openfe import OpenFE, transform

    train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
    label = train.pop("target").to_frame()
    for name in train.select_dtypes(exclude="number"):
        levels = pd.CategoricalDtype(pd.concat([train[name], test[name]]).dropna().unique())
        train[name], test[name] = train[name].astype(levels), test[name].astype(levels)
    start = time.perf_counter()
    features = OpenFE().fit(train, label, task=task, n_jobs=n_jobs, verbose=False)
    Path("seconds.txt").write_text(str(time.perf_counter() - start))
    wide = pd.concat(transform(train, test, features[:10], n_jobs=n_jobs))
    wide.iloc[:, train.shape[1] :].to_csv("wide.csv", index=False)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
