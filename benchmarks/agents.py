"""How many candidates the agents need to match random search, and what each part adds.

The first result is for one long stage 1 on a whole table. Its screening score is the highest gain
that the FPE has estimated so far, so it is a search score and not a held-out one. The second is
for one whole default search on two thirds of the rows, whose accepted features are judged on the
rest by the compiled forest and boosting.
"""

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from benchmarks.held_out import TABLES
from benchmarks.tables import load, markdown, parser
from eafe.agents.base import Log
from eafe.data import Table, make_table
from eafe.scoring import make_folds, sample
from eafe.search.confirmation import BlindFold, confirm
from eafe.search.runner import Monitor, rules_for, run_search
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


def screening(table: Table, seed: int) -> list[tuple[str, float, float]]:
    """For each variant, the share of random's candidates that it needs, and its score ÷ eafe's."""
    runs = {key: screen(table, *variant, seed) for key, variant in VARIANTS.items()}
    (*_, budget), (*_, goal), reference = *runs["random"], runs["eafe"][1][-1]
    return [
        (key, counts[scores >= goal].min(initial=np.inf) / budget, scores[-1] / reference)
        for key, (counts, scores) in runs.items()
    ]


def held_out(table: Table, seed: int) -> dict[str, float]:
    """For each variant, the per cent of the error removed, as a mean of the two tree models."""
    train, test = next(iter(make_folds(table, 3, seed)))
    rules, found = rules_for(Settings()), {}
    fold = BlindFold(table, train, test, rules)
    for key, (method, options) in VARIANTS.items():
        proposal, _ = run_search(table.take(train), Settings(method, seed=seed, options=options))
        forest, boosting, _ = confirm(table, [fold.predictions(proposal)], rules).gains
        found[key] = 50 * (forest.gain + boosting.gain)
    return found


def sign_test(ratios: pd.Series) -> str:
    """The runs below and above 1, and the chance of so uneven a count from equal searches."""
    below, above = (ratios < 1).sum(), (ratios > 1).sum()
    chance = binomtest(below, below + above).pvalue if below + above else 1
    return f"{below} / {above}, p = {chance:.1g}"


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument("--seeds", type=int, default=10)
    options = command.parse_args()
    tables = [sample(make_table(*load(options.folder, name)), 1500) for name in options.tables]
    runs = [(table, seed) for table in tables for seed in range(options.seeds)]

    columns = ["search", "share of random's candidates", "score ÷ eafe's"]
    rows = pd.DataFrame([row for run in runs for row in screening(*run)], columns=columns)
    groups = rows.groupby("search", sort=False)
    summary = groups.median()
    summary["runs below / above eafe"] = groups[columns[-1]].agg(sign_test)
    print(markdown(summary, 2), end="\n\n", flush=True)

    gains = pd.DataFrame([held_out(*run) for run in runs]).rename_axis(columns="search")
    behind = gains.rsub(gains["eafe"], axis=0)
    summary = {"gain": gains.mean(), "behind eafe": behind.mean(), "standard error": behind.sem()}
    print(markdown(pd.DataFrame(summary), 1))


if __name__ == "__main__":
    main()
