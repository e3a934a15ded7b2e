"""From options to what they name: operators, a recipe, a typed table."""

import runpy
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from eafe.cli.parser import DEFAULT_DATA, READING
from eafe.data import BUNDLED, Table, load_bundled, make_table, read_table, split_target
from eafe.data.columns import listing
from eafe.errors import InputError
from eafe.features import Recipe


def import_operators(modules: Iterable[str]) -> None:
    """Run the modules or files that the user named, so that they register their operators."""
    for name in modules:
        try:
            (runpy.run_path if name.endswith(".py") else import_module)(name)
        except (ImportError, OSError, SyntaxError) as error:
            raise InputError(f"--import {name} failed: {error}.") from error


def load_recipe(path: Path, modules: Iterable[str]) -> Recipe:
    """A recipe, or a run folder's, with the user's operators."""
    import_operators(modules)
    return Recipe.load(path / "recipe.json" if path.is_dir() else path)


def load_table(arguments: Mapping[str, Any]) -> tuple[Table, str]:
    """The table that `train`'s arguments describe, and its target's name."""
    data, target = arguments.get("data", DEFAULT_DATA), arguments.get("target")
    group, time = arguments.get("group"), arguments.get("time")
    types = _types(arguments.get("type", ())) | dict.fromkeys(arguments.get("drop", ()), "unused")
    if data in BUNDLED and not Path(data).is_file():
        X, y = load_bundled(data)
        frame, target = X.assign(target=y), target or "target"
    else:
        labels = {} if group is None else {group: "category"}
        reading = {name: arguments[name] for name in READING if name in arguments}
        # A column that is no feature may still order the rows, so it is read all the same.
        read_as = {name: x for name, x in types.items() if (name, x) != (time, "unused")}
        frame = read_table(data, types=read_as | labels, **reading)
    if target is None:
        raise InputError(f"Name the column to predict with --target: {listing(frame.columns)}.")
    if target in (group, time) or types.pop(target, None) == "unused":
        raise InputError(f"{target!r} is the target, so it cannot be dropped, --group or --time.")
    X, y = split_target(frame, target)
    groups, times = (None if name is None else split_target(X, name)[1] for name in (group, time))
    table = make_table(
        X,
        y,
        arguments.get("task", "auto"),
        types=types if group is None else types | {group: "unused"},
        missing=_missing(arguments.get("missing", ()), frame.columns),
        groups=groups,
        times=times,
    )
    return table, target


def _types(given: Iterable[str]) -> dict[str, str]:
    types = {}
    for each in given:
        name, sign, kind = each.rpartition("=")
        if not sign:
            raise InputError(f"--type takes COLUMN=KIND, such as zip=category, not {each!r}.")
        types[name] = kind
    return types


def _missing(given: Iterable[str], names: Iterable[str]) -> dict[str, list[str]]:
    codes: dict[str, list[str]] = {}
    for each in given:
        column, _, code = each.rpartition("=")
        for name in [column] if column else names:
            codes.setdefault(name, []).append(code)
    return codes
