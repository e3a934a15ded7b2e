"""Ctrl-C and SIGTERM as a request to stop in good order."""

import os
import signal
import time
from contextlib import suppress
from typing import Any, Self

# Wrappers such as `timeout` and `make` pass one request on twice, within moments.
_ECHO_SECONDS = 1.0


class StopRequest:
    """While entered, notes the first signal. A later one ends the process at once."""

    def __init__(self) -> None:
        self.signal = 0
        self._since = 0.0

    def __call__(self) -> bool:
        return bool(self.signal)

    def __enter__(self) -> Self:
        self._handlers = {x: signal.signal(x, self._note) for x in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *error: Any) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _note(self, number: int, frame: Any) -> None:
        if not self.signal:
            self.signal, self._since = number, time.monotonic()
            with suppress(OSError):  # Not print, which the signal may have interrupted.
                os.write(2, b"\nStopping with the best so far. Ctrl-C again quits at once.\n")
        elif time.monotonic() - self._since > _ECHO_SECONDS:
            os._exit(128 + number)  # Safe, since a run survives kill -9.
