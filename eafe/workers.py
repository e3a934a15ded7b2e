"""Where calls run: on this process's threads, on an executor, or on a Dask cluster."""

import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from functools import partial
from threading import Condition, Lock
from typing import Any

import cloudpickle

from eafe.errors import InputError
from eafe.features.operator import BUILT_IN, OPERATORS, REGISTERED
from eafe.numerics.threads import thread_map

POLL_SECONDS = 0.1
IMPORTING = Lock()
"""Held on a worker while code loads, which several threads must not do at once."""
_IMPORT_ID = uuid.uuid4()


class Abandoned(Exception):
    """The caller stopped waiting for a call."""


class Line:
    """A running call's link to its caller. This one, for a plain executor, carries nothing."""

    def send(self, news: Any) -> bool:
        """Tell the caller how the call is going, and return whether that worked."""
        return True

    def is_cut(self) -> bool:
        """Whether the caller has stopped waiting."""
        return False


class Workers:
    """This process's threads. `slots` is how many calls can run at once."""

    def __init__(self, slots: int) -> None:
        self.slots = slots

    def share(self, value: Any) -> Any:
        """What to pass to calls in place of a large value."""
        return value

    def map(self, function: Callable[[Any], Any], shared: Sequence[Any]) -> list[Any]:
        """The function of each value from `share`."""
        return thread_map(function, shared, self.slots)

    def spread[Result](self, work: Callable[[int, Workers], Result], count: int) -> list[Result]:
        """`work(item, place)` for `count` numbered items. `place` is the workers to do it on."""
        return thread_map(lambda item: work(item, self), range(count), self.slots)


class RemoteWorkers(Workers):
    """Workers that may be in other processes, and so are sent the user's operators."""

    def __init__(self, executor: Any, slots: int) -> None:
        super().__init__(slots)
        self._executor, self._operators, self._closed = executor, _Operators(), False

    def map(self, function: Callable[[Any], Any], shared: Sequence[Any]) -> list[Any]:
        return super().map(partial(self.call, partial(_without_line, function)), shared)

    def call(
        self,
        function: Callable[[Any, Line], Any],
        shared: Any,
        hear: Callable[[Any], None] = lambda news: None,
        give_up: Callable[[], bool] = lambda: False,
    ) -> Any:
        """Run `function(value, line)` on a worker, and wait for its result.

        `hear` is given what the function sends. Once `give_up()`, this raises `Abandoned`.
        """
        if not (self._closed or give_up()):
            task = partial(_run, self._operators, _pack(function, "The settings"))
            with self._started(task, shared) as (future, wait):
                while not (self._closed or give_up()):
                    for news in wait():
                        hear(news)
                    if future.done():
                        return future.result()
        raise Abandoned

    def close(self) -> None:
        """Abandon every call. The executor stays open, since it is the user's."""
        self._closed = True

    @contextmanager
    def _started(self, task: Any, shared: Any) -> Iterator[tuple[Any, Callable[[], list[Any]]]]:
        """The task's future, and a function that waits briefly and returns the task's news."""
        future = self._executor.submit(task, shared, Line())

        def wait() -> list[Any]:
            futures.wait([future], POLL_SECONDS)
            return []

        try:
            yield future, wait
        finally:
            if not future.done():
                self._withdraw(future)

    def _withdraw(self, future: Any) -> None:
        future.cancel()


@contextmanager
def open_workers(executor: Any, n_threads: int) -> Iterator[Workers]:
    """The workers of a Dask client, a scheduler's address or an executor, or else threads."""
    dask = sys.modules.get("distributed")  # Whoever has a client has imported it.
    if executor is None:
        yield Workers(n_threads)
        return
    if isinstance(executor, futures.Executor):
        workers = RemoteWorkers(executor, getattr(executor, "_max_workers", n_threads))
    elif isinstance(executor, str) or (dask and isinstance(executor, dask.Client)):
        try:
            from eafe.cluster import Cluster
        except ImportError as error:
            raise InputError("A cluster needs Dask: pip install 'eafe[dask]'.") from error
        workers = Cluster(executor)
    else:
        raise InputError(
            "executor must be a Dask client, a scheduler's address or a "
            f"concurrent.futures.Executor, not {type(executor).__name__}."
        )
    try:
        yield workers
    finally:
        workers.close()


class _Operators:
    """The user's operators, on their way to a worker."""

    _turn, _running = Condition(), list[Any]()

    def __init__(self) -> None:
        self._origin, self._searched = (_IMPORT_ID, os.getpid()), list(REGISTERED)
        self._packed = {
            name: _pack(operator, f"The operator {name!r}")
            for name, operator in OPERATORS.items()
            if name not in BUILT_IN
        }

    @contextmanager
    def installed(self) -> Iterator[None]:
        """A process has one registry, so runs with different operators take turns on it."""
        content = self._packed, self._searched
        with self._turn:
            self._turn.wait_for(lambda: all(each == content for each in self._running))
            if not self._running and self._origin != (_IMPORT_ID, os.getpid()):
                for name, packed in self._packed.items():
                    OPERATORS[name] = _unpack(packed, f"the operator {name!r}")
                REGISTERED[:] = self._searched
            self._running.append(content)
        try:
            yield
        finally:
            with self._turn:
                self._running.pop()
                self._turn.notify_all()


def _run(operators: _Operators, function: bytes, value: Any, line: Line) -> Any:
    with IMPORTING:
        loaded = _unpack(function, "the settings")
    with operators.installed():
        return loaded(value, line)


def _without_line(function: Callable[[Any], Any], value: Any, line: Line) -> Any:
    return function(value)


def _pack(value: Any, name: str) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except (pickle.PicklingError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} cannot be sent to the workers: {error}.") from error


def _unpack(packed: bytes, name: str) -> Any:
    try:
        return pickle.loads(packed)
    except (ImportError, AttributeError) as error:
        raise InputError(f"A worker cannot load {name}: {error}.") from error
