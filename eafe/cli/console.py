"""What `train` shows in the terminal."""

import shlex
import sys
from collections import defaultdict
from collections.abc import Sequence
from threading import Lock
from typing import Any, Self

from numba.core import event
from tqdm import tqdm

from eafe.data.columns import listing
from eafe.runs.folder import RUNS, RunFolder
from eafe.runs.summary import Subject, notes, score_rows
from eafe.search.result import Result

_MOST_NAMES = 60  # Of one kind. The report lists every column.
_COMPILING_ONCE = "Compiling for this machine, which only a first run does."
_COMPILING_AGAIN = (
    "Compiling. To do so only once, set NUMBA_CACHE_DIR to a folder that is writable."
)


def say(*lines: str) -> None:
    """Print lines, with any control characters from the user's file written out."""
    for line in lines:
        print("".join(x if x.isprintable() else repr(x)[1:-1] for x in line))


def show_table(subject: Subject) -> None:
    """The task, and how each column was read."""
    names = defaultdict(list)
    for name, kind, _ in subject.columns():
        names[kind].append(name)
    say(f"{subject.name}: {subject.description}")
    say(*(f"  {kind}: {listing(each, _MOST_NAMES)}" for kind, each in names.items()))


def show_result(result: Result, folder: RunFolder) -> None:
    """The warnings, the formulas, the scores and what to do next."""
    if warnings := notes(result):
        say("", *(f"Warning: {each}" for each in warnings))
    if features := result.recipe.features:
        say("", "New features, with their share of a forest's importance:")
        say(*(f"  {result.contributions[each]:6.1%}  {each}" for each in features))
    if result.recipe.dropped:
        say("", f"Given columns that the method leaves out: {listing(result.recipe.dropped)}")
    say("", result.verdict)
    if rows := score_rows(result):
        say("", *_aligned(rows))
    path = shlex.quote(str(folder.path))
    if result.stopped:
        say("", f"Stopped early. To go on: eafe train --resume --run-dir {path}")
    logs = RUNS if RUNS.resolve() in folder.path.resolve().parents else path
    say("", f"Recipe: {folder.recipe}", f"Report: {folder.report}")
    say(f"Curves: tensorboard --logdir {logs}")


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    first, *widths = (max(map(len, cells)) for cells in zip(*rows))
    return ["  ".join(["", row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]


class Progress(event.Listener):
    """One bar for all of a run's searches, and one word if numba has to compile."""

    def __init__(self, n_searches: int) -> None:
        self._shares, self._lock = [0.0] * n_searches, Lock()
        self._bar: Any = None
        self._announced = False

    def __enter__(self) -> Self:
        event.register("numba:compile", self)
        return self

    def __exit__(self, *error: Any) -> None:
        event.unregister("numba:compile", self)
        if self._bar is not None:
            self._bar.close()

    def update(self, search: int, share: float, status: str) -> None:
        """Note how far one search has come."""
        with self._lock:
            self._shares[search] = share
            if self._bar is None:  # Not earlier, so that a refused setting gets its one line.
                layout = "Searching {percentage:3.0f}%|{bar:24}| {elapsed}<{remaining}{postfix}"
                pause = 0.1 if sys.stderr.isatty() else 10
                self._bar = tqdm(total=1, bar_format=layout, mininterval=pause, miniters=0)
            self._bar.set_postfix_str(status, refresh=False)
            self._bar.n = sum(self._shares) / len(self._shares)
            self._bar.update(0)

    def finish(self) -> None:
        """Fill the bar, since a run may not need all of its searches."""
        if self._bar is not None:
            self._bar.n = 1

    def on_start(self, compilation: Any) -> None:
        if not self._announced:
            self._announced = True
            kept = compilation.data["dispatcher"].stats.cache_path
            tqdm.write(_COMPILING_ONCE if kept else _COMPILING_AGAIN, sys.stdout)

    def on_end(self, compilation: Any) -> None:
        """Required of a listener."""
