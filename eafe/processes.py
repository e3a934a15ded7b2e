"""This process and a few more. Much of a search is Python, which threads cannot share."""

import gc
import math
import os
import signal
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any

from joblib.externals import loky

from eafe.memory import RARELY
from eafe.workers import Abandoned, RemoteWorkers, Workers

_MOST = 4  # Each process holds its own torch and numba, about 700 MB.
_IDLE_SECONDS = 300
_POLL_SECONDS = 0.02
_EXECUTORS: dict[tuple[int, int], Any] = {}  # by parent and number


class Processes(Workers):
    """This process starts on the work at once. The others join in when they have run `prepare`.

    So their start-up never makes it wait. They stay for a while, for the next fit.
    """

    def __init__(self, slots: int, prepare: Callable[[], object]) -> None:
        super().__init__(min(slots, _MOST))
        self._ready: list[futures.Future[object]] = []
        with suppress(OSError, NotImplementedError):  # Some sandboxes allow no processes.
            self._ready = [_start(number, prepare) for number in range(self.slots - 1)]

    def spread[Result](self, work: Callable[[int, Workers], Result], count: int) -> list[Result]:
        waiting, found, failed = SimpleQueue[int](), dict[int, Result](), Event()
        for item in range(count):
            waiting.put(item)

        def drain(place: Workers) -> None:
            with suppress(Empty):
                while not failed.is_set():
                    item = waiting.get_nowait()
                    found[item] = work(item, place)

        def serve(number: int) -> None:
            # A process is slow on its first item, so the last one is not worth giving it.
            while waiting.qsize() > 1 and not failed.is_set():
                if futures.wait([self._ready[number]], _POLL_SECONDS).done:
                    with suppress(Abandoned, RuntimeError):
                        drain(places[number])
                    return

        places = [_Process(number) for number in range(len(self._ready))]
        with futures.ThreadPoolExecutor(self.slots) as threads:
            serving = [threads.submit(serve, number) for number in range(len(places))]
            try:
                drain(self)
                for each in serving:
                    each.result()
            except BaseException:
                failed.set()
                for place in places:
                    place.close()
                raise
        # What another process left undone, as by dying, is done here.
        return [found[item] if item in found else work(item, self) for item in range(count)]


class _Process(RemoteWorkers):
    """One other process. A call cannot be taken back, so abandoning it ends the process."""

    def __init__(self, number: int) -> None:
        super().__init__(_executor(number), 1)

    def _withdraw(self, future: Any) -> None:
        # Ending with a cancelled or a waiting call crashes loky's thread, and may hang our exit.
        while not (future.running() or future.done()):
            time.sleep(_POLL_SECONDS)
        self._executor.shutdown(kill_workers=True)


def dismiss() -> None:
    """End the processes that earlier fits have left. A fit that is using one does its work anew."""
    for number in range(_MOST):
        if executor := _EXECUTORS.pop((os.getpid(), number), None):
            executor.shutdown(kill_workers=True)


def _start(number: int, prepare: Callable[[], object]) -> futures.Future[object]:
    try:
        return _executor(number).submit(prepare)
    except RuntimeError:  # It has died, or was ended.
        _EXECUTORS.pop((os.getpid(), number), None)
        return _executor(number).submit(prepare)


def _executor(number: int) -> Any:
    parent = os.getpid()
    if (parent, number) not in _EXECUTORS:
        _EXECUTORS[parent, number] = loky.ProcessPoolExecutor(
            1, timeout=_IDLE_SECONDS, initializer=_obey, initargs=(parent,)
        )
    return _EXECUTORS[parent, number]


def _obey(parent: int) -> None:
    """Set a new process up: it leaves Ctrl-C to the parent, and never outlives it."""

    def watch() -> None:
        while os.getppid() == started_by:
            time.sleep(0.2)
        os._exit(1)

    started_by = parent if os.name == "posix" else os.getppid()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A search's caches are bounded, but loky would take them for a leak, restart us and warn.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    gc.set_threshold(RARELY)
    Thread(target=watch, daemon=True).start()
