"""A recipe as one SELECT."""

from eafe.data import Column, Kind
from eafe.errors import InputError
from eafe.features.expression import Expression, column
from eafe.features.operator import OPERATORS, render
from eafe.features.recipe import Recipe
from eafe.numerics import LARGEST


def select(recipe: Recipe, table: str) -> str:
    """Each level of nesting is one layer, so no formula is written out twice."""
    prefix = "_eafe"
    while any(each.name.lower().startswith(prefix) for each in recipe.columns):
        prefix += "_"
    nodes = [column(each.name) for each in recipe.inputs] + list(recipe.fits)
    alias = {node: f"{prefix}_{i}" for i, node in enumerate(nodes)}
    shard = f"{prefix}_shard"

    layers = [{alias[column(each.name)]: _encode(each) for each in recipe.inputs}]
    if any(OPERATORS[node.name].sharded for node in recipe.fits):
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


def _encode(source: Column) -> str:
    name = _name(source.name)
    if source.kind == Kind.DATE:
        return f"EPOCH({name}) / 86400"
    if source.kind == Kind.CATEGORY:
        cases = (f"WHEN {_text(level)} THEN {code}e0" for code, level in enumerate(source.levels))
        known = f"CASE TRIM(CAST({name} AS VARCHAR)) {' '.join(cases)} ELSE -1e0 END"
        return f"CASE WHEN {name} IS NOT NULL THEN {known} END"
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
    return '"' + name.replace('"', '""') + '"'


def _text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
