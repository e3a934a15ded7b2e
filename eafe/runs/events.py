"""TensorBoard's event files.

TensorBoard's own writer cannot go back to a checkpoint, and sums its checksums in Python.
"""

import struct
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import google_crc32c
from tensorboard.compat.proto import event_pb2, types_pb2
from tensorboard.plugins.hparams.summary_v2 import hparams_pb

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
        self._path, self._held = path, bytearray()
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
        if self._held:
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                file.truncate(self.size)
                self.size += file.write(self._held)
            self._held.clear()

    def _add(self, event: Any) -> None:
        event.wall_time = time.time()
        content = event.SerializeToString()
        for part in (struct.pack("<Q", len(content)), content):
            crc = google_crc32c.value(part)
            masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
            self._held += part + struct.pack("<I", masked)
