"""Searches and labelling on executors, and on a real Dask scheduler with two worker processes."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from eafe import FeatureEngineer, InputError, Operator, Recipe, cluster, register_operator
from eafe.agents.base import Proposal
from eafe.cli import main
from eafe.data import make_table
from eafe.features import parse
from eafe.fpe.labelling import column_gains
from eafe.runs.checkpoint import Checkpoint
from eafe.runs.recorder import Recorder
from eafe.search import crossfit, pipeline
from eafe.search.pipeline import find_features
from eafe.search.runner import Monitor
from eafe.search.settings import Settings
from eafe.workers import open_workers

BRIEF = {"rounds": 1, "stage1_epochs": 2, "stage2_epochs": 1}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def rows(customers):
    X, y = customers(120)
    return X[["weight", "height", "visits"]], X["weight"] / X["height"] ** 2 + y / 20


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    found_at = ["--scheduler-file", str(folder / "scheduler.json")]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, *LOOPBACK, *found_at]
        return subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)

    started = [start("scheduler", "--port", "0")]
    started += [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with Client(scheduler_file=found_at[1], set_as_default=False, timeout=300) as client:
            client.wait_for_workers(2, 300)  # Three processes start slowly on a busy machine.
            workers = {each.pid: each for each in started[1:]}
            yield SimpleNamespace(
                client=client,
                address=client.scheduler.address,
                scheduler=started[0],
                workers=workers,
            )
    finally:
        for process in started:
            process.kill()
            process.wait()


def outcome(result):
    return result.to_dict() | {"seconds": None, "curves": [len(x) for x in result.curves]}


def test_a_cluster_finds_the_local_recipe_and_gets_the_table_once(dask, rows, monkeypatch):
    sent, submit = [], dask.client.submit

    def watched(function, *arguments, **options):
        sent.append(rows[0]["weight"].to_numpy().tobytes() in pickle.dumps((function, arguments)))
        return submit(function, *arguments, **options)

    monkeypatch.setattr(dask.client, "submit", watched)
    here = FeatureEngineer(options=BRIEF, repeats=1).fit(*rows)
    there = clone(clone(here).set_params(executor=dask.client)).fit(*rows)
    assert here.recipe_.features
    assert outcome(there.result_) == outcome(here.result_)
    assert (len(sent), sum(sent)) == (5, 1)
    assert pickle.loads(pickle.dumps(there)).transform(rows[0]).equals(here.transform(rows[0]))
    assert there.executor is dask.client


def test_operators_reach_the_workers_and_do_not_stay_for_the_next_run(dask, rows):
    def registered_there():
        def look(_):
            from eafe.features.operator import REGISTERED

            return list(REGISTERED)

        with open_workers(dask.client, 1) as workers:
            return workers.map(look, [0, 1])

    bmi = Operator("bmi", lambda a, b: a / b**2, Operator.operands * 2)
    register_operator(bmi)
    fitted = FeatureEngineer(options=BRIEF, operators=["bmi"], executor=dask.address).fit(*rows)
    assert "bmi(weight; height)" in fitted.recipe_.features
    assert registered_there() == [["bmi"]] * 2
    sys.modules["eafe.features.operator"].REGISTERED.clear()
    assert registered_there() == [[]] * 2


def test_an_operator_that_cannot_travel_is_refused_by_name(dask, rows, tmp_path, monkeypatch):
    engineer, lock = FeatureEngineer(options=BRIEF, executor=dask.client), threading.Lock()
    register_operator(Operator("mine", lambda x: x + lock.locked()))
    with pytest.raises(InputError, match="'mine' cannot be sent"):
        engineer.fit(*rows)
    (tmp_path / "only_here.py").write_text("def twice(x): return 2 * x")
    monkeypatch.syspath_prepend(tmp_path)
    register_operator(Operator("mine", __import__("only_here").twice))
    with pytest.raises(InputError, match=r"cannot load the operator 'mine'.*only_here"):
        engineer.fit(*rows)


def test_labels_are_the_local_ones(dask, customers):
    tables = [make_table(*customers(60, seed)) for seed in range(3)]
    with open_workers(dask.address, 1) as workers:
        found = workers.map(column_gains, [workers.share(each) for each in tables])
    np.testing.assert_array_equal(found, [column_gains(each) for each in tables])


@pytest.fixture
def train(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows[0].assign(y=rows[1]).to_csv("rows.csv", index=False)
    brief = ["--rounds", "1", "--stage1-epochs", "2", "--repeats", "1"]
    return ["train", "--data", "rows.csv", "--target", "y", *brief]


def rewards(folder):
    readers = (EventAccumulator(str(x)).Reload() for x in sorted(Path(folder).rglob("events.*")))
    return [[(x.step, x.value) for x in each.Scalars("charts/reward")] for each in readers]


def test_ctrl_c_leaves_a_recipe_and_the_run_resumes_on_the_cluster(dask, train, monkeypatch):
    assert main([*train, "--run-dir", "here"]) == 0
    on_epochs, there = Recorder.on_epochs, ["--run-dir", "there", "--cluster", dask.address]

    def then_interrupt(*arguments):
        on_epochs(*arguments)
        os.kill(os.getpid(), signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(Recorder, "on_epochs", then_interrupt)
        patch.setattr("eafe.cli.signals._ECHO_SECONDS", 1e9)
        assert main([*train, *there]) == 130
    assert Recipe.load("there/recipe.json").task == "regression"
    assert Checkpoint.load(Path("there/checkpoint.npz")).states
    assert dask.address not in Path("there/settings.json").read_text()
    assert main(["train", "--resume", *there]) == 0
    assert Path("there/recipe.json").read_bytes() == Path("here/recipe.json").read_bytes()
    assert rewards("there") == rewards("here")
    assert len(rewards("there")) == 4
    assert not json.loads(Path("there/result.json").read_bytes())["stopped"]


def test_a_budget_holds_when_the_clocks_disagree(dask, rows, monkeypatch):
    for module in (pipeline, crossfit):  # The workers are a day ahead.
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() - 86_400))
    options = BRIEF | {"stretch": False}
    fitted = FeatureEngineer(time_budget=60, options=options, executor=dask.client).fit(*rows)
    assert [len(each) for each in fitted.result_.curves] == [3] * 8


def test_a_worker_killed_in_mid_search_changes_nothing(dask, rows):
    class Killer(Monitor):
        def __init__(self):
            self.epochs, self.victim = [], None

        def on_epoch(self, search, epoch, log, state):
            self.epochs.append((search, epoch))
            if (search, epoch) == (0, 1):
                busy = [name for name, tasks in dask.client.processing().items() if tasks]
                self.victim = dask.workers[dask.client.run(os.getpid, workers=busy)[busy[0]]]
                self.victim.kill()

    table, options, killer = make_table(*rows), BRIEF | {"stage1_epochs": 30}, Killer()
    there = find_features(table, Settings(options=options, repeats=1, executor=dask.client), killer)
    assert killer.victim.wait() == -signal.SIGKILL
    assert outcome(there) == outcome(find_features(table, Settings(options=options, repeats=1)))
    assert sorted(killer.epochs) == [(i, j + 1) for i in range(4) for j in range(31)]


def test_a_busy_scheduler_is_waited_for(dask, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    dask.scheduler.send_signal(signal.SIGSTOP)
    threading.Timer(1, dask.scheduler.send_signal, [signal.SIGCONT]).start()
    with open_workers(dask.address, 1) as workers:
        assert workers.map(abs, [-1]) == [1]


def test_a_closed_port_gives_one_clear_line(train, capsys):
    with socket.socket() as closed:  # Bound, so that it stays ours, but not listening.
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert main([*train, "--run-dir", "run", "--cluster", address]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert f"No Dask scheduler answers at '{address}'" in line
    assert not Path("run").exists()


def test_without_dask_only_a_cluster_fails_and_it_names_the_extra(rows, monkeypatch):
    monkeypatch.delitem(sys.modules, "eafe.cluster")
    for name in ("dask", "distributed"):
        monkeypatch.setitem(sys.modules, name, None)
    assert FeatureEngineer(options=BRIEF).fit(*rows).recipe_.features
    with pytest.raises(InputError, match=r"eafe\[dask\]"):
        FeatureEngineer(executor="never dialled").fit(*rows)


def test_a_plain_executor_serves_a_grid_search(rows):
    def scores(executor):
        steps = make_pipeline(FeatureEngineer(options=BRIEF, repeats=1, executor=executor), Ridge())
        grid = GridSearchCV(steps, {"ridge__alpha": [1]}, cv=2, refit=False, error_score="raise")
        return grid.fit(*rows).cv_results_["mean_test_score"]

    with ThreadPoolExecutor(1) as pool:
        calls, submit = [], pool.submit
        pool.submit = lambda *task: calls.append(task) or submit(*task)
        assert scores(pool) == scores(None)
    assert len(calls) == 8


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"executor": 4}, "not int"),
        ({"repeats": 0}, "from 1 up"),
        ({"repeats": 2, "preset": "paper"}, "one search"),
    ],
)
def test_bad_settings_are_refused(rows, given, cause):
    with pytest.raises(InputError, match=cause):
        FeatureEngineer(**given).fit(*rows)


def test_repeats_use_other_folds_and_count_each_row_once(monkeypatch):
    seen = {}

    def fixed_search(table, settings, number, *rest):
        seen[number] = table.target.values.tobytes()
        return Proposal((parse("x0 * x1"),)), []

    monkeypatch.setattr(crossfit, "run_search", fixed_search)
    X = np.random.default_rng(0).normal(size=(1200, 3))
    table = make_table(X[:, :2], X[:, 0] * X[:, 1] + X[:, 2])
    one, four = (
        find_features(table, Settings(model="linear", repeats=n, n_jobs=1)).held_out for n in (1, 4)
    )
    assert len(set(seen.values())) == 16
    assert one.n_rows == four.n_rows == 1200
    # Taken for new rows, four times as many would halve the interval.
    assert four.high - four.low == pytest.approx(one.high - one.low, rel=0.25)
