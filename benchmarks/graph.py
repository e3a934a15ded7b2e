"""The learned graph policy against its three controls, on tables that it was not trained on.

Each figure is the best node's gain over the given columns in the paper preset, in the score that
the search optimises: weighted F1 or 1−RAE.
"""

import numpy as np
import pandas as pd

from benchmarks.tables import load, markdown, parser
from eafe.agents.graph.settings import TRAVERSALS
from eafe.data import Table, make_table
from eafe.scoring import sample
from eafe.search.runner import run_search
from eafe.search.settings import Settings


def best_gain(table: Table, settings: Settings) -> float:
    nodes = run_search(table, settings)[0].details["graph"]["nodes"]
    return max(each["score"] for each in nodes) - nodes[0]["score"]


def main() -> None:
    command = parser(__doc__, [])
    command.add_argument("--nodes", type=int, default=100)
    command.add_argument("--rows", type=int, default=600, help="larger tables are sampled")
    command.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    options = command.parse_args()
    rows = {}
    for name in options.tables or pd.read_csv(options.folder / "index.csv")["name"]:
        table = sample(make_table(*load(options.folder, name)), options.rows)
        rows[name] = {}
        for traversal in TRAVERSALS:
            own = {"nodes": options.nodes, "traversal": traversal}
            runs = (Settings("ttg", "paper", seed, options=own) for seed in options.seeds)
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
