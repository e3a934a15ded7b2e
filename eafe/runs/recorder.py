"""The monitor that keeps a run's checkpoint and events up to date."""

import time
from collections.abc import Callable, Mapping
from threading import Lock

from eafe.agents.base import Log, State
from eafe.runs.checkpoint import Checkpoint
from eafe.runs.events import EventFile
from eafe.runs.folder import RunFolder
from eafe.search.result import Result
from eafe.search.runner import Monitor

_PAUSE_SECONDS = 1.0
_MOST_SHARE = 0.02  # Of the time, on a slow disk or with a large state.


class Recorder(Monitor):
    """Notes each epoch in memory, and writes to the folder about once a second.

    Parameters
    ----------
    show : callable
        Is given a search's number, the share of it that is done, and its status in words.
    """

    def __init__(
        self,
        folder: RunFolder,
        checkpoint: Checkpoint,
        stop: Callable[[], bool],
        show: Callable[[int, float, str], None],
    ) -> None:
        self._folder, self._checkpoint, self._stop, self._show = folder, checkpoint, stop, show
        self._lock, self._due = Lock(), 0.0
        self._events: dict[int, EventFile] = {}

    def should_stop(self) -> bool:
        return self._stop()

    def saved_state(self, search: int) -> State | None:
        if state := self._checkpoint.states.get(str(search)):
            self._show(search, state["progress"], "resumed")
        return state

    def on_epoch(self, search: int, epoch: int, log: Log, state: Callable[[], State]) -> None:
        self.on_epochs(search, {epoch: log}, state)

    def on_epochs(self, search: int, logs: Mapping[int, Log], state: Callable[[], State]) -> None:
        log = logs[max(logs)]
        # Taken every time, because a stop comes in mid-epoch, when there is no state to take.
        progress = float(log["charts/progress"])
        taken = state() | {"progress": progress}
        with self._lock:
            self._checkpoint.states[str(search)] = taken
            for epoch, each in logs.items():
                self._event_file(search).add(epoch, each)
            if time.monotonic() >= self._due:
                self._save()
        stage, best = log.get("charts/stage", 1), log.get("charts/best_score", float("nan"))
        self._show(search, progress, f"stage {stage}, search score {best:.4f}")

    def finish(self, result: Result) -> None:
        """Save the last states, and log the scores of a run that came to its end."""
        events = self._event_file(0)
        self._save()
        if not result.stopped:
            events.add(len(result.curves[0]) if result.curves else 0, _scores(result))
            events.flush()

    def _event_file(self, search: int) -> EventFile:
        if search not in self._events:
            size = self._checkpoint.logged.get(str(search), 0)
            events = self._events[search] = EventFile(self._folder.events(search), size)
            if not search and not events.size:
                events.add_settings(self._checkpoint.settings, self._folder.path.resolve().name)
        return self._events[search]

    def _save(self) -> None:
        began = time.monotonic()
        for search, events in self._events.items():
            events.flush()
            self._checkpoint.logged[str(search)] = events.size
        self._checkpoint.save(self._folder.checkpoint)
        self._due = began + max(_PAUSE_SECONDS, (time.monotonic() - began) / _MOST_SHARE)


def _scores(result: Result) -> Log:
    log: Log = {
        "result/verdict": result.verdict,
        "result/formulas": "\n".join(result.recipe.features),
        "result/features": len(result.recipe.features),
    }
    if result.search_score:
        log["result/search_score"] = result.search_score.score
    if held := result.held_out:
        log["result/held_out_gain"] = held.gain
        log |= {f"result/held_out_gain_{each.model}": each.gain for each in held.gains}
    return log
