import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from eafe.agents.methods import METHODS
from eafe.agents.settings import TrainerSettings
from eafe.features.operator import OPERATORS, REGISTERED

# The operators' kernels, then the bytecode of the libraries that take longest to import.
_ON_ANOTHER_CORE = """
from eafe.search.pipeline import _prepare
_prepare("eafe")
import distributed, hypothesis, lightgbm, matplotlib.figure, sb3_contrib, torch._dynamo
"""


def _customers(n_rows, seed=0):
    """A mixed table whose target follows a ratio, a category and the days between two dates."""
    rng = np.random.default_rng(seed)
    joined = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 36_000, n_rows), "h")
    days, city = rng.integers(1, 60, n_rows), rng.integers(0, 8, n_rows)
    X = pd.DataFrame(
        {
            "weight": rng.normal(80, 15, n_rows),
            "height": rng.uniform(1.4, 2.1, n_rows),
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, rng.lognormal(10, 1, n_rows)),
            "visits": rng.poisson(3, n_rows),
            "city": np.array(list("ABCDEFGH"))[city],
            "joined": joined,
            "paid": joined + pd.to_timedelta(days, "D"),
        }
    )
    y = X["weight"] / X["height"] ** 2 + days / 3 + 4 * (city % 3) + rng.normal(0, 0.5, n_rows)
    return X, y.rename("risk")


@pytest.fixture(scope="session")
def customers():
    """Makes `X, y` from a number of rows and a seed."""
    return _customers


@pytest.fixture
def short_searches(monkeypatch):
    """One repeat of two rounds, for code that must run as written, such as the docs' examples."""
    monkeypatch.setattr("eafe.search.settings.Settings.n_repeats", 1)
    monkeypatch.setitem(
        METHODS, "eafe", replace(METHODS["eafe"], default=TrainerSettings(rounds=2))
    )


@pytest.fixture
def rough_labels(monkeypatch):
    """Pre-training with a small share of its forests."""
    monkeypatch.setattr("eafe.fpe.labelling._TREES", 8)
    monkeypatch.setattr("eafe.fpe.labelling._RANDOM", 16)
    monkeypatch.setattr("eafe.fpe.labelling._BRED", 8)
    monkeypatch.setattr("eafe.fpe.labelling._CLOSER_LOOKS", ((0.022, 0.06, 1),))


@pytest.fixture(autouse=True)
def _forget_registered_operators():
    operators, registered = dict(OPERATORS), list(REGISTERED)
    yield
    OPERATORS.clear()
    OPERATORS.update(operators)
    REGISTERED[:] = registered


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Fill the kernels' disk cache before xdist starts its workers, or each would compile them."""
    if session.config.pluginmanager.has_plugin("dsession"):
        from eafe import FeatureEngineer

        helper = subprocess.Popen([sys.executable, "-c", _ON_ANOTHER_CORE])
        X, y = _customers(100)
        brief = {"rounds": 1, "stage1_epochs": 2, "stage2_epochs": 1}
        for target in (y, y > y.median(), pd.qcut(y, 3, labels=False)):
            FeatureEngineer(options=brief).fit(X, target)
        FeatureEngineer(preset="paper", options=brief | {"batch_size": 1}).fit(X, y)
        assert helper.wait() == 0
