"""A folder of tables to pre-train on."""

from pathlib import Path

import pandas as pd

from eafe.data.reading import read_table
from eafe.data.table import Table, make_table, split_target
from eafe.errors import InputError


def load_collection(folder: Path | str) -> tuple[list[Table], list[str]]:
    """The tables that the folder's `index.csv` lists, and the family of each.

    The index has the columns `name` and `task`, and `family` where tables share data. Each table
    is a `NAME.csv` or `NAME.csv.gz` with a column named `target`.
    """
    folder = Path(folder)
    if not (folder / "index.csv").is_file():
        raise InputError(f"{folder} has no index.csv that lists its tables.")
    index = pd.read_csv(folder / "index.csv", dtype=str)
    if not {"name", "task"} <= set(index):
        raise InputError(f"{folder / 'index.csv'} needs the columns name and task.")
    tables = []
    for name, task in zip(index["name"], index["task"]):
        paths = [path for end in ("csv", "csv.gz") if (path := folder / f"{name}.{end}").is_file()]
        if not paths:
            raise InputError(f"{folder} has no {name}.csv or {name}.csv.gz.")
        tables.append(make_table(*split_target(read_table(paths[0]), "target"), task))
    return tables, list(index.get("family", index["name"]))
