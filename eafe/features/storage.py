"""A recipe as versioned JSON."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from eafe.data import Column
from eafe.errors import InputError
from eafe.features.expression import Expression, parse
from eafe.features.recipe import Recipe
from eafe.features.shards import Sharding
from eafe.features.workbench import Fit
from eafe.files import atomic

FORMAT, VERSION = "eafe recipe", 1


def save(recipe: Recipe, path: str | os.PathLike[str]) -> None:
    seen = recipe.sharding.seen
    content = {
        "format": FORMAT,
        "version": VERSION,
        "task": recipe.task,
        "features": recipe.features,
        "dropped": recipe.dropped,
        "target_missing": recipe.target_missing,
        "columns": [each.to_dict() for each in recipe.columns],
        "shards": [[name, *step] for name, step in recipe.sharding.steps.items()],
        "seen": None if seen is None else seen.tolist(),
        "fits": {
            node: {
                "mean": fit.mean,
                "range": [fit.low, fit.high],
                "state": {
                    key: np.asarray(value, float).tolist() for key, value in fit.state.items()
                },
            }
            for node, fit in recipe.fits.items()
        },
    }
    text = json.dumps(content | {"checksum": _checksum(content)}, indent=1, ensure_ascii=False)
    try:
        with atomic(path) as scratch:
            scratch.write_text(text + "\n", "utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def load(path: str | os.PathLike[str]) -> Recipe:
    try:
        content = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError, RecursionError:
        raise InputError(
            f"{path} is not a recipe, or it is cut short: it is not valid JSON."
        ) from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is not a recipe.")
    if content.get("version") != VERSION:
        raise InputError(
            f"{path} has recipe format {content.get('version')!r}, but this eafe reads format "
            f"{VERSION}. If a newer eafe wrote it, upgrade."
        )
    try:
        if content.pop("checksum", None) != _checksum(content):
            raise InputError(
                f"{path} was edited or damaged. To change a recipe, use `eafe edit`, or its drop "
                "and refit methods."
            )
        recipe = _build(content)
        recipe.compute(np.zeros((len(recipe.inputs), 1)))  # Fails now if the parts do not fit.
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error!r}.") from None
    return recipe


def _build(content: dict[str, Any]) -> Recipe:
    def number(value: Any) -> Any:
        return np.array(value, np.float64) if isinstance(value, list) else float(value)

    def fit(node: Expression) -> Fit:
        stored = content["fits"][node]
        state = {key: number(value) for key, value in stored["state"].items()}
        return Fit(state, float(stored["mean"]), *map(float, stored["range"]))

    features = tuple(map(parse, content["features"]))
    seen = None if content["seen"] is None else np.array(content["seen"], np.int64)
    return Recipe(
        tuple(map(Column.from_dict, content["columns"])),
        features,
        {node: fit(node) for feature in features for node in feature.nodes() if node.order},
        Sharding(
            {name: (float(centre), float(step)) for name, centre, step in content["shards"]}, seen
        ),
        str(content["task"]),
        tuple(map(str, content["dropped"])),
        tuple(content["target_missing"]),
    )


def _checksum(content: dict[str, Any]) -> str:
    """A digest of the values alone, so that re-indenting or re-ordering the file does no harm."""
    values = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
