"""The state of a run's searches, as one .npz file: a JSON document and the arrays that it names."""

import hashlib
import io
import json
import zipfile
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from eafe.agents.base import State
from eafe.data import Table
from eafe.errors import InputError
from eafe.features.operator import REGISTERED
from eafe.files import atomic
from eafe.search.settings import Settings

FORMAT, VERSION = "eafe checkpoint", 1
_ARRAY = "\0array"  # No state has this key.
_DAMAGE = (zipfile.BadZipFile, EOFError, LookupError, TypeError, ValueError, RuntimeError)


@dataclass
class Checkpoint:
    """All that a run needs to go on, and to tell that it is the same run.

    Attributes
    ----------
    data, settings
        From `digest` and `flat_settings`.
    budget : float, optional
        What was left of the time budget when the searches began.
    states, logged : dict
        By search: its state, and the size of its TensorBoard file at that state.
    """

    data: str
    settings: dict[str, Any]
    budget: float | None = None
    states: dict[str, State] = field(default_factory=dict)
    logged: dict[str, int] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        """Write the file, atomically."""
        arrays: dict[str, Any] = {}

        def stand_in(value: np.ndarray | np.generic) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            arrays[name := f"array_{len(arrays)}"] = value
            return {_ARRAY: name}

        text = json.dumps({"format": FORMAT, "version": VERSION} | vars(self), default=stand_in)
        with atomic(path) as scratch, scratch.open("wb") as file:
            np.savez(file, json=np.frombuffer(text.encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        """Read a file. Nothing in it is run as code."""
        try:
            with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as arrays:
                content = json.loads(
                    arrays["json"].tobytes(),
                    object_hook=lambda found: arrays[found[_ARRAY]] if _ARRAY in found else found,
                )
            kind = content.pop("format"), content.pop("version")
            if kind == (FORMAT, VERSION):
                return cls(**content)
        except _DAMAGE:
            raise InputError(
                f"{path} is damaged, or not a checkpoint. Remove it to resume from the start."
            ) from None
        raise InputError(
            f"{path} has checkpoint format {kind[1]!r}, but this eafe reads format {VERSION}. "
            "If a newer eafe wrote it, upgrade."
        )

    def resume_from(self, path: Path) -> Checkpoint:
        """The stored checkpoint, if its settings and data are the same as this one's."""
        stored = self.load(path)
        for name in self.settings | stored.settings:
            if (before := stored.settings.get(name)) != (now := self.settings.get(name)):
                raise InputError(
                    f"{path.parent} was started with {name} {before}, not {now}. "
                    "A resumed run keeps its settings."
                )
        if stored.data != self.data:
            raise InputError(
                f"The data, or the way it is read, has changed since {path.parent} was started. "
                "Start a new run."
            )
        return stored


def digest(table: Table) -> str:
    """A hash of all that a search sees of its table."""
    described = [each.to_dict() for each in (*table.columns, *table.unused)], table.target.labels
    found = hashlib.sha256(json.dumps(described).encode())
    for values in chain(table.values, (table.target.values, table.groups, table.times)):
        found.update(b"none" if values is None else np.ascontiguousarray(values).data)
    return found.hexdigest()


def flat_settings(settings: Settings) -> dict[str, Any]:
    """Every setting that decides a result, as a number, a boolean or text."""
    parts = vars(settings), asdict(settings.method_settings()), {"imported": tuple(REGISTERED)}
    flat: dict[str, Any] = {}
    for name, value in (each for part in parts for each in part.items()):
        if name not in ("options", "n_jobs", "executor") and value not in (None, ()):
            flat.setdefault(name, ",".join(map(str, value)) if isinstance(value, tuple) else value)
    return flat
