"""Prints the seconds of one OpenFE fit on train.csv. `benchmarks.fit_time` runs this file.

Usage, in OpenFE's own environment: python openfe_fit.py TASK N_JOBS
"""

import sys
import time

import pandas as pd
from openfe import OpenFE

if __name__ == "__main__":
    train = pd.read_csv("train.csv")
    label = train.pop("target").to_frame()
    train = train.astype(dict.fromkeys(train.select_dtypes(exclude="number"), "category"))
    start = time.perf_counter()
    OpenFE().fit(train, label, task=sys.argv[1], n_jobs=int(sys.argv[2]), verbose=False)
    print(f"\nseconds {time.perf_counter() - start}")
