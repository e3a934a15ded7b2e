"""The folder of one run, held by one process at a time."""

import json
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from eafe.errors import InputError
from eafe.files import atomic

RUNS = Path("runs")


class RunFolder:
    """The paths of a run's files, and the right to write them."""

    def __init__(self, path: Path, is_new: bool = False) -> None:
        self.path, self._is_new = path, is_new or not path.exists()
        self.settings, self.checkpoint = path / "settings.json", path / "checkpoint.npz"
        self.recipe, self.result = path / "recipe.json", path / "result.json"
        self.report, self._lock = path / "report.html", path / ".lock"
        self._files = (self.settings, self.checkpoint, self.recipe, self.result, self.report)

    def events(self, search: int) -> Path:
        """A search's TensorBoard file. TensorBoard draws one curve for each folder."""
        folder = self.path / f"search_{search + 1}" if search else self.path
        return folder / "events.out.tfevents.eafe"

    @contextmanager
    def started(self, arguments: Mapping[str, Any]) -> Iterator[None]:
        """Hold the folder for a new run. One that fails before any work leaves nothing behind."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._held():
            if taken := [each.name for each in (*self._files, self.events(0)) if each.exists()]:
                raise InputError(
                    f"{self.path} holds a {taken[0]} already. Choose another --run-dir, or go on "
                    "with that run with --resume."
                )
            self.store(arguments)
            try:
                yield
            except Exception:
                if not self.checkpoint.exists():
                    self._remove()
                raise

    @contextmanager
    def resumed(self) -> Iterator[None]:
        """Hold the folder of an earlier run."""
        if not self.settings.is_file():
            raise InputError(f"{self.path} holds no run to resume.")
        with self._held():
            for each in self._files:  # What a killed process was writing.
                for scratch in self.path.glob(f".{'[0-9a-f]' * 8}.{each.name}"):
                    scratch.unlink()
            yield

    def store(self, arguments: Mapping[str, Any]) -> None:
        """Keep the arguments, for `--resume`."""
        with atomic(self.settings) as scratch:
            scratch.write_text(json.dumps(arguments, indent=1) + "\n")

    def arguments(self) -> dict[str, Any]:
        """The arguments that the run was started with."""
        return _read(self.settings)

    def verdict(self) -> str | None:
        """The result in one sentence, if the run came to its end."""
        result = _read(self.result) if self.result.exists() and self.recipe.exists() else {}
        return None if result.get("stopped") else result.get("verdict")

    @contextmanager
    def _held(self) -> Iterator[None]:
        lock = FileLock(self._lock, timeout=0)  # The system frees it when a process dies.
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Another process is running in {self.path}.") from None
        try:
            yield
        finally:
            lock.release()

    def _remove(self) -> None:
        self.settings.unlink()
        with suppress(OSError):
            self._lock.unlink()
            if self._is_new:
                self.path.rmdir()


def new_run(data: Path) -> RunFolder:
    """A folder under `runs/` that no other run has, named after the time and the table."""
    table = re.sub(r"\W+", "_", data.name.partition(".")[0])[:40]
    name = f"{time.strftime('%Y%m%d-%H%M%S')}-{table}"
    RUNS.mkdir(exist_ok=True)
    path, numbers = RUNS / name, count(2)
    while True:
        try:
            path.mkdir()
        except FileExistsError:
            path = RUNS / f"{name}-{next(numbers)}"
        else:
            return RunFolder(path, is_new=True)


def latest_run() -> Path:
    """The run under `runs/` that was started last."""
    if not (started := list(RUNS.glob("*/settings.json"))):
        raise InputError(f"There is no run under {RUNS}/ to resume. Name one with --run-dir.")
    return max(started, key=lambda path: (path.stat().st_mtime_ns, path.parent.name)).parent


def _read(path: Path) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    raise InputError(f"{path} is damaged: it is not the JSON that the run wrote.")
