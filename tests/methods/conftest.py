import numpy as np
import pandas as pd
import pytest

from eafe.agents.base import Job
from eafe.agents.methods import get_method
from eafe.data import make_table
from eafe.search.runner import rules_for
from eafe.search.settings import Settings


@pytest.fixture(scope="session")
def planted():
    """The target is a * b, of which neither column alone tells anything."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd"))
    return make_table(frame, frame.a * frame.b + rng.normal(0, 0.05, 200), "regression")


@pytest.fixture(scope="session")
def mixed():
    """Categories, dates, gaps, awkward names and seven classes."""
    rng, n = np.random.default_rng(1), 140
    frame = pd.DataFrame(
        {
            "size (m)": np.where(rng.random(n) < 0.2, np.nan, rng.normal(size=n)),
            "huge": rng.normal(size=n) * 1e25,
            "count": rng.integers(0, 5, n),
            "town": rng.choice(["x", "y", "z", None], n),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
        }
    )
    return make_table(frame, (frame["count"] + frame["seen"].dt.day_of_week) % 7, "classification")


@pytest.fixture(scope="session")
def build():
    def build(table, method, preset="default", operators=None, interrupted=None, **options):
        settings = Settings(method, preset, operators=operators, options={"n_trees": 4} | options)
        timed, rng = interrupted is not None, np.random.default_rng(0)
        job = Job(table, rules_for(settings), rng, timed, interrupted or (lambda: False))
        return get_method(method).load()(job, settings.method_settings())

    return build


@pytest.fixture(scope="session")
def finish():
    def finish(search):
        """Run to the end, and return each epoch's log."""
        logs = []
        while search.progress < 1:
            logs.append(search.advance(0))
        return logs

    return finish
