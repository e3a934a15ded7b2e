"""Every command's options. An option that is not given is absent from the parsed arguments."""

import argparse
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn, get_args, get_type_hints

from eafe.agents.methods import METHODS, PRESETS

DEFAULT_DATA = "breast_cancer"
READING = ("decimal", "dayfirst", "encoding", "sheet")
"""The options that go to `read_table` as they are."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, argument_default=argparse.SUPPRESS, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def option_names() -> set[str]:
    """The methods' settings that have options of their own. `--operators` serves every method."""
    names = {each.name for method in METHODS.values() for each in fields(method.default)}
    return names - {"operators"}


def make_parser() -> argparse.ArgumentParser:
    """The parser. Its `command` names the function to call, as "module:name"."""
    parser = _Parser(prog="eafe", description="Finds new features for a table.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, home: str, purpose: str, **options: Any) -> Any:
        made = commands.add_parser(name, help=purpose, description=purpose, **options)
        made.set_defaults(command=home)
        return made

    usage = "%(prog)s [--data FILE --target COLUMN] [options]"
    _train(command("train", "train:train", "search a table for new features", usage=usage))
    _apply(command("apply", "apply:apply", "add a recipe's features to a file"))
    _export(command("export", "recipes:export", "print a recipe as one SQL SELECT"))
    _edit(command("edit", "recipes:edit", "drop or add formulas, or refit, without searching"))
    _fpe(command("pretrain-fpe", "pretrain:fpe", "train the models that pre-screen features"))
    _policy(command("pretrain-policy", "pretrain:policy", "train a policy to start searches from"))
    _policy(command("pretrain-ttg", "pretrain:graph", "train the transformation graph's policy"))
    return parser


def flag(name: str) -> str:
    """The option that sets an argument."""
    return "--import" if name == "modules" else "--" + name.replace("_", "-")


def train_command(arguments: Mapping[str, Any]) -> str:
    """The shell command that parses to these arguments."""
    words = ["eafe", "train"]
    for name, value in arguments.items():
        if isinstance(value, bool):
            opposite = "--monthfirst" if name == "dayfirst" else flag(f"no_{name}")
            words.append(flag(name) if value else opposite)
            continue
        for text in map(str, value if isinstance(value, list) else [value]):
            words += [f"{flag(name)}={text}"] if text.startswith("-") else [flag(name), text]
    return shlex.join(words)


def _train(parser: Any) -> None:
    add = parser.add_argument_group("the table").add_argument
    bundled = f"{DEFAULT_DATA} (the default), wine, iris, diabetes, digits"
    add("--data", metavar="FILE", help=f"a CSV, TSV, Parquet, Excel or ARFF file, or: {bundled}")
    add("--target", metavar="COLUMN", help="the column to predict")
    add("--task", choices=("auto", "classification", "regression"), help="default: auto")
    add("--type", **_many("COLUMN=KIND", "read a column as number, category, date or unused"))
    add("--drop", **_many("COLUMN", "leave a column out"))
    add("--missing", **_many("[COLUMN=]CODE", "a code for missing values, such as -200"))
    add("--group", metavar="COLUMN", help="rows that share this label stay together in splits")
    add("--time", metavar="COLUMN", help="orders the rows: models are judged on later rows only")
    _reading(parser)

    add = parser.add_argument_group("the search").add_argument
    add("--method", choices=METHODS, help="default: eafe")
    add("--preset", choices=PRESETS, help="paper follows the method's paper and confirms nothing")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--time-budget", type=float, metavar="SECONDS", help="for the whole command")
    add("--max-features", type=int, metavar="N", help="the most new columns; default: 50")
    add("--model", choices=("forest", "boosting", "linear"), help="default: serve all three")
    add("--metric", metavar="NAME", help="such as auc, f1_macro or r2; default: brier or 1-rae")
    add("--operators", metavar="NAME,NAME", help="search with these in place of the preset's")
    add("--repeats", type=int, metavar="N", help="run the four searches N times; default: 1 or 2")
    add("--jobs", type=int, metavar="N", help="cores to use; default: -1, for all")
    _cluster(add)
    add("--device", metavar="NAME", help="where torch models run; default: cpu")
    _modules(add)

    add = parser.add_argument_group("the run").add_argument
    add("--run-dir", type=Path, metavar="DIR", help="default: a new folder under runs/")
    add("--resume", action="store_true", help="go on with --run-dir, or else the latest run")
    _method_settings(parser)


def _method_settings(parser: Any) -> None:
    """One option for each setting, listed under the first methods that have it."""
    families = defaultdict(list)
    for name, method in METHODS.items():
        families[type(method.default)].append(name)
    options: dict[str, Any] = {}
    for settings, methods in families.items():
        group = parser.add_argument_group("settings of " + ", ".join(methods))
        hints, shared = get_type_hints(settings), []
        for each in (x for x in fields(settings) if x.name in option_names()):
            purpose = each.metadata["help"].replace("%", "%%")
            if each.name not in options:
                kind = (*get_args(hints[each.name]), hints[each.name])[0]
                how = {"type": kind, "metavar": "TEXT" if kind is str else "N"}
                how = {"action": argparse.BooleanOptionalAction} if kind is bool else how
                options[each.name] = group.add_argument(flag(each.name), help=purpose, **how)
                continue
            shared.append(flag(each.name))
            if purpose not in options[each.name].help:
                options[each.name].help += f". For {methods[0]}: {purpose}"
        group.description = f"Also {', '.join(shared)}." if shared else None


def _apply(parser: Any) -> None:
    _recipe(parser)
    parser.add_argument("data", type=Path, metavar="FILE", help="the rows; no target is needed")
    _output(parser, "a new .csv, .tsv or .parquet file")
    _reading(parser)


def _export(parser: Any) -> None:
    _recipe(parser)
    parser.add_argument("--to", choices=("sql",), required=True)
    parser.add_argument("--table", metavar="NAME", help="the table to select from; default: input")


def _edit(parser: Any) -> None:
    _recipe(parser)
    parser.add_argument("--drop", **_many("FORMULA", "a feature to leave out"))
    parser.add_argument("--add", **_many("FORMULA", "a feature to add, which needs --data"))
    parser.add_argument("--data", type=Path, metavar="FILE", help="refit all statistics to this")
    parser.add_argument("--target", metavar="COLUMN", help="the column to predict")
    _output(parser, "the new recipe")
    _reading(parser)


def _fpe(parser: Any) -> None:
    _collection(parser)
    add = parser.add_argument
    add("--output", type=Path, metavar="DIR", help="default: runs/fpe")
    add("--threshold", type=float, metavar="GAIN", help="from which a column counts as useful")
    _cluster(add)
    hashes = ("ccws", "icws", "pcws", "licws")
    add("--hash", dest="hashes", choices=hashes, **_many("NAME", "a hash to try: %(choices)s"))
    add("--size", dest="sizes", type=_at_least(1), **_many("N", "a signature size to try"))
    more = "further tasks to derive from each table; default: 6"
    add("--derived", dest="n_derived", type=_at_least(0), metavar="N", help=more)


def _policy(parser: Any) -> None:
    _collection(parser)
    _output(parser, "the new policy, for train's --policy")
    parser.add_argument("--seed", type=_at_least(0), metavar="N", help="default: 0")


def _at_least(least: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}, not {text}")
        return int(text)

    return integer


def _many(metavar: str, purpose: str) -> dict[str, str]:
    return {"action": "append", "metavar": metavar, "help": f"{purpose}; may be repeated"}


def _collection(parser: Any) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="tables, with an index.csv")


def _recipe(parser: Any) -> None:
    parser.add_argument(
        "recipe", type=Path, metavar="RECIPE", help="a recipe.json, or its run folder"
    )
    _modules(parser.add_argument)


def _cluster(add: Any) -> None:
    add("--cluster", dest="executor", metavar="ADDRESS", help="a Dask scheduler to do the work")


def _modules(add: Any) -> None:
    add("--import", dest="modules", **_many("MODULE", "a module or .py file that adds operators"))


def _output(parser: Any, purpose: str) -> None:
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help=purpose)


def _reading(parser: Any) -> None:
    add = parser.add_argument_group("where the file does not show").add_argument
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--dayfirst", action="store_true", help="01/02/2024 is in February")
    add("--monthfirst", action="store_false", dest="dayfirst", help="01/02/2024 is in January")
    add("--encoding", metavar="NAME", help="for text that is neither Unicode nor Windows-1252")
    add("--sheet", metavar="NAME", help="for a workbook with several tables")
