"""Files and frames to typed tables."""

from eafe.data.bundled import BUNDLED, load_bundled
from eafe.data.checks import likely_leaks, likely_missing_codes, nearly_equals_target
from eafe.data.columns import Column, Kind, as_frame
from eafe.data.encoding import encode
from eafe.data.inference import infer_columns
from eafe.data.reading import read_chunks, read_table
from eafe.data.table import Table, Target, make_table, split_target

__all__ = [
    "BUNDLED",
    "Column",
    "Kind",
    "Table",
    "Target",
    "as_frame",
    "encode",
    "infer_columns",
    "likely_leaks",
    "likely_missing_codes",
    "load_bundled",
    "make_table",
    "nearly_equals_target",
    "read_chunks",
    "read_table",
    "split_target",
]
