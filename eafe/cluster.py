"""Workers on a Dask cluster. Only this module imports Dask."""

import asyncio
import pickle
import socket
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

import dask
from distributed import Client, KilledWorker, Queue, Reschedule, get_worker
from distributed.comm import get_address_host_port

from eafe.errors import InputError
from eafe.workers import POLL_SECONDS, Line, RemoteWorkers

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 20
_ON_DEMAND = 32  # Calls offered at once to a client's cluster that has no workers yet.


class Cluster(RemoteWorkers):
    """The workers of a client, or of the scheduler at an address."""

    def __init__(self, given: Client | str) -> None:
        self._own = ExitStack()
        client = self._own.enter_context(_connected(given)) if isinstance(given, str) else given
        if client.status != "running":
            raise InputError(f"The Dask client is {client.status}.")
        threads = [(turn, name) for name, n in client.nthreads().items() for turn in range(n)]
        places: list[Any] = [name for _, name in sorted(threads)] or [None] * _ON_DEMAND
        super().__init__(client, len(places))
        # Left to itself, Dask would queue every call on the worker that holds the table.
        self._free: SimpleQueue[Any] = SimpleQueue()
        for place in places:
            self._free.put(place)

    def share(self, value: Any) -> Any:
        # As a task, which the scheduler keeps. Scattered data would be lost with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return self._executor.submit(pickle.loads, pickle.dumps(value), key=_name("table"))

    def close(self) -> None:
        super().close()
        # A call gives its place back once it has withdrawn its task, which needs the client.
        for place in [self._free.get() for _ in range(self.slots)]:
            self._free.put(place)
        self._own.close()

    @contextmanager
    def _started(self, task: Any, shared: Any) -> Iterator[tuple[Any, Callable[[], list[Any]]]]:
        client, name = self._executor, _name("call")
        try:
            with ExitStack() as cleanup:
                cleanup.callback(self._free.put, place := self._free.get())
                queue = Queue(name, client)
                cleanup.callback(_quietly, queue.close)
                where = {"workers": [place], "allow_other_workers": True} if place else {}
                future = client.submit(partial(_on_worker, task), shared, key=name, **where)
                cleanup.callback(future.release)

                def news() -> list[Any]:
                    with suppress(TimeoutError):
                        future.exception(POLL_SECONDS)
                    return [pickle.loads(each) for each in queue.get(batch=True)]

                yield future, news
        except KilledWorker as error:
            raise InputError("Every worker that took a task died. See their logs.") from error
        except (CancelledError, OSError, RuntimeError) as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise InputError("The connection to the Dask scheduler was lost.") from error


class _DaskLine(Line):
    def __init__(self) -> None:
        self._worker: Any = get_worker()
        self._task = self._worker.state.tasks[self._worker.get_current_task()]
        self._was_cut = False

    def send(self, news: Any) -> bool:
        # Not `Queue.put`, which waits for ever on a worker that is shutting down.
        put = self._worker.scheduler.queue_put(name=self._task.key, data=pickle.dumps(news))
        with suppress(OSError, KeyError, CancelledError):  # The scheduler or the queue is gone.
            loop = self._worker.loop.asyncio_loop
            asyncio.run_coroutine_threadsafe(put, loop).result(_CONNECT_SECONDS)
            return True
        return False

    def is_cut(self) -> bool:
        # Dask cannot stop a thread, but it marks a task that no living client wants.
        self._was_cut = self._was_cut or self._task.state == "cancelled"
        return self._was_cut


def _on_worker(task: Callable[[Any, Line], Any], value: Any) -> Any:
    result = task(value, line := _DaskLine())
    if line.is_cut():  # The scheduler may want the task again, but not one that ended early.
        raise Reschedule
    return result


@contextmanager
def _connected(address: str) -> Iterator[Client]:
    try:
        # The system takes the call even for a scheduler that is too busy to answer at once.
        socket.create_connection(get_address_host_port(address), _CONNECT_SECONDS).close()
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        cause = str(error) or "timed out"
        raise InputError(f"No Dask scheduler answers at {address!r}: {cause}.") from error
    try:
        try:
            client.wait_for_workers(1, _WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address!r} has no workers.") from None
        yield client
    finally:
        client.close()


def _name(kind: str) -> str:
    return f"eafe_{kind}-{uuid.uuid4().hex}"


def _quietly(close: Callable[[], None]) -> None:
    with suppress(OSError):  # The scheduler may be gone.
        close()
