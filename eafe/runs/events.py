"""TensorBoard's event files. Its own file writer cannot go back to a checkpoint."""

import io
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboard.compat.proto import event_pb2, types_pb2
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from eafe.agents.base import Log


class EventFile:
    """One search's events, held back until `flush`.

    Parameters
    ----------
    size : int
        How much of an earlier file to keep. What follows was logged after its checkpoint, and
        will be logged again.
    """

    def __init__(self, path: Path, size: int = 0) -> None:
        self._path, self._held = path, io.BytesIO()
        self._texts: dict[str, str] = {}
        self.size = size if path.is_file() and path.stat().st_size >= size else 0
        if not self.size:
            self._add(event_pb2.Event(file_version="brain.Event:2"))

    def add_settings(self, settings: Mapping[str, Any], run: str) -> None:
        """Log the settings as hparams."""
        self._add(event_pb2.Event(summary=hparams_pb(dict(settings), trial_id=run)))

    def add(self, step: int, log: Log) -> None:
        """Log every number, and each text that has changed."""
        event = event_pb2.Event(step=step)
        for tag, value in log.items():
            if not isinstance(value, str):
                event.summary.value.add(tag=tag, simple_value=value)
            elif value != self._texts.get(tag):
                self._texts[tag] = value
                entry = event.summary.value.add(tag=tag)
                entry.metadata.plugin_data.plugin_name = "text"
                entry.tensor.dtype = types_pb2.DT_STRING
                # TensorBoard renders Markdown, in which only an indented block is left as it is.
                block = "".join(f"    {line}\n" for line in value.splitlines() or ["(none)"])
                entry.tensor.string_val.append(block.encode())
        self._add(event)

    def flush(self) -> None:
        """Write what is held, and bring `size` up to date."""
        if held := self._held.getvalue():
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                file.truncate(self.size)
                self.size += file.write(held)
            self._held = io.BytesIO()

    def _add(self, event: Any) -> None:
        event.wall_time = time.time()
        RecordWriter(self._held).write(event.SerializeToString())
