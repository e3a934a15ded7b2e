"""Writing a new table, chunk by chunk, with the input's cells as they were."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from eafe.errors import InputError
from eafe.files import atomic

type Chunk = tuple[pd.DataFrame, pd.DataFrame]
"""The input's cells, and the new values of the same rows."""

_PARQUET = (".parquet", ".pq")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_TEXT = pa.large_string()
# Text that has an apostrophe there already gets another, so that taking one away undoes it all.
_FORMULA = r"^'*\s*[=+\-@]"
# A dash for "missing", or one signed number with its currency or unit: nothing to compute.
_AMOUNT = r"\p{Sc}?[\d.,'’\pZ]+([eE][+-]?\d+)?(%|\pZ?\p{Sc}|\pZ[\pL°]+)?"
_INERT = rf"^\s*([+-]+|[+-]({_AMOUNT}|(?i:inf|infinity|nan)))\s*$"


def check_free(path: Path) -> Path:
    """Refuse an output that would replace a file, or that has no folder to go in."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Choose another --output, or remove it.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {str(path.parent)!r} for the output.")
    return path


def write_table(path: Path, chunks: Iterator[Chunk], names: Sequence[str]) -> int:
    """Write a new file in the format of its extension. It appears whole or not at all.

    A text file gets an apostrophe before any text that a spreadsheet would take for a formula.
    Returns how many cells got one.
    """
    suffix = (path.with_suffix("") if path.suffix in (".gz", ".bz2", ".zst") else path).suffix
    separator = _SEPARATORS.get(suffix.lower())
    if not separator and path.suffix.lower() not in _PARQUET:
        raise InputError(
            f"Cannot write {path.name}: name a .csv, .tsv or .parquet file. The first two may end "
            "in .gz, .bz2 or .zst."
        )
    with atomic(check_free(path)) as scratch:
        first = next(chunks)
        header, chunks = [*first[0].columns, *names], chain([first], chunks)
        if (first[0].dtypes == np.dtype(object)).any():
            # A workbook. It is in memory anyway, and only a whole column shows its type.
            cells, values = zip(*chunks)
            chunks = iter([(pd.concat(cells), pd.concat(values))])
        del first
        columns = (
            [_as_arrow(each) for part in chunk for _, each in part.items()] for chunk in chunks
        )
        marked = 0
        if separator:
            marked = _write_text(scratch, header, columns, separator)
        else:
            _write_parquet(scratch, header, columns)
        check_free(path)  # Another process may have taken the name meanwhile.
    return marked


def _as_arrow(cells: pd.Series) -> pa.Array:
    if cells.dtype != object:
        array = pa.array(cells)
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    types = set(map(type, cells.dropna()))
    if types == {date, datetime}:  # Midnight comes as a date.
        return pa.array(pd.to_datetime(cells))
    if len(types) == 1 or types == {int, float}:
        return pa.array(cells)
    return pa.array(cells.map(str, na_action="ignore"), _TEXT)


def _write_parquet(path: Path, header: list[str], chunks: Iterator[list[pa.Array]]) -> None:
    names = [name or f"Unnamed: {i}" for i, name in enumerate(header)]
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"Parquet cannot hold two columns named {name!r}. Write a .csv file.")
    tables = (pa.table(columns, names) for columns in chunks)
    first = next(tables)
    with path.open("wb") as file, pa.parquet.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _write_text(
    path: Path, header: list[str], chunks: Iterable[list[pa.Array]], separator: str
) -> int:
    """Arrow's own CSV writer quotes every text cell, and a text file's numbers are text here."""
    between, end, nothing = (pa.scalar(each, _TEXT) for each in (separator, "\n", ""))
    join = partial(pc.binary_join_element_wise, null_handling="replace")
    titles, marked = _written(pa.array(header, _TEXT), separator)
    with pa.output_stream(path) as file, ThreadPoolExecutor(pa.cpu_count()) as pool:
        file.write((separator.join(titles.to_pylist()) + "\n").encode())
        for columns in chunks:
            (*texts, last), counts = zip(*pool.map(_written, columns, repeat(separator)))
            file.write(_bytes(join(*texts, join(last, nothing, end), between)))
            marked += sum(counts)
    return marked


def _written(cells: pa.Array, separator: str) -> tuple[pa.Array, int]:
    """Cells as they stand in a text file, and how many were marked as text."""
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return cells.cast(_TEXT), 0
    texts, marked = _as_text(cells), 0
    if not pa.types.is_duration(cells.type) and _holds_any(texts, "=+-@"):
        live = pc.match_substring_regex(texts, _FORMULA)
        if live.true_count:
            live = pc.and_not(live, pc.match_substring_regex(texts, _INERT))
        if marked := live.true_count:
            texts = pc.if_else(live, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
    # A semicolon is quoted too, since some spreadsheets split there and could find a formula.
    return _quoted(texts, separator + ';"\r\n'), marked


def _as_text(cells: pa.Array) -> pa.Array:
    if not pa.types.is_duration(cells.type):  # Arrow would leave out the unit.
        with suppress(pa.ArrowNotImplementedError, pa.ArrowInvalid):
            return cells.cast(_TEXT)
    return pa.array([x if x is None else str(x) for x in cells.to_pylist()], _TEXT)


def _holds_any(texts: pa.Array, characters: str) -> bool:
    """Many times faster than a search cell by cell."""
    content = _bytes(texts).to_pybytes()
    return any(each.encode() in content for each in characters)


def _quoted(texts: pa.Array, special: str) -> pa.Array:
    if not _holds_any(texts, special):
        return texts
    quote, nothing = pa.scalar('"', _TEXT), pa.scalar("", _TEXT)
    doubled = pc.replace_substring(texts, '"', '""')
    wrapped = pc.binary_join_element_wise(quote, doubled, quote, nothing)
    return pc.if_else(pc.match_substring_regex(texts, f"[{special}]"), wrapped, texts)


def _bytes(texts: pa.Array) -> pa.Buffer:
    """All the texts' bytes, end to end, without a copy."""
    _, offsets, content = texts.buffers()
    if not len(texts) or content is None:
        return pa.py_buffer(b"")
    ends = np.frombuffer(offsets, np.int64)
    return content[ends[texts.offset] : ends[texts.offset + len(texts)]]
