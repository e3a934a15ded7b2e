"""Work that this process shares with others."""

import multiprocessing
import os
import time
from functools import partial

import pytest

from eafe import FeatureEngineer, processes
from eafe.processes import Processes
from eafe.search import crossfit, pipeline
from eafe.workers import Abandoned, RemoteWorkers


def ready():
    team = Processes(2, os.getpid)
    return team, team._ready[0].result(120)


def there_or_here(there):
    """Work whose first local item lasts until the other process has been given one."""
    given = []

    def work(item, place):
        if isinstance(place, RemoteWorkers):
            given.append(item)
            return item, place.call(there, None)
        while not given:
            time.sleep(0.01)
        return item, os.getpid()

    return work


def test_a_new_process_compiles_the_operators_before_it_is_given_a_search():
    def compiled_signatures():  # Local, so the other process need not import this file.
        from eafe.features.fitting import linear_weights, weakest_term
        from eafe.features.shapes import polylines, ridge_weights

        kernels = polylines, ridge_weights, linear_weights, weakest_term
        return [len(each.signatures) for each in kernels]

    processes.dismiss()
    Processes(2, partial(pipeline._prepare, "eafe"))._ready[0].result(120)
    assert processes._executor(0).submit(compiled_signatures).result(120) == [1, 1, 1, 1]


def test_items_are_shared_and_come_back_in_order():
    team, other = ready()
    items, places = zip(*team.spread(there_or_here(lambda *_: os.getpid()), 6))
    assert items == tuple(range(6))
    assert set(places) == {os.getpid(), other}


def test_the_work_of_a_process_that_dies_is_done_here_and_the_next_fit_gets_a_new_one():
    team, other = ready()
    found = team.spread(there_or_here(lambda *_: os._exit(1)), 4)
    assert found == [(item, os.getpid()) for item in range(4)]
    assert ready()[1] != other


def test_where_no_process_can_start_all_is_done_here(monkeypatch):
    def refuse(*_):
        raise OSError("Function not implemented")

    monkeypatch.setattr("eafe.processes._executor", refuse)
    team = Processes(2, os.getpid)
    assert team.spread(lambda item, place: place, 3) == [team] * 3


def test_an_error_here_ends_a_busy_process():
    team, other = ready()
    slow = there_or_here(lambda *_: time.sleep(600))

    def work(item, place):
        slow(item, place)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        team.spread(work, 4)
    assert ready()[1] != other


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_call_that_is_abandoned_before_it_began_ends_the_process_too():
    _, other = ready()
    for _ in range(8):  # More than the executor's queue holds.
        processes._executor(0).submit(time.sleep, 0.2)
    answers = iter([False, True])
    with pytest.raises(Abandoned):
        processes._Process(0).call(max, None, give_up=lambda: next(answers))
    assert other not in [each.pid for each in multiprocessing.active_children()]


def test_a_fit_on_two_processes_equals_one_on_one(customers, monkeypatch):
    remote, search_remotely = [], crossfit.search_remotely
    monkeypatch.setattr(
        crossfit, "search_remotely", lambda *given: remote.append(1) or search_remotely(*given)
    )
    Processes(2, partial(pipeline._load, "eafe"))._ready[0].result(120)
    X, y = customers(200)
    one, two = (FeatureEngineer(max_features=3, n_jobs=n, repeats=1).fit(X, y) for n in (1, 2))
    assert remote
    assert one.result_.held_out == two.result_.held_out
    assert one.transform(X).equals(two.transform(X))


def test_a_large_table_ends_idle_processes_and_gives_the_same_features(customers, monkeypatch):
    X, y = customers(500)
    brief = FeatureEngineer(n_jobs=2, repeats=1, options={"rounds": 1})
    expected, other = brief.fit_transform(X, y), ready()[1]
    for module in ("data.encoding", "search.pipeline"):
        monkeypatch.setattr(f"eafe.{module}.LARGE_ROWS", 100)
    assert brief.fit_transform(X, y).equals(expected)
    assert brief.recipe_.features
    assert ready()[1] != other
