"""Records of sets and their gains, and the files that keep them."""

import hashlib
import json
import math
from pathlib import Path

from eafe.agents.base import Job
from eafe.agents.sets.kit import Columns
from eafe.agents.sets.search import parse_all
from eafe.errors import InputError
from eafe.files import atomic

FORMAT, VERSION = "eafe records", 1
type Records = dict[Columns, float]
"""Sets of new features, each with what it gains beside all the given columns."""


def as_lists(records: Records) -> list[list]:
    """Records as JSON values."""
    return [[list(features), gain] for features, gain in records.items()]


def from_lists(lists: list[list]) -> Records:
    """Records from what `as_lists` gave."""
    return {parse_all(formulas): float(gain) for formulas, gain in lists}


def records_path(folder: str, collector: str, job: Job) -> Path:
    """The file for exactly these rows and rules.

    Records from other rows would tell a search about the fold that is to confirm its features.
    """
    table = job.table
    digest = hashlib.sha256(repr((table.columns, table.target.labels, job.rules)).encode())
    for array in (table.values[:], table.target.values, table.groups, table.times):
        digest.update(b"-" if array is None else array.tobytes())
    return Path(folder) / f"{collector}-{digest.hexdigest()[:16]}.json"


def save_records(records: Records, path: Path) -> None:
    """Write records as JSON."""
    content = {"format": FORMAT, "version": VERSION, "records": as_lists(records)}
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content) + "\n", "utf-8")


def load_records(path: Path) -> Records:
    """The records saved at `path`, if any. Its folder is made now, to fail before any work."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            return {}
        content = json.loads(path.read_bytes())
        if (content["format"], content["version"]) != (FORMAT, VERSION):
            raise ValueError(f"this eafe reads {FORMAT!r} version {VERSION}")
        records = from_lists(content["records"])
        if not all(map(math.isfinite, records.values())):
            raise ValueError("a gain is not a number")
    except (OSError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"Cannot use {path} for records: {error}.") from None
    return records
