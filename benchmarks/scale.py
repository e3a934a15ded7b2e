"""Default fits on made-up tables of extreme shape, and `transform` on the result.

The target depends on x0 / x1² and on x2 × x3. A formula counts as found if a new feature holds
both of its columns.
"""

import argparse
import time
import tracemalloc

import numpy as np
import pandas as pd

from benchmarks.tables import markdown
from eafe import FeatureEngineer

SHAPES = ["100000x50", "1000000x50", "300x1000", "300x10000"]


def make(n_rows: int, n_columns: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 2, (n_columns, n_rows))
    y = x[0] / x[1] ** 2 + x[2] * x[3] / 2 + rng.normal(0, 0.05, n_rows)
    return pd.DataFrame(x.T, copy=False).add_prefix("x"), y


def seconds(function, *arguments) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def measure(shape: str, memory: bool) -> dict:
    x, y = make(*map(int, shape.split("x")))
    engineer = FeatureEngineer(max_features=30)
    if memory:
        tracemalloc.start()
    found = {"fit s": seconds(engineer.fit, x, y)}
    if memory:
        found["peak MB beside the table"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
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
    command.add_argument("--memory", action="store_true", help="trace memory, which slows the fit")
    options = command.parse_args()
    FeatureEngineer().fit(*make(100, 4))  # Imports and compiles.
    rows = {shape: measure(shape, options.memory) for shape in options.shapes}
    print(markdown(pd.DataFrame(rows).T.rename_axis("rows × columns"), 2))


if __name__ == "__main__":
    main()
