"""The learned graph policy against its three controls, on tables that it was not trained on.

Each figure is the best node's gain over the given columns, in the score that the search optimises:
weighted F1 or 1−RAE in the paper preset, and the share of the error removed in the default one.
"""

import numpy as np
import pandas as pd

from benchmarks.tables import load, markdown, parser
from eafe.agents.base import Job
from eafe.agents.graph.search import GraphSearch
from eafe.agents.graph.settings import TRAVERSALS
from eafe.data import Table, make_table
from eafe.scoring import sample
from eafe.search.runner import rules_for
from eafe.search.settings import Settings


def best_gain(table: Table, settings: Settings) -> float:
    rng = np.random.default_rng(settings.seed)
    job = Job(table, rules_for(settings), rng, False, lambda: False)
    search = GraphSearch(job, settings.method_settings())
    while search.progress < 1:
        search.advance(0)
    return search.best_gain


def main() -> None:
    command = parser(__doc__, [])
    command.add_argument("--preset", default="paper")
    command.add_argument("--nodes", type=int, default=100)
    command.add_argument("--rows", type=int, default=600, help="larger tables are sampled")
    command.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = command.parse_args()
    rows = {}
    for name in options.tables or pd.read_csv(options.folder / "index.csv")["name"]:
        table = sample(make_table(*load(options.folder, name)), options.rows)
        rows[name] = {}
        for traversal in TRAVERSALS:
            own = {"nodes": options.nodes, "traversal": traversal}
            runs = (Settings("ttg", options.preset, seed, options=own) for seed in options.seeds)
            rows[name][traversal] = np.mean([best_gain(table, each) for each in runs])
    found = pd.DataFrame(rows).T.rename_axis("table")
    lead = found.rsub(found["learned"], axis=0)
    summary = {
        "mean gain": found.mean(),
        "learned's lead": lead.mean(),
        "its standard error": lead.sem(),
        "tables ahead": (lead > 0).sum(),
        "tables behind": (lead < 0).sum(),
    }
    print(markdown(found, 4), end="\n\n")
    print(markdown(pd.DataFrame(summary).rename_axis("traversal"), 4))


if __name__ == "__main__":
    main()
