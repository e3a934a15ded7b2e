"""The tables that an environment can be built on, however they are given."""

import os
from collections.abc import Iterable
from typing import Any

import pandas as pd

from eafe.data import BUNDLED, Table, load_bundled, make_table, read_table, split_target
from eafe.data.collection import load_collection
from eafe.errors import InputError

type Collection = str | os.PathLike[str] | Iterable[Any]


def one_table(X: Any, y: Any, task: str, groups: Any, times: Any) -> Table:
    """A table from columns, a bundled table's name or a file. Text names a column of `X`."""
    if isinstance(X, Table):
        refuse_beside("a Table", y=y, task=None if task == "auto" else task)
        refuse_beside("a Table", groups=groups, times=times)
        return X
    if X is None:
        refuse_beside("the default table; give X too", y=y)
        X = BUNDLED[0]
    if isinstance(X, str) and X in BUNDLED:
        X, y = pd.concat(load_bundled(X), axis=1), "target" if y is None else y
    elif isinstance(X, str | os.PathLike):
        if not os.path.exists(os.path.expanduser(X)):
            raise InputError(f"{X} is neither a file nor a bundled table: {', '.join(BUNDLED)}.")
        X = read_table(X)
    if y is None:
        raise InputError("Give the target as y: its values, or the name of its column.")

    roles = {"y": y, "groups": groups, "times": times}
    named = {role: name for role, name in roles.items() if isinstance(name, str)}
    if named:
        if not isinstance(X, pd.DataFrame):
            raise InputError(f"X has no column names, so give the values of {next(iter(named))}.")
        roles |= {role: split_target(X, name)[1] for role, name in named.items()}
        # A time is known for new rows, and may matter. A group's label would only be memorised.
        X = X.drop(columns=[name for role, name in named.items() if role != "times"])
    table = make_table(X, roles["y"], task, groups=roles["groups"], times=roles["times"])
    return table.take(slice(None))  # An array of its own, however large the table.


def many_tables(tables: Collection) -> list[Table]:
    """The usable tables of a folder with an index, or of a list of names, tables and (X, y)."""
    if isinstance(tables, str | os.PathLike):
        found = load_collection(os.fspath(tables))[0]
    else:
        pairs = (each if isinstance(each, tuple) else (each, None) for each in tables)
        found = [one_table(X, y, "auto", None, None) for X, y in pairs]
    if usable := [table for table in found if table.columns]:
        return usable
    raise InputError("The collection has no table with a usable column.")


def refuse_beside(what: str, **arguments: Any) -> None:
    """Raise if one of the arguments was given, since it would have no effect."""
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{name} cannot be used with {what}.")
