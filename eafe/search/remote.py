"""A search on another process's worker, watched by a monitor in this one."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from eafe.agents.base import Log, State
from eafe.agents.methods import get_method
from eafe.data import Table
from eafe.search.runner import Monitor
from eafe.search.settings import Settings
from eafe.workers import IMPORTING, Abandoned, Line, RemoteWorkers

type Task[Found] = Callable[[Table, Settings, float, Monitor], Found]
"""Runs one search on a table, within some seconds."""

_PAUSE_SECONDS = 1.0


class _News(NamedTuple):
    logs: dict[int, Log]  # by epoch
    state: State  # after the last of them


def search_remotely[Found](
    workers: RemoteWorkers,
    shared: Any,
    table: Table,
    task: Task[Found],
    settings: Settings,
    seconds: float,
    monitor: Monitor,
    number: int,
    is_overdue: Callable[[], bool],
) -> Found:
    """Run the task on a worker. If stopped or overdue, end it here from the last state heard."""
    latest = monitor.saved_state(number)

    def hear(news: _News | None) -> None:
        nonlocal latest
        # A worker that takes over from a dead one goes through the same epochs again.
        known = len(latest["curve"]) if latest else 0
        if news and (logs := {epoch: x for epoch, x in news.logs.items() if epoch > known}):
            latest = news.state
            monitor.on_epochs(number, logs, lambda: news.state)

    there = partial(_on_worker, task, replace(settings, executor=None), seconds, latest)
    try:
        found, news = workers.call(
            there, shared, hear, lambda: monitor.should_stop() or is_overdue()
        )
    except Abandoned:
        if not (monitor.should_stop() or is_overdue()):
            raise
        return task(table, settings, seconds, _Ended(latest))
    hear(news)
    return found


def _on_worker[Found](
    task: Task[Found],
    settings: Settings,
    seconds: float,
    saved: State | None,
    table: Table,
    line: Line,
) -> tuple[Found, _News | None]:
    start, relay = time.perf_counter(), _Relay(saved, line)
    with IMPORTING:
        settings = replace(settings)  # Checks the device on this machine.
        get_method(settings.method).load()
    return task(table, settings, seconds - (time.perf_counter() - start), relay), relay.news(0)


class _Ended(Monitor):
    """Lets a search do no more than propose from a saved state."""

    def __init__(self, saved: State | None) -> None:
        self._saved = saved

    def should_stop(self) -> bool:
        return True

    def saved_state(self, search: int) -> State | None:
        return self._saved


class _Relay(Monitor):
    """On a worker: passes the epochs down the line, about once a second."""

    def __init__(self, saved: State | None, line: Line) -> None:
        self._saved, self._line = saved, line
        self._logs: dict[int, Log] = {}
        self._state: Callable[[], State] = dict
        self._sent, self._due = 0, 0.0

    def should_stop(self) -> bool:
        return self._line.is_cut()

    def saved_state(self, search: int) -> State | None:
        return self._saved

    def on_epoch(self, search: int, epoch: int, log: Log, state: Callable[[], State]) -> None:
        self._logs[epoch], self._state = log, state
        if time.perf_counter() >= self._due:
            if self._line.send(self.news(self._sent)):
                self._sent = epoch
            self._due = time.perf_counter() + _PAUSE_SECONDS

    def news(self, after: int) -> _News | None:
        """The epochs after the given one."""
        logs = {epoch: log for epoch, log in self._logs.items() if epoch > after}
        return _News(logs, self._state()) if logs else None
