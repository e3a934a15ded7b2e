"""GPT-FT in its paper preset, in three studies. Scores are the search's own, not held-out ones.

- tables: the best record, the best decoded set, the paper's two ablations, and MOAT.
- models: GPT-FT and MOAT with other downstream models, each collecting records of its own.
- sensitivity: alpha, depth and width.

On one table every variant starts from the same records. No model trains on, or decodes from, the
records on which its predicted scores are judged.
"""

import json
import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.linear_model import Lasso, Ridge, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.tables import load, markdown, parser
from eafe.agents.base import Job
from eafe.agents.methods import get_method
from eafe.agents.reinforce import one_thread
from eafe.agents.sequence.grammar import SEP
from eafe.agents.sequence.records import Records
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
UNSEEN, LATER = 96, 64
"""Records held out at random, and those collected last, whose episodes are unseen too."""
ESTIMATORS = {  # For classes, and for numbers.
    "SVM": (SVC(), SVR()),
    "KNN": (KNeighborsClassifier(), KNeighborsRegressor()),
    "ridge": (RidgeClassifier(), Ridge()),
    "lasso": (OneVsRestClassifier(Lasso(0.01, tol=0.01)), Lasso(0.01, tol=0.01)),
    "tree": (DecisionTreeClassifier(), DecisionTreeRegressor()),
}
VARIANTS = [
    *({}, {"alpha": 0.4}, {"alpha": 0.9}),
    *({"depth": 2}, {"depth": 5}, {"width": 32}, {"width": 128}),
]
type Rows = dict[str, dict[str, float]]


def build(table: Table, settings: Settings, **changes: Any) -> GptFt:
    rng = np.random.default_rng(settings.seed)
    job = Job(table, rules_for(settings), rng, False, lambda: False)
    return get_method(settings.method).load()(job, replace(settings.method_settings(), **changes))


def run_until(search: GptFt, stage: int) -> GptFt:
    while search.stage < stage:
        search.advance(0)
    return search


def collect(table: Table, settings: Settings) -> tuple[Records, Records, Records]:
    """The records to train on, those held out at random, and those collected last."""
    n_records = settings.method_settings().n_records + UNSEEN + LATER
    records = run_until(build(table, settings, n_records=n_records), TRAINING).records
    sets = list(records)[1:]  # The first is the empty set.
    picks = np.random.default_rng(settings.seed).permutation(len(sets) - LATER)[:UNSEEN]
    unseen = {sets[i]: records.pop(sets[i]) for i in picks}
    return records, unseen, {each: records.pop(each) for each in sets[-LATER:]}


def trained(table: Table, settings: Settings, records: Records, **changes: Any) -> GptFt:
    search = build(table, settings, collector="none", records=None, **changes)
    search.records = dict(records)
    return run_until(search, DECODING)


def starting_scores(search: GptFt) -> dict[str, float]:
    kit, records = search.kit, search.records
    best = kit.board.columns + max(records, key=records.__getitem__)
    return {"columns": kit.score(kit.board.columns), "best record": kit.score(best)}


def best_decoded(search: GptFt) -> float:
    """The best score among the decoded sets that are not records."""
    known, kit = len(search.records), search.kit
    while search.progress < 1:
        search.advance(0)
    decoded = list(search.records)[known:]
    return max((kit.score(kit.board.columns + each) for each in decoded), default=np.nan)


def correlation(search: GptFt, records: Records) -> float:
    with one_thread():
        return spearmanr(search.space.predict(list(records)), list(records.values())).statistic


def inspect(search: GptFt, unseen: Records, later: Records) -> dict[str, float]:
    """How well the model predicts, what its sequences are like, and its size and speed."""
    space, kit, records = search.space, search.kit, search.records
    seeds = sorted(records, key=records.__getitem__, reverse=True)[: search.settings.seeds]
    with one_thread():
        start = time.process_time()
        sequences = space.decode(seeds * len(STEPS), np.repeat(STEPS, len(seeds)))
        seconds = time.process_time() - start
        token_loss = space.losses(list(unseen), np.zeros(len(unseen)))[0].item()
    sets = [space.grammar.decode(each) for each in sequences]
    formulas = {feature for each in sets for feature in each}
    Recipe.fit(kit.board.table, [each for each in formulas if each.order])  # It checks the types.
    return {
        "Spearman": correlation(search, unseen),
        "Spearman, later": correlation(search, later),
        "token loss": token_loss,
        "valid": np.mean([len(a) == b.count(SEP) for a, b in zip(sets, sequences)]),
        "usable": np.mean([kit.usable(feature) for each in sets for feature in each]),
        "new": np.mean([kit.arrange(filter(kit.usable, each)) not in records for each in sets]),
        "MB": space.network.snapshot().nbytes / 1e6,
        "seconds": seconds,
    }


def beside_moat(table: Table, settings: Settings) -> Rows:
    records, *held_out = collect(table, settings)
    search, moat = (
        trained(table, replace(settings, method=x), records) for x in ("gpt-ft", "moat")
    )
    start, found, of_moat = (
        starting_scores(search),
        inspect(search, *held_out),
        inspect(moat, *held_out),
    )
    still = trained(table, settings, {(): 0.0}, ascent=0.0)
    still.restore(search.state())
    still.job.rng.bit_generator.state = search.job.rng.bit_generator.state
    return {
        "gpt-ft": start | {"decoded": best_decoded(search)} | found,
        "no ascent": start | {"decoded": best_decoded(still)},
        "no records": start | {"decoded": best_decoded(trained(table, settings, {(): 0.0}))},
        "moat": start | {"decoded": best_decoded(moat)} | of_moat,
    }


def other_models(table: Table, settings: Settings) -> Rows:
    models: dict[str, Any] = {"forest": "forest", "boosting": "boosting"}
    for name, pair in ESTIMATORS.items():
        models[name] = make_pipeline(StandardScaler(), pair[not table.target.n_classes])
    rows = {}
    for name, model in models.items():
        own = replace(settings, model=model)
        search = run_until(build(table, own), DECODING)
        moat = trained(table, replace(own, method="moat"), search.records)
        rows[name] = starting_scores(search)
        rows[name] |= {"decoded": best_decoded(search), "moat": best_decoded(moat)}
    return rows


def sensitivity(table: Table, settings: Settings) -> Rows:
    (records, *held_out), rows = collect(table, settings), {}
    for changes in VARIANTS:
        start = time.process_time()
        search = trained(table, settings, records, **changes)
        found = {"training seconds": time.process_time() - start} | inspect(search, *held_out)
        name = ", ".join(f"{key} {value}" for key, value in changes.items()) or "the paper's"
        rows[name] = starting_scores(search) | {"decoded": best_decoded(search)} | found
    return rows


STUDIES = {"tables": beside_moat, "models": other_models, "sensitivity": sensitivity}


def main() -> None:
    command = parser(__doc__, TABLES)
    command.add_argument("--study", choices=STUDIES, default="tables")
    command.add_argument("--rows", type=int, default=1000, help="larger tables are sampled")
    command.add_argument("--seed", type=int, default=0)
    command.add_argument("--options", type=json.loads, default={}, help="settings, as JSON")
    options = command.parse_args()
    settings = Settings("gpt-ft", "paper", options.seed, options=options.options)
    parts = {}
    for name in options.tables:
        table = sample(make_table(*load(options.folder, name)), options.rows)
        parts[name] = pd.DataFrame(STUDIES[options.study](table, settings)).T
    found = pd.concat(parts, names=["table", "variant"])
    wins = (found["decoded"] > found["best record"]).groupby("variant").sum()
    means = found.groupby("variant", sort=False).mean().assign(**{"above best record": wins})
    print(markdown(found, 4), markdown(means, 4), sep="\n\n")


if __name__ == "__main__":
    main()
