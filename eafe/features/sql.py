"""A recipe as one SELECT, in DuckDB's dialect."""

import math
from collections import Counter

from eafe.data import Column, Kind
from eafe.data.cells import MICROSECONDS_PER_DAY, MISSING_TEXT, is_code, to_label, to_number
from eafe.errors import InputError
from eafe.features.expression import Expression, column
from eafe.features.operator import OPERATORS, render
from eafe.features.recipe import Recipe
from eafe.numerics import LARGEST

_SPACE = r"[\s\pZ\x0b\x1c-\x1f\x85]"  # What Python strips.


def select(recipe: Recipe, table: str) -> str:
    """Each level of nesting is one layer, so no formula is written out twice."""
    _check_names(recipe)
    prefix = "_eafe"
    while any(each.name.lower().startswith(prefix) for each in recipe.columns):
        prefix += "_"
    nodes = [column(each.name) for each in recipe.inputs] + list(recipe.fits)
    alias = {node: f"{prefix}_{i}" for i, node in enumerate(nodes)}
    shard = f"{prefix}_shard"

    inputs = {alias[column(each.name)]: each for each in recipe.inputs}
    layers = [
        {
            f"{key}_label": _label(_name(x.name))
            for key, x in inputs.items()
            if x.kind == Kind.CATEGORY
        },
        {key: _encode(each, key) for key, each in inputs.items()},
    ]
    if any(node.sharded for node in recipe.fits):
        layers.append({shard: recipe.sharding.sql(lambda name: alias[column(name)], _number)})
    for order in sorted({node.order for node in recipe.fits}):
        calls = [node for node in recipe.fits if node.order == order]
        layers.append({f"{alias[x]}_raw": _call(recipe, x, alias, shard) for x in calls})
        layers.append({alias[x]: _guard(recipe, x, f"{alias[x]}_raw") for x in calls})

    source, steps = ".".join(map(_name, table.split("."))), []
    for i, layer in enumerate(filter(None, layers)):
        computed = ",\n".join(f"    {formula} AS {name}" for name, formula in layer.items())
        steps.append(f"{prefix}_step_{i} AS (\n  SELECT *,\n{computed}\n  FROM {source}\n)")
        source = f"{prefix}_step_{i}"
    hidden = [*(name for layer in layers for name in layer), *map(_name, recipe.dropped)]
    outputs = [f"* EXCLUDE ({', '.join(hidden)})" if hidden else "*"]
    outputs += [f"{alias[x]} AS {_name(name)}" for x, name in zip(recipe.features, recipe.names)]
    head = "WITH " + ",\n".join(steps) + "\n" if steps else ""
    return head + "SELECT\n  " + ",\n  ".join(outputs) + f"\nFROM {source}"


def _check_names(recipe: Recipe) -> None:
    """DuckDB ignores the case of ASCII letters, so it would take one such column for the other."""
    every = [*(each.name for each in recipe.columns), *recipe.names]
    spellings = Counter(name.encode().lower() for name in every)
    for name in (*(each.name for each in recipe.inputs), *recipe.dropped, *recipe.names):
        if spellings[name.encode().lower()] > 1:
            raise InputError(f"SQL cannot tell {name!r} from a name that differs only in case.")


def _label(name: str) -> str:
    """A cell as tidy text, as `to_label` writes it."""
    text = f"REPLACE(NFC_NORMALIZE(CAST({name} AS VARCHAR)), CHR(160), ' ')"
    midnight = f"CASE WHEN TYPEOF({name}) LIKE 'TIMESTAMP%' THEN ' 00:00:00$' ELSE '$' END"
    trimmed = f"REGEXP_REPLACE({text}, '^{_SPACE}+|{_SPACE}+$', '', 'g')"
    return f"REGEXP_REPLACE({trimmed}, {midnight}, '')"


def _category(source: Column, label: str) -> str:
    """`Column.code`: a label matches by its text, or else by its value, as 1.0 matches "1"."""

    def match(subject: str, cells: dict[str, object], otherwise: str) -> str:
        codes = {literal: source.code(cell) for literal, cell in cells.items()}
        cases = "".join(
            f" WHEN {literal} THEN {'NULL' if math.isnan(code) else _number(code)}"
            for literal, code in codes.items()
        )
        return f"CASE {subject}{cases} ELSE {otherwise} END" if cases else otherwise

    labels = [*source.levels, *filter(None, map(to_label, source.missing)), *sorted(MISSING_TEXT)]
    numbers = (to_number(each, source.decimal) for each in labels if not is_code(each))
    values: dict[str, object] = {
        _number(x): x for x in numbers if x is not None and abs(x) < math.inf
    }
    value = f"CASE LOWER({label}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
    by_value = match(f"COALESCE(TRY_CAST({label} AS DOUBLE), {value})", values, "-1e0")
    if values:
        by_value = f"CASE WHEN REGEXP_MATCHES({label}, '^0[0-9]+$') THEN -1e0 ELSE {by_value} END"
    by_text = match(label, {_text(each): each for each in labels}, by_value)
    return f"CASE WHEN {label} IS NOT NULL THEN {by_text} END"


def _encode(source: Column, alias: str) -> str:
    name = _name(source.name)
    if source.kind == Kind.DATE:
        return f"EPOCH_US({name}) / {_number(MICROSECONDS_PER_DAY)}"
    if source.kind == Kind.CATEGORY:
        return _category(source, f"{alias}_label")
    value = f"CAST({name} AS DOUBLE)"
    usable = [f"{value} <> {_number(code)}" for code in source.missing if not isinstance(code, str)]
    return f"CASE WHEN {' AND '.join([f'ISFINITE({value})', *usable])} THEN {value} END"


def _call(recipe: Recipe, node: Expression, alias: dict[Expression, str], shard: str) -> str:
    operator = OPERATORS[node.name]
    if operator.sql is None:
        raise InputError(f"The operator {operator.name!r} was registered without SQL.")
    operands = [alias[x] for x in node.operands] + [shard] * operator.sharded
    return f"CAST({render(operator.sql, operands, recipe.fits[node].state, _number)} AS DOUBLE)"


def _guard(recipe: Recipe, node: Expression, raw: str) -> str:
    fit = recipe.fits[node]
    low, high = map(_number, fit.bounds)
    kept = f"LEAST(GREATEST({raw}, {low}), {high})"
    return f"CASE WHEN ABS({raw}) <= {LARGEST:e} THEN {kept} ELSE {_number(fit.mean)} END"


def _number(value: float) -> str:
    """With an exponent, a literal is a double and not a decimal."""
    text = repr(float(value))
    text += "" if "e" in text else "e0"
    return f"({text})" if text.startswith("-") else text


def _name(name: str) -> str:
    if not name or "\0" in name:
        raise InputError(f"SQL has no way to write the name {name!r}.")
    return '"' + name.replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''").replace("\0", "' || CHR(0) || '") + "'"
