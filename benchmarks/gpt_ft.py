"""GPT-FT in its paper preset: the best record, the best decoded set, two ablations, and MOAT.

Scores are the search's own cross-validation, not held-out ones. Every variant starts from the same
records, less some that no model sees, on which the predicted scores are judged.
"""

import json
import time
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from benchmarks.tables import load, markdown, parser
from eafe.agents.base import Job
from eafe.agents.methods import get_method
from eafe.agents.reinforce import one_thread
from eafe.agents.sequence.grammar import SEP
from eafe.agents.sequence.search import DECODING, STEPS, TRAINING, GptFt
from eafe.data import Table, make_table
from eafe.features import Recipe
from eafe.scoring import sample
from eafe.search.runner import rules_for
from eafe.search.settings import Settings

TABLES = [
    *("contraceptive", "heart_disease", "ozone_level", "seeds", "titanic", "lymphography"),
    *("amazon_employee", "wine_quality_red", "wine_quality_white", "tecator"),
    *("geographical_origin_of_music", "jasmine", "libras_move", "bodyfat"),
]
UNSEEN = 96


def build(table: Table, settings: Settings, **changes: object) -> GptFt:
    job = Job(
        table, rules_for(settings), np.random.default_rng(settings.seed), False, lambda: False
    )
    return get_method(settings.method).load()(job, replace(settings.method_settings(), **changes))


def run_until(search: GptFt, stage: int) -> GptFt:
    while search.stage < stage:
        search.advance(0)
    return search


def trained(table: Table, settings: Settings, records: dict) -> GptFt:
    search = build(table, settings, collector="none")
    search.records = dict(records)
    return run_until(search, DECODING)


def best_decoded(search: GptFt) -> float:
    """The best score among the decoded sets that are not records."""
    known, kit = len(search.records), search.kit
    while search.progress < 1:
        search.advance(0)
    decoded = list(search.records)[known:]
    return max((kit.score(kit.board.columns + each) for each in decoded), default=np.nan)


def inspect(search: GptFt, unseen: dict) -> dict[str, float]:
    """The model's size and speed, its Spearman correlation, and what its sequences are like."""
    space, kit, records = search.space, search.kit, search.records
    seeds = sorted(records, key=records.get, reverse=True)[: search.settings.seeds]
    with one_thread():
        start = time.process_time()
        sequences = space.decode(seeds * len(STEPS), np.repeat(STEPS, len(seeds)))
        seconds = time.process_time() - start
        predicted = space.predict(list(unseen))
    sets = [space.grammar.decode(each) for each in sequences]
    formulas = {feature for each in sets for feature in each}
    Recipe.fit(kit.board.table, [each for each in formulas if each.order])  # It checks the types.
    return {
        "Spearman": spearmanr(predicted, list(unseen.values())).statistic,
        "valid": np.mean([len(a) == b.count(SEP) for a, b in zip(sets, sequences)]),
        "usable": np.mean([kit.usable(feature) for each in sets for feature in each]),
        "new": np.mean([kit.arrange(filter(kit.usable, each)) not in records for each in sets]),
        "MB": space.network.snapshot().nbytes / 1e6,
        "seconds": seconds,
    }


def compare(table: Table, settings: Settings, with_moat: bool) -> dict[str, float]:
    n_records = settings.method_settings().n_records + UNSEEN
    collected = run_until(build(table, settings, n_records=n_records), TRAINING)
    records, kit = collected.records, collected.kit
    sets = list(records)[1:]
    picks = np.random.default_rng(settings.seed).permutation(len(sets))[:UNSEEN]
    unseen = {sets[i]: records.pop(sets[i]) for i in picks}

    search, still = (
        trained(table, settings, records),
        build(table, settings, collector="none", ascent=0.0),
    )
    found = inspect(search, unseen)
    still.restore(search.state())
    still.job.rng.bit_generator.state = search.job.rng.bit_generator.state
    found |= {
        "columns": kit.score(kit.board.columns),
        "best record": kit.score(kit.board.columns + max(records, key=records.get)),
        "decoded": best_decoded(search),
        "no ascent": best_decoded(still),
        "no records": best_decoded(run_until(build(table, settings, collector="none"), DECODING)),
    }
    if with_moat:
        moat = trained(table, replace(settings, method="moat"), records)
        own = inspect(moat, unseen) | {"decoded": best_decoded(moat)}
        found |= {f"MOAT {name}": value for name, value in own.items()}
    return found


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument("--rows", type=int, default=1000, help="larger tables are sampled")
    command.add_argument("--seed", type=int, default=0)
    command.add_argument("--options", type=json.loads, default={}, help="settings, as JSON")
    command.add_argument("--no-moat", action="store_true")
    options = command.parse_args()
    settings = Settings("gpt-ft", "paper", options.seed, options=options.options)
    rows = {}
    for name in options.tables:
        table = sample(make_table(*load(options.folder, name)), options.rows)
        rows[name] = compare(table, settings, not options.no_moat)
    found = pd.DataFrame(rows).T.rename_axis("table")
    scores = ["columns", "best record", "decoded", "no ascent", "no records", "MOAT decoded"]
    scores = [name for name in scores if name in found]
    wins = found[scores[2:]].gt(found["best record"], axis=0).sum()
    found.loc["mean"] = found.mean()
    print(markdown(found[scores], 4), markdown(found.drop(columns=scores), 2), sep="\n\n")
    print(f"\nTables with a decoded set above the best record: {wins.to_dict()}")


if __name__ == "__main__":
    main()
