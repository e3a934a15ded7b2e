"""How many candidates the agents need to match random search, and what each part adds.

Each search is one long stage 1 on a whole table. Its screening score is the highest gain that the
FPE has estimated so far, so it is a search score and not a held-out one.
"""

import numpy as np
import pandas as pd

from benchmarks.held_out import TABLES
from benchmarks.tables import load, markdown, parser
from eafe.agents.base import Log
from eafe.data import Table, make_table
from eafe.scoring import sample
from eafe.search.runner import Monitor, run_search
from eafe.search.settings import Settings

EPOCHS = 24
VARIANTS = {
    "random": ("random", {}),
    "eafe": ("eafe", {}),
    "no pre-training": ("eafe", {"policy": "none"}),
    "no gradient": ("eafe", {"learning_rate": 0.0}),
    "no gradient, no pre-training": ("eafe", {"learning_rate": 0.0, "policy": "none"}),
    "no buffer": ("eafe", {"replay_share": 0.0}),
}


class Screening(Monitor):
    """Notes each epoch's candidates and screening score, and stops before stage 2."""

    def __init__(self) -> None:
        self.epochs: list[tuple[float, float]] = []

    def on_epoch(self, search: int, epoch: int, log: Log, state: object) -> None:
        self.epochs.append((float(log["counts/candidates"]), float(log["charts/best_estimate"])))

    def should_stop(self) -> bool:
        return len(self.epochs) == EPOCHS


def screen(table: Table, method: str, options: dict, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Candidates so far, and the screening score, after each epoch."""
    monitor, options = Screening(), options | {"stage1_epochs": EPOCHS}
    run_search(table, Settings(method, seed=seed, options=options), monitor=monitor)
    counts, scores = np.transpose(monitor.epochs)
    return counts.cumsum(), scores


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument("--seeds", type=int, default=3)
    options, rows = command.parse_args(), []
    for name in options.tables:
        table = sample(make_table(*load(options.folder, name)), 1500)
        for seed in range(options.seeds):
            runs = {key: screen(table, *variant, seed) for key, variant in VARIANTS.items()}
            (*_, budget), (*_, goal) = runs["random"]
            for key, (counts, scores) in runs.items():
                needed = counts[scores >= goal].min(initial=np.inf) / budget
                rows.append((key, needed, scores[-1] / goal, scores[-1] / runs["eafe"][1][-1]))
    columns = ["share of random's candidates", "score ÷ random's", "score ÷ eafe's"]
    groups = pd.DataFrame(rows, columns=["search", *columns]).groupby("search", sort=False)
    summary = groups.median()
    summary["runs below eafe"] = groups[columns[-1]].agg(lambda x: f"{(x < 1).sum()} of {len(x)}")
    summary["runs above"] = groups[columns[-1]].agg(lambda x: (x > 1).sum())
    print(markdown(summary, 2))


if __name__ == "__main__":
    main()
