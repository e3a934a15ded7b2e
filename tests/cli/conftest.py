import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from eafe import Recipe
from eafe.cli import main
from eafe.data import make_table

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def eafe(capsys):
    """Runs a command in this process, and expects it to succeed."""

    def run(*words):
        status = main([*map(str, words)])
        out, err = capsys.readouterr()
        assert status == 0, err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture
def refused(capsys):
    """Runs a command that must fail with one line, and returns that line."""

    def run(*words):
        assert main([*map(str, words)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run


@pytest.fixture
def spawn():
    """Starts Python with these arguments in a process of its own."""
    started = []

    def start(*words, **variables):
        environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        started.append(subprocess.Popen([sys.executable, *words], env=environment, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(scope="session")
def data(customers, tmp_path_factory):
    """A CSV file whose target, risk, has features to find."""
    X, y = customers(240)
    path = tmp_path_factory.mktemp("data") / "customers.csv"
    X.assign(risk=y).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def brief():
    """The options of four searches of three epochs."""
    epochs = ["--rounds", "1", "--stage1-epochs", "2", "--stage2-epochs", "1"]
    return [*epochs, "--repeats", "1", "--jobs", "1"]


@pytest.fixture
def train(data, brief):
    """A short `train` command on the sample file, into the folder `run`."""
    return ["train", "--data", str(data), "--target", "risk", *brief, "--run-dir", "run"]


@pytest.fixture
def recipe(customers):
    """A recipe with known formulas, saved as recipe.json."""
    formulas = ["weight / height", "target_mean(city)", "days_between(paid; joined)"]
    made = Recipe.fit(make_table(*customers(240)), formulas)
    made.save("recipe.json")
    return made
