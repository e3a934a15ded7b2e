"""Time for each feature through each interface that users call, on made-up tables.

`--parts` chooses among them. Each figure is the least of up to seven repeats, which stop
after 1.5 seconds. `reading` and `apply` stand beside plain pandas and Arrow, which check less.
"""

import argparse
import contextlib
import io
import itertools
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet

from benchmarks import environment, scale
from benchmarks.tables import markdown
from eafe import FeatureEngineer, Recipe, cli, read_table
from eafe.agents.methods import METHODS
from eafe.data import make_table
from eafe.runs.report import write_report
from eafe.runs.summary import Subject
from eafe.search.pipeline import find_features
from eafe.search.settings import Settings

SMALL, LARGE = 500, 200_000
FORMULAS = [
    *(f"x{a} {sign} x{b}" for a, b in itertools.combinations(range(4), 2) for sign in "*/-"),
    *("weighted_sum(x0; x1; x4)", "curve(x0)", "wave(x1)", "soft_log(x2)", "square(x3)"),
    *("target_mean(shop)", "frequency(shop)", "group_mean(x0; shop)", "group_std(x1; count)"),
    *("month(day)", "weekday(day)", "is_missing(x5)"),
]
# Schedules that keep the slow methods short. The others run as they do by default.
SHORT = {
    "nfs": {"rounds": 2},
    "ppo": {"rounds": 1, "stage1_epochs": 2},
    "ttg": {"nodes": 12},
    "expand-reduce": {"per_transform": 20},
    "greedy": {"candidates": 40},
    "grfg": {"episodes": 4},
    "gpt-ft": {"n_records": 16, "passes": 2, "seeds": 4},
    "moat": {"n_records": 16, "passes": 2, "seeds": 4},
}
type Rows = Iterator[tuple[str, dict[str, float]]]


def mixed(n_rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Eight columns of fractions, one with gaps and one signed, a count, a label and a date."""
    (x, y), rng = scale.make(n_rows, 8), np.random.default_rng(1)
    return x.assign(
        x5=x["x5"].mask(rng.random(n_rows) < 0.1),
        x6=x["x6"] - 1.5,
        count=rng.poisson(5, n_rows),
        shop=rng.choice([f"shop {i}" for i in range(50)], n_rows),
        day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, n_rows), "D"),
    ).round({f"x{i}": 5 for i in range(8)}), y


def cpu_seconds() -> float:
    """Of this process and of its finished children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


class Parts:
    """Each public method is a part, and yields its rows. Files go to the working folder."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock

    def reading(self) -> Rows:
        """`read_table`, in milliseconds."""
        local = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}
        dates, calamine = {"parse_dates": ["day"]}, {"engine": "calamine"}
        for n_rows in (SMALL, LARGE):
            x = mixed(n_rows)[0]
            x.to_csv("t.csv", index=False)
            x.to_csv("local.csv", index=False, **local)
            x.to_parquet("t.parquet")
            x[: n_rows // 20].to_excel("t.xlsx", index=False)
            for name, path, peer, arrow in (
                ("CSV", "t.csv", partial(pd.read_csv, **dates), pyarrow.csv.read_csv),
                ("German CSV", "local.csv", partial(pd.read_csv, **dates, **local), None),
                ("Parquet", "t.parquet", pd.read_parquet, pyarrow.parquet.read_table),
                ("Excel", "t.xlsx", partial(pd.read_excel, **calamine), None),
            ):
                readers = {"eafe": read_table, "pandas": peer, "Arrow": arrow}
                row = {key: self._ms(read, path) for key, read in readers.items() if read}
                yield f"{name}, {len(read_table(path)):,} rows", row
        scale.make(300, 2000)[0].round(5).to_csv("wide.csv", index=False)
        readers = {"eafe": read_table, "pandas": pd.read_csv, "Arrow": pyarrow.csv.read_csv}
        yield "CSV, 300 × 2,000", {key: self._ms(x, "wide.csv") for key, x in readers.items()}

    def apply(self) -> Rows:
        """`eafe apply` with 30 features, less start-up, in milliseconds.

        The peers read the file, call `transform` and write the result.
        """
        recipe, outputs = self._recipe(), itertools.count()

        def ours(path: Path) -> None:
            self._command("apply", "recipe.json", path, "--output", f"{next(outputs)}{path}")

        def with_pandas(path: Path) -> None:
            form = path.suffix[1:]
            wide = recipe.transform(getattr(pd, f"read_{form}")(path))
            getattr(wide, f"to_{form}")(f"out{path}", index=False)

        def with_arrow(path: Path) -> None:
            read, write = {
                ".csv": (pyarrow.csv.read_csv, pyarrow.csv.write_csv),
                ".parquet": (pyarrow.parquet.read_table, pyarrow.parquet.write_table),
            }[path.suffix]
            wide = recipe.transform(read(path).to_pandas(date_as_object=False))
            write(pyarrow.Table.from_pandas(wide), f"out{path}")

        ways = {"eafe": ours, "pandas": with_pandas, "Arrow": with_arrow}
        for n_rows in (1, LARGE // 2):
            x = mixed(n_rows)[0]
            x.to_csv("t.csv", index=False)
            x.to_parquet("t.parquet")
            for path in (Path("t.csv"), Path("t.parquet")):
                row = {name: self._ms(way, path) for name, way in ways.items()}
                yield f"{path.suffix}, {n_rows:,} × {x.shape[1]}", row

    def transform(self) -> Rows:
        """30 features, or 23 on the wide table, in milliseconds."""
        recipe, wide = self._recipe(), scale.make(300, 10_000)
        for n_rows in (SMALL, 1_000_000):
            yield f"{n_rows:,} rows", {"Recipe": self._ms(recipe.transform, mixed(n_rows)[0])}
        for x, y in (mixed(SMALL), wide):
            # Too few rows to search. The recipe is then replaced, so that it is always the same.
            engineer = FeatureEngineer().fit(x[:20], y[:20])
            engineer.recipe_ = Recipe.fit(make_table(x, y), FORMULAS[: 30 if "day" in x else 23])
            ways = {"Recipe": engineer.recipe_.transform, "FeatureEngineer": engineer.transform}
            row = {name: self._ms(way, x[:1]) for name, way in ways.items()}
            yield f"1 row of {x.shape[1]:,} columns", row
        yield "to_sql", {"Recipe": self._ms(recipe.to_sql)}
        yield "load", {"Recipe": self._ms(Recipe.load, "recipe.json")}

    def fit(self) -> Rows:
        """The default search, in seconds. The command also reads a file and fills a run folder."""
        self._warm_up()
        for n_rows in (SMALL, LARGE):
            x, y = mixed(n_rows)
            x.assign(y=y).to_csv("t.csv", index=False)
            command = partial(self._command, "train", "--data", "t.csv", "--target", "y")
            ways = {"FeatureEngineer": partial(FeatureEngineer().fit, x, y), "eafe train": command}
            yield f"{n_rows:,} rows", {name: self._ms(way) / 1000 for name, way in ways.items()}

    def methods(self) -> Rows:
        """`fit` with each method, the slow ones on a short schedule, in seconds."""
        for method in METHODS:
            engineer = FeatureEngineer(method=method, options=SHORT.get(method))
            engineer.fit(*mixed(60))  # Imports and compiles.
            times = {f"{n:,} rows": self._ms(engineer.fit, *mixed(n)) / 1000 for n in (SMALL, 3000)}
            yield method + " (short)" * (method in SHORT), times

    def environments(self) -> Rows:
        """Agent steps a CPU second, with random legal actions."""
        for n_rows, preset in itertools.product((SMALL, 20_000), ("default", "paper")):
            table = (*mixed(n_rows), "regression")
            play = partial(environment.play, table, gate="fpe", preset=preset)
            environment.rate(play(2), 1)  # Imports and compiles.
            row = {
                "PettingZoo, stage 1": environment.rate(play(1), 1000),
                "PettingZoo, stage 2": environment.rate(play(2), 100),
                "Gymnasium, stage 1": environment.gymnasium_rate(table, 1000, preset),
            }
            yield f"{preset}, {n_rows:,} rows", row

    def report(self) -> Rows:
        """`report.html` for a short search, in milliseconds."""
        for n_rows in (SMALL, LARGE):
            table = make_table(*mixed(n_rows))
            settings = Settings(model="linear", options={"rounds": 1})
            result, subject = find_features(table, settings), Subject(table, "t.csv", "y")
            used = self._ms(write_report, Path("report.html"), subject, result, vars(settings), "")
            yield f"{n_rows:,} rows", {"ms": used, "features": len(result.recipe.features)}

    def pretraining(self) -> Rows:
        """`eafe pretrain-fpe` on four tables, with one hash, size and derived task, in seconds."""
        self._warm_up()
        outputs = itertools.count()
        pd.DataFrame({"name": [*"abcd"], "task": "regression"}).to_csv("index.csv")

        def run() -> None:
            options = "--hash", "ccws", "--size", 48, "--derived", 1
            self._command("pretrain-fpe", ".", "--output", f"fpe{next(outputs)}", *options)

        for n_rows in (100, SMALL):
            for i, name in enumerate("abcd"):
                x, y = scale.make(n_rows, 5 + i)
                x.assign(target=y).to_csv(f"{name}.csv", index=False)
            yield f"{n_rows:,} rows each", {"seconds": self._ms(run) / 1000}

    def startup(self) -> Rows:
        """Whole processes, in seconds."""
        self._recipe()
        self._warm_up()
        mixed(1)[0].to_csv("t.csv", index=False)
        outputs = itertools.count()
        for name, words in {
            "import pandas, for scale": "-c 'import pandas'",
            "import FeatureEngineer": "-c 'from eafe import FeatureEngineer'",
            "eafe --help": "-m eafe --help",
            "eafe apply, one row": "-m eafe apply recipe.json t.csv --output {}.csv",
            "eafe export": "-m eafe export recipe.json --to sql",
            "eafe train": "-m eafe train",
        }.items():
            used = self._ms(lambda words=words: self._process(words.format(next(outputs))))
            yield name, {"seconds": used / 1000}

    def compilation(self) -> Rows:
        """`eafe train` with an empty kernel cache, and then again, in seconds."""
        for name in ("first run", "second run"):
            start = self._clock()
            self._process("-m eafe train", NUMBA_CACHE_DIR="kernels")
            yield name, {"seconds": self._clock() - start}

    def _ms(self, function: Callable[..., Any], *arguments: Any) -> float:
        times: list[float] = []
        while sum(times) < 1.5 and len(times) < 7:
            start = self._clock()
            function(*arguments)
            times.append(self._clock() - start)
        return 1000 * min(times)

    def _recipe(self) -> Recipe:
        recipe = Recipe.fit(make_table(*mixed(SMALL)), FORMULAS)
        recipe.save("recipe.json")
        return recipe

    def _warm_up(self) -> None:
        x, y = mixed(60)
        for target in (y, y > np.median(y)):
            FeatureEngineer(options={"rounds": 1}).fit(x, target)

    def _command(self, *words: Any) -> None:
        with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
            if cli.main([*map(str, words)]):
                raise RuntimeError(said.getvalue())

    def _process(self, words: str, **variables: str) -> None:
        variables |= {"PYTHONPATH": str(Path(__file__).resolve().parents[1])}
        command = [sys.executable, *shlex.split(words)]
        subprocess.run(command, env=os.environ | variables, capture_output=True, check=True)


def main() -> None:
    names = [name for name in vars(Parts) if not name.startswith("_")]
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--parts", nargs="+", choices=names, default=names)
    command.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    options = command.parse_args()
    parts = Parts(cpu_seconds if options.cpu else time.perf_counter)
    for name in options.parts:
        part = getattr(parts, name)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            rows = pd.DataFrame.from_dict(dict(part()), orient="index").rename_axis(name)
        print(
            "",
            " ".join(part.__doc__.split()),
            "",
            markdown(rows, 2).replace("| nan", "|"),
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
