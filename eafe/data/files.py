"""Files to chunks of cells, as they stand."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from eafe.data.columns import listing, unknown_name
from eafe.data.layout import column_name, count_wanted, find_data, find_header, lacks_header
from eafe.data.limits import MIN_ROWS
from eafe.errors import InputError

CHUNK_BYTES = 4 << 20  # Arrow reads 32 of these ahead.
CHUNK_CELLS = 2_000_000
_HEAD_ROWS = 50
_HEAD_BYTES = 4 << 20
# One code page only: among several, a table's few accented letters often point to the wrong one.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# A tie goes to the first: commas and spaces are the likeliest to occur inside cells.
_SEPARATORS = "\t;|,"
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGE = (OSError, EOFError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_ARFF_VALUE = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ARFF_ATTRIBUTE = re.compile(rf"@attribute\s+({_ARFF_VALUE}|[^\s{{]+)\s*(\S)", re.I)
_ARFF_CELL = re.compile(rf"(?:^|,)\s*({_ARFF_VALUE}|[^,%]*)")


@dataclass(frozen=True)
class Source:
    """A file's header and its chunks of cells, whose columns go by position."""

    header: list[str]
    chunks: Iterator[pd.DataFrame]
    separator: str = ""
    categories: Collection[str] = ()


@contextmanager
def open_source(
    path: Path, encoding: str | None, sheet: str | None, wanted: Collection[str] = ()
) -> Iterator[Source]:
    """Open a local file by its extension. The `wanted` names help to find the header."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}.")
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}; try 'cp1252'.") from None
    suffixes = [suffix.lower() for suffix in path.suffixes] or [""]
    try:
        if suffixes[-1] in _WORKBOOKS:
            yield _workbook(path, sheet, wanted)
        elif suffixes[-1] in (".parquet", ".pq"):
            with path.open("rb") as stream:
                yield _parquet(stream)
        elif ".arff" in suffixes[-2:]:
            with _open_text(path, encoding or _encoding(path)) as text:
                yield _arff(path, text)
        else:
            yield _delimited(path, encoding or _encoding(path), wanted)
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 12, 0) : error.end + 12].decode("cp1252", "replace")
        raise InputError(
            f"{path.name} is not {error.encoding} text. If {near!r} looks right, pass "
            "encoding='cp1252' (--encoding cp1252). If not, name its encoding, or check that its "
            "extension names its format."
        ) from error
    except (*_DAMAGE, UnicodeError, CalamineError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path.name} cannot be read: {cause}") from error


def _open_bytes(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
            if len(names) != 1:
                raise InputError(f"{path.name} holds {len(names)} files; unpack the one to read.")
            return archive.open(names[0])
    if suffix == ".zst":
        return pa.input_stream(path.open("rb"), compression="zstd")
    opener: Any = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}.get(suffix, open)
    return opener(path, "rb")


def _encoding(path: Path) -> str:
    with _open_bytes(path) as stream:
        head = stream.read(_HEAD_BYTES)
    found = chardet.detect(head, max_bytes=_HEAD_BYTES, include_encodings=_ENCODINGS)["encoding"]
    return "utf-8" if found in (None, "ascii") else str(found)


def _open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    with_mark = "utf-8-sig" if re.fullmatch("utf[-_]?8", encoding, re.I) else encoding
    return io.TextIOWrapper(_open_bytes(path), with_mark, newline="")


def _head(rows: Iterable[list[Any]]) -> dict[int, list[Any]]:
    """The first rows that hold anything, by position."""
    filled = ((i, row) for i, row in enumerate(rows) if any(map(column_name, row)))
    return dict(islice(filled, _HEAD_ROWS))


def _locate(path: Path, head: dict[int, list[Any]], wanted: Collection[str]) -> tuple[list, int]:
    """The header's cells, and the position of the row at which the data starts."""
    if not head:
        raise InputError(f"{path.name} is empty.")
    rows = list(head.values())
    header = find_header(rows, wanted)
    if not wanted and lacks_header(rows[header:]):
        raise InputError(f"{path.name} has no row of column names; add one above the data.")
    return rows[header], list(head)[find_data(rows, header) - 1] + 1


def _delimited(path: Path, encoding: str, wanted: Collection[str]) -> Source:
    with _open_text(path, encoding) as text:
        lines = text.readlines(1 << 16) + list(islice(text, _HEAD_ROWS))
    separator = _separator(lines, wanted)
    padded = separator == " " or any(re.search(f'[{separator}] +"[^{separator}]', x) for x in lines)

    def rows() -> Iterator[list[str]]:
        with _open_text(path, encoding) as text:
            yield from filter(None, csv.reader(text, delimiter=separator, skipinitialspace=padded))

    def chunks() -> Iterator[pd.DataFrame]:
        done = start
        # Arrow is many times faster, but stops at the first row of another length.
        if not padded and all(len(row) == len(header) for row in islice(rows(), start)):
            with suppress(pa.ArrowInvalid), _open_text(path, encoding) as text:
                for chunk in _arrow_chunks(text, separator, len(header), start):
                    done += len(chunk)
                    yield chunk
                return
        yield from _row_chunks(path, islice(rows(), done, None), len(header), "str")

    header, start = _locate(path, _head(rows()), wanted)
    return Source(header, _refuse_open_quote(path, chunks(), separator), separator)


def _separator(lines: list[str], wanted: Collection[str]) -> str:
    def fit(separator: str) -> tuple[int, int]:
        try:
            rows = list(
                _head(csv.reader(lines, delimiter=separator, skipinitialspace=True)).values()
            )
        except csv.Error:
            return 0, 0
        rows = rows[find_header(rows, wanted) :] if rows else [[]]
        even = len({len(row) for row in rows}) == 1
        if len(rows[0]) < 2 or (separator == " " and not even):
            return count_wanted(rows[0], wanted), 0
        return count_wanted(rows[0], wanted), sum(len(row) > 1 for row in rows)

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    if fits[best][1]:
        return best
    # Splitting by anything else gives one column.
    return " " if fit(" ") > fits[best] else "," if fits[","] == fits[best] else best


def _arrow_chunks(text: Any, separator: str, width: int, skip: int) -> Iterator[pd.DataFrame]:
    names = [str(i) for i in range(width)]
    reader = pa.csv.open_csv(
        text.buffer,
        pa.csv.ReadOptions(column_names=names, block_size=CHUNK_BYTES, encoding=text.encoding),
        pa.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    for batch in reader:
        chunk = batch.slice(min(skip, len(batch))).to_pandas()
        chunk.columns = range(width)
        yield chunk
        skip = max(skip - len(batch), 0)


def _row_chunks(
    path: Path, rows: Iterator[list[Any]], width: int, dtype: Any
) -> Iterator[pd.DataFrame]:
    while chunk := list(islice(rows, CHUNK_CELLS // width + 1)):
        for row in chunk:
            if len(row) > width and any(map(column_name, row[width:])):
                raise InputError(
                    f"In {path.name}, the row that starts with {listing(row[:3])} has {len(row)} "
                    f"cells but the header has {width}. Name each column, and quote each cell "
                    "that holds the separator."
                )
            row[width:] = [""] * (width - len(row))
        yield pd.DataFrame(chunk, dtype=dtype)


def _refuse_open_quote(
    path: Path, chunks: Iterator[pd.DataFrame], separator: str
) -> Iterator[pd.DataFrame]:
    chunk = None
    for chunk in filter(len, chunks):
        yield chunk
    last = [] if chunk is None else chunk.iloc[-1].tolist()
    for cell in last:
        if cell.partition("\n")[2].count(separator) >= max(len(last) - 1, 1):
            raise InputError(f"In {path.name}, the quote before {cell[:30]!r} is never closed.")


def _workbook(path: Path, sheet: str | None, wanted: Collection[str]) -> Source:
    with path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    if sheet is not None and sheet not in book.sheet_names:
        raise unknown_name("sheet", sheet, book.sheet_names)
    names = book.sheet_names if sheet is None else [sheet]
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in names
    }

    def fit(rows: list[list[Any]]) -> tuple[int, bool, bool, bool]:
        found = max((count_wanted(row, wanted) for row in rows[:_HEAD_ROWS]), default=0)
        wide = bool(rows) and len(rows[0]) > 1
        return found, wide and len(rows) > MIN_ROWS, wide, bool(rows)

    best = max(map(fit, sheets.values()))
    tables = [name for name, rows in sheets.items() if fit(rows) == best]
    if len(tables) > 1 and best[-1]:
        raise InputError(
            f"{path.name} has tables on the sheets {listing(tables)}. Pass sheet=NAME (--sheet)."
        )
    rows = [[_from_workbook(cell) for cell in row] for row in sheets[tables[0]]]
    header, start = _locate(path, _head(rows), wanted)
    header = [cell if isinstance(cell, str) else column_name(cell) for cell in header]
    return Source(header, _row_chunks(path, iter(rows[start:]), len(header), object))


def _from_workbook(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return None if cell == "" else cell


def _parquet(stream: Any) -> Source:
    file = pa.parquet.ParquetFile(stream)
    header = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    batches = file.iter_batches(CHUNK_CELLS // max(len(header), 1) + 1, columns=header)
    frames = (
        batch.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True) for batch in batches
    )
    categories = [field.name for field in file.schema_arrow if pa.types.is_dictionary(field.type)]
    chunks = (frame.set_axis(range(len(header)), axis=1) for frame in frames)
    return Source(header, chunks, categories=categories)


def _arff(path: Path, text: Iterable[str]) -> Source:
    lines = (line for line in map(str.strip, text) if line and not line.startswith("%"))
    declared = takewhile(lambda line: not line.lower().startswith("@data"), lines)
    attributes = [match for match in map(_ARFF_ATTRIBUTE.match, declared) if match]
    if not attributes:
        raise InputError(f"{path.name} declares no @attribute.")

    def split(line: str) -> list[str]:
        if line.startswith("{"):
            raise InputError(f"{path.name} is sparse ARFF; save it as dense ARFF or CSV.")
        return [_unquote(cell) for cell in _ARFF_CELL.findall(line)]

    header = [_unquote(match[1]) for match in attributes]
    nominal = [name for name, match in zip(header, attributes) if match[2] == "{"]
    return Source(header, _row_chunks(path, map(split, lines), len(header), "str"), ",", nominal)


def _unquote(cell: str) -> str:
    return (
        re.sub(r"\\([\\'\"%])", r"\1", cell[1:-1]) if cell.startswith(("'", '"')) else cell.strip()
    )
