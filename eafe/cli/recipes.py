"""`eafe export` and `eafe edit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from eafe.cli.inputs import load_recipe
from eafe.cli.outputs import check_free
from eafe.data import Kind, read_chunks, read_table, split_target
from eafe.errors import InputError


def export(recipe: Path, to: str, table: str = "input", modules: Sequence[str] = ()) -> None:
    """Print the recipe in another language."""
    loaded = load_recipe(recipe, modules)
    print({"sql": loaded.to_sql}[to](table))


def edit(
    recipe: Path,
    output: Path,
    drop: Sequence[str] = (),
    add: Sequence[str] = (),
    data: Path | None = None,
    target: str | None = None,
    modules: Sequence[str] = (),
    **reading: Any,
) -> None:
    """Write a changed copy of a recipe. With `data`, every statistic is fitted to it afresh."""
    if (data is None) != (target is None) or (add and data is None):
        raise InputError("Adding a formula, or refitting, needs both --data and --target.")
    if not (drop or data):
        raise InputError("Nothing to change: pass --drop, --add, or --data and --target.")
    check_free(output)
    edited = load_recipe(recipe, modules).drop(*drop)
    if data is not None and target is not None:
        # Categories keep their text, even if these rows hold only labels that look like numbers.
        header = next(read_chunks(data, edited.inputs, **reading))[0].columns.str.strip()
        labels = [x.name for x in edited.columns if x.kind == Kind.CATEGORY and x.name in header]
        frame = read_table(data, types=dict.fromkeys(labels, "category"), **reading)
        edited = edited.refit(*split_target(frame, target), add)
    edited.save(check_free(output))
    print(f"Wrote {output}. Its features:", *edited.names or ["none"], sep="\n  ")
