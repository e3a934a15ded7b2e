"""The pre-trained classifiers, and their JSON files."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from eafe.errors import InputError
from eafe.features import Expression
from eafe.files import atomic
from eafe.fpe.minhash import WeightedMinHash
from eafe.fpe.profile import PROFILE, Profiler
from eafe.numerics.jit import kernel

FORMAT, VERSION = "eafe fpe", 1
SHIPPED = ("paper", "default")
USEFUL_GAIN = 0.03
"""The share of the error at which the target-aware FPE gives even odds."""


type Layers = list[tuple[np.ndarray, np.ndarray]]


def logits(layers: Layers, inputs: np.ndarray) -> np.ndarray:
    """A perceptron with ReLU between its layers."""
    return _forward(tuple(layers), np.ascontiguousarray(inputs, np.float32))


@kernel
def _forward(layers: tuple[tuple[np.ndarray, np.ndarray], ...], inputs: np.ndarray) -> np.ndarray:
    """A step's few rows take NumPy longer to dispatch than to compute."""
    floor = -np.inf
    for weights, bias in layers:
        found = np.empty((len(inputs), len(bias)), np.float32)
        for i in range(len(inputs)):
            row = found[i]
            for k in range(len(bias)):
                row[k] = bias[k]
            for j in range(len(weights)):
                signal, own = np.float32(max(inputs[i, j], floor)), weights[j]
                for k in range(len(bias)):
                    row[k] += signal * own[k]
        inputs, floor = found, 0.0
    return inputs


@dataclass(frozen=True, eq=False)
class SignatureFPE:
    """The paper's model: it sees a column's hashed values, and never the target."""

    layers: Layers
    validation: dict[str, Any]
    hash: str
    threshold: float  # the score that a useful column is worth
    least_gain: float
    greatest_gain: float

    def chances(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Each column's probability of being useful (Eq. 7)."""
        hasher = _hasher(self.hash, len(columns[0]), len(self.layers[0][0]))
        signatures = np.array([hasher.signature(column) for column in columns], np.float32)
        return 0.5 + 0.5 * np.tanh(logits(self.layers, signatures)[:, 0] / 2)

    def gains(
        self, profiler: Profiler, candidates: Sequence[Expression], linear_share: float
    ) -> np.ndarray:
        """Estimated gains in score (Eq. 8): not negative where the chance is at least a half."""
        lean = 2 * self.chances([profiler.bench.values(each) for each in candidates]) - 1
        up, down = self.greatest_gain - self.threshold, self.threshold - self.least_gain
        return lean * np.where(lean > 0, up, down)


@dataclass(frozen=True, eq=False)
class ProfileFPE:
    """The target-aware model. Its two outputs are for a forest and for a linear model.

    It is trained towards odds of gain / `USEFUL_GAIN`, so it ranks large gains as well as small.
    """

    layers: Layers
    validation: dict[str, Any]

    def gains(
        self, profiler: Profiler, candidates: Sequence[Expression], linear_share: float
    ) -> np.ndarray:
        """Estimated shares of the error removed, the linear model's weighing `linear_share`."""
        return _shares(logits(self.layers, profiler.profiles(candidates)), float(linear_share))


@kernel
def _shares(found: np.ndarray, linear_share: float) -> np.ndarray:
    shares = np.zeros(len(found))
    for i in range(len(found)):
        for head, weight in enumerate((1 - linear_share, linear_share)):
            shares[i] += weight * (1 - 1 / (1 + USEFUL_GAIN * np.exp(min(found[i, head], 20.0))))
    return shares


FPE = SignatureFPE | ProfileFPE
_KINDS: Mapping[str, Any] = {"signature": SignatureFPE, "profile": ProfileFPE}
_hasher = lru_cache(maxsize=4)(WeightedMinHash)


def save_fpe(model: FPE, path: str | os.PathLike[str]) -> None:
    """Write a model as JSON."""
    kind = next(name for name, cls in _KINDS.items() if isinstance(model, cls))
    layers = [[part.astype(float).round(5).tolist() for part in layer] for layer in model.layers]
    content = {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        **asdict(model),
        "layers": layers,
    }
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content) + "\n", "utf-8")


def load_fpe(source: FPE | str | os.PathLike[str]) -> FPE:
    """The shipped "paper" or "default" model, or one from a file. No code is run from it."""
    if isinstance(source, FPE):
        return source
    if source in SHIPPED:
        return _shipped(str(source))
    try:
        return _parse(Path(source).read_bytes(), str(source))
    except OSError as error:
        raise InputError(f"Cannot read the FPE model {source}: {error.strerror}.") from None


@cache
def _shipped(name: str) -> FPE:
    return _parse((files("eafe.fpe") / "weights" / f"{name}.json").read_bytes(), name)


def _parse(text: bytes, name: str) -> FPE:
    try:
        content = json.loads(text)
        if (content.pop("format"), content.pop("version")) != (FORMAT, VERSION):
            raise ValueError(f"this eafe reads {FORMAT!r} version {VERSION}")
        layers = [tuple(np.array(part, np.float32) for part in each) for each in content["layers"]]
        model = _KINDS[content.pop("kind")](**content | {"layers": layers})
        width = len(PROFILE) if isinstance(model, ProfileFPE) else len(layers[0][0])
        for weights, bias in layers:  # The kernel trusts these shapes.
            if weights.shape != (width, len(bias)) or bias.ndim != 1:
                raise ValueError("its layers do not fit together")
            width = len(bias)
        if width != (2 if isinstance(model, ProfileFPE) else 1):
            raise ValueError("it has the wrong number of outputs")
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{name} is not a usable FPE model: {error}.") from None
    return model
