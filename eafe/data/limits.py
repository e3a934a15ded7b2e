"""The sizes of table that eafe accepts."""

from eafe.errors import InputError

MIN_ROWS = 10
MAX_ROWS = 20_000_000
MAX_COLUMNS = 50_000
MAX_CELLS = 1_000_000_000
MAX_CLASSES = 500


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too large to train on."""
    for count, limit, unit in (
        (n_rows, MAX_ROWS, "rows"),
        (n_columns, MAX_COLUMNS, "columns"),
        (n_rows * n_columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"The table is over the limit of {limit:,} {unit}; train on a part.")
