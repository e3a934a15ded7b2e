"""Default fits on made-up tables of extreme shape, and `transform` on the result.

The target depends on x0 / x1² and on x2 × x3. A formula counts as found if a new feature holds
both of its columns. Memory is what all processes hold, the table and the libraries included.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pandas as pd
import psutil

from benchmarks.tables import markdown
from eafe import FeatureEngineer

SHAPES = ["300x1000", "300x10000", "100000x50", "1000000x50"]


def make(n_rows: int, n_columns: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 2, (n_columns, n_rows))
    y = x[0] / x[1] ** 2 + x[2] * x[3] / 2 + rng.normal(0, 0.05, n_rows)
    return pd.DataFrame(x.T, copy=False).add_prefix("x"), y


def seconds(function, *arguments) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def megabytes() -> float:
    own = psutil.Process()
    return sum(each.memory_info().rss for each in [own, *own.children()]) / 1e6


def measure(shape: str) -> dict:
    x, y = make(*map(int, shape.split("x")))
    engineer, peak = FeatureEngineer(max_features=30), 0.0
    with ThreadPoolExecutor(1) as thread:
        fit = thread.submit(seconds, engineer.fit, x, y)
        while wait([fit], 0.05).not_done:
            peak = max(peak, megabytes())
    found = {"fit s": fit.result(), "table MB": x.to_numpy().nbytes / 1e6, "peak MB": peak}
    features = [set(each.nodes()) for each in engineer.recipe_.features]
    return found | {
        "features": len(features),
        "formulas found": sum(
            any(pair <= each for each in features) for pair in ({"x0", "x1"}, {"x2", "x3"})
        ),
        "transform s": seconds(engineer.transform, x),
        "one row ms": 1000 * np.median([seconds(engineer.transform, x[:1]) for _ in range(50)]),
    }


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--shapes", nargs="+", default=SHAPES)
    options = command.parse_args()
    FeatureEngineer().fit(*make(100, 4))  # Imports and compiles.
    rows = {shape: measure(shape) for shape in options.shapes}
    print(markdown(pd.DataFrame(rows).T.rename_axis("rows × columns"), 2))


if __name__ == "__main__":
    main()
