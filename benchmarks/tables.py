"""What the benchmarks share: a data folder and a way to print results."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd


def parser(description: str | None, tables: Sequence[str]) -> argparse.ArgumentParser:
    """A command line with the data folder and the tables to use."""
    result = argparse.ArgumentParser(description=description)
    result.add_argument("folder", type=Path, help="holds index.csv and NAME.csv.gz for each table")
    result.add_argument("--tables", nargs="+", default=list(tables))
    return result


def load(folder: Path, name: str) -> tuple[pd.DataFrame, pd.Series, str]:
    """Columns, target and task of one table."""
    task = pd.read_csv(folder / "index.csv", index_col="name").loc[name, "task"]
    frame = pd.read_csv(folder / f"{name}.csv.gz")
    return frame.drop(columns="target"), frame["target"], str(task)


def markdown(frame: pd.DataFrame, digits: int = 3) -> str:
    """A frame as a Markdown table, with its index as the first column."""
    frame = frame.round(digits).reset_index()
    rows = [frame.columns, ["---"] * frame.shape[1], *frame.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)
