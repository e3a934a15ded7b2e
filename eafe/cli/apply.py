"""`eafe apply`: a file with a recipe's features added. It loads nothing of the search."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from eafe.cli.inputs import load_recipe
from eafe.cli.outputs import Chunk, write_table
from eafe.data import encode, read_chunks
from eafe.data.layout import rows_equal_to
from eafe.errors import InputError

_COUNTED = ("unseen categories", "zero divisors", "out of range")


def apply(
    recipe: Path, data: Path, output: Path, modules: Sequence[str] = (), **reading: Any
) -> None:
    """Stream `data` to `output`, and say what was met on the way."""
    loaded, counts = load_recipe(recipe, modules), Counter[str]()

    def chunks() -> Iterator[Chunk]:
        for cells, frame in read_chunks(data, loaded.inputs, **reading):
            if clash := [name for name in loaded.names if name in cells.columns]:
                raise InputError(f"{data.name} already has a column named {clash[0]!r}.")
            counts["rows"] += len(cells)
            if (width := cells.shape[1]) > 1:  # In a lone column, a blank is a missing value.
                blank = cells.index[rows_equal_to(cells, [""] * width)]
                frame = frame.drop(blank, errors="ignore") if len(blank) else frame
            values = loaded.compute(encode(frame, loaded.inputs), counts)
            # Totals, notes and repeated headers are not in `frame`, and get no values.
            yield cells, pd.DataFrame(values.T, frame.index, copy=False).reindex(cells.index)

    marked = write_table(output, chunks(), loaded.names)
    print(f"Wrote {output} (rows: {counts['rows']:,}, new columns: {len(loaded.names)}).")
    print("Values met:", ", ".join(f"{counts[each]:,} {each}" for each in _COUNTED) + ".")
    if marked:
        print(f"Text cells given a leading ', so that no spreadsheet runs them: {marked:,}.")
        print("A .parquet output keeps them as they were.")
