"""Whether text holds numbers or dates, and how they are written."""

import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from eafe.data.cells import is_code, parse_days, parse_number, to_days, to_label, to_number
from eafe.data.columns import Kind
from eafe.data.encoding import unclear
from eafe.errors import InputError

# This many distinct numbers with this few words among them are numbers with gaps.
_MANY_VALUES = 20
_FEW_WORDS = 3

SETTING = {Kind.NUMBER: "decimal", Kind.DATE: "dayfirst"}
_PARSERS: dict[Kind, tuple[Callable[..., Any], Callable[..., Any], tuple[Any, Any]]] = {
    Kind.NUMBER: (parse_number, to_number, (".", ",")),
    Kind.DATE: (parse_days, to_days, (True, False)),
}
_WITH_UNIT = re.compile(r".*\d (\D{1,12})")


@dataclass
class Evidence:
    """What a column's cells show when read as numbers or as dates.

    Attributes
    ----------
    shown
        The decimal marks or day orders that some cell requires, each with such a cell.
    doubtful
        A cell that reads differently under the two.
    words
        Cells that read under neither.
    """

    kind: Kind
    shown: dict[Any, str] = field(default_factory=dict)
    doubtful: str | None = None
    words: list[str] = field(default_factory=list)
    n_values: int = 0

    def settle(self, name: str, fallback: Any = None) -> Any:
        """The setting that the column shows, else the fallback; refuse if it takes a guess."""
        if len(self.shown) == 1:
            return next(iter(self.shown))
        if len(self.shown) == 2 and (self.doubtful or self.kind == Kind.DATE):
            first, second = self.shown.values()
            raise InputError(
                f"Column {name!r} writes its {self.kind}s in two ways, {first!r} and {second!r}. "
                "Correct it, or pass types={column: 'category'} (--type COLUMN=KIND)."
            )
        if self.doubtful and fallback is None:
            raise unclear(name, self.kind, self.doubtful)
        return fallback


def examine(cells: Iterable[Any], kind: Kind, most_words: float = math.inf) -> Evidence:
    """Read distinct cells as one kind, giving up after `most_words` unreadable ones."""
    parse, convert, (one, other) = _PARSERS[kind]
    evidence = Evidence(kind)
    for cell in cells:
        if isinstance(cell, str):
            first, second = parse(cell, one), parse(cell, other)
        else:
            first = second = convert(cell)
        if first is None and second is None:
            evidence.words.append(str(cell).strip())
            if len(evidence.words) > most_words:
                break
        elif first is None or not math.isnan(first):
            evidence.n_values += 1
            if first is None or second is None:
                evidence.shown.setdefault(other if first is None else one, cell)
            elif first != second:
                evidence.doubtful = evidence.doubtful or cell
    return evidence


def detect(cells: Collection[Any], missing: Collection[Any] = ()) -> Evidence | None:
    """The evidence that distinct cells are numbers or dates, or None if they are labels."""
    if missing:
        skipped = {to_label(code) for code in missing}
        cells = [cell for cell in cells if to_label(cell) not in skipped]
    for kind in SETTING:
        evidence = examine(cells, kind, _FEW_WORDS)
        enough = _MANY_VALUES if evidence.words else 1
        if len(evidence.words) <= _FEW_WORDS and evidence.n_values >= enough:
            coded = kind == Kind.NUMBER and any(
                isinstance(cell, str) and is_code(cell.strip()) for cell in cells
            )
            return None if coded else evidence
    return None


def common_unit(cells: Iterable[Any]) -> str:
    """The unit that follows a number in every filled cell, or ""."""
    unit = ""
    for label in filter(None, map(to_label, cells)):
        match = _WITH_UNIT.fullmatch(label)
        if not match or unit not in ("", match[1]):
            return ""
        unit = match[1]
    return unit


def unanimous(evidence: Iterable[Evidence], kind: Kind) -> Any:
    """The one decimal mark or day order that a file's columns show, or None."""
    shown = {setting for each in evidence if each.kind == kind for setting in each.shown}
    return shown.pop() if len(shown) == 1 else None


def remember(frame: pd.DataFrame, notations: Mapping[str, Mapping[str, Any]]) -> None:
    """Keep how each column was written with the frame, as fields of `Column`."""
    # One string, because pandas deep-copies attrs on every column access.
    frame.attrs["eafe"] = json.dumps(notations)


def recall(frame: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """What `remember` kept."""
    return json.loads(frame.attrs.get("eafe", "{}"))
