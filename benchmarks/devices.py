"""Seconds for a fit with the torch models on the CPU and on a GPU, in turns on the same cores."""

import json

import pandas as pd

from benchmarks.scale import seconds
from benchmarks.tables import load, markdown, parser
from eafe import FeatureEngineer

LARGE = {"width": 256, "depth": 2}
CONFIGS = [
    *({"method": name} for name in ("eafe", "ppo", "grfg", "gpt-ft", "moat")),
    *({"method": name, "options": LARGE} for name in ("gpt-ft", "moat")),
]


def main() -> None:
    command = parser(__doc__, ["pima_indian"])
    command.add_argument(
        "--configs", nargs="+", type=json.loads, default=CONFIGS, help="parameters, as JSON"
    )
    command.add_argument("--devices", nargs="+", default=["cpu", "cuda"])
    command.add_argument("--jobs", type=int, default=4)
    options, rows = command.parse_args(), {}
    tables = [load(options.folder, name) for name in options.tables]
    for config in options.configs:
        row = rows[json.dumps(config)] = {}
        for device in options.devices:
            shared = {"device": device, "n_jobs": options.jobs, "repeats": 1} | config
            x, y, task = tables[0]  # Imports, compiles, and starts the device.
            FeatureEngineer(task, **shared | {"time_budget": 2}).fit(x, y)
            row[device] = sum(
                seconds(FeatureEngineer(task, **shared).fit, x, y) for x, y, task in tables
            )
    print(markdown(pd.DataFrame(rows).T.rename_axis("parameters"), 1))


if __name__ == "__main__":
    main()
