"""Pre-training both FPE models on a folder of tables."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from torch import nn

from eafe.data import Table
from eafe.data.collection import load_collection
from eafe.errors import InputError
from eafe.fpe import labelling
from eafe.fpe.minhash import HASHES, WeightedMinHash
from eafe.fpe.model import USEFUL_GAIN, Layers, ProfileFPE, SignatureFPE, logits, save_fpe
from eafe.workers import open_workers

SIZES = (16, 32, 48, 64)
_VALIDATION_FOLDS = 4
_RANDOM_WEIGHT = 3.0  # Or the many useful bred features would drown the few useful random ones.


def pretrain(
    folder: Path,
    output: Path,
    *,
    threshold: float = 0.01,
    hashes: Sequence[str] = HASHES,
    sizes: Sequence[int] = SIZES,
    n_derived: int = 6,
    n_threads: int = 1,
    executor: Any = None,
    say: Callable[[str], None] = print,
) -> None:
    """Write `paper.json` and `default.json` to `output`, and say how well each does.

    The default model also learns from `n_derived` tasks that are derived from each table.
    The tables are labelled on `executor`, as in `FeatureEngineer`, or else on threads.
    """
    paths = output / "paper.json", output / "default.json"
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]} exists already. Choose another output folder.")
    tables, families = load_collection(folder)
    if len(set(families)) < _VALIDATION_FOLDS:
        raise InputError(f"Pre-training needs tables of at least {_VALIDATION_FOLDS} families.")
    family = np.unique(families, return_inverse=True)[1]

    with open_workers(executor, n_threads) as workers:
        output.mkdir(parents=True, exist_ok=True)
        shared = [workers.share(each) for each in tables]
        say(f"Labelling the columns of {len(tables)} tables")
        gains = workers.map(labelling.column_gains, shared)
        paper = train_signature_fpe(tables, gains, family, threshold, hashes, sizes)
        save_fpe(paper, paths[0])
        n_rows = len(paper.layers[0][0])
        say(f"{paths[0]}: {paper.hash}, {n_rows} rows, {_summary(paper.validation)}")

        say("Labelling generated features")
        examples = workers.map(labelling.feature_gains, shared)
        derived = []
        for seed in range(1, n_derived + 1):
            say(f"Labelling derived tasks, {seed} of {n_derived}")
            derived += workers.map(partial(labelling.derived_gains, seed=seed), shared)
    default = train_profile_fpe(examples, derived, family)
    save_fpe(default, paths[1])
    say(f"{paths[1]}: {_summary(default.validation)}")


def train_signature_fpe(
    tables: Sequence[Table],
    gains: Sequence[np.ndarray],
    family: np.ndarray,
    threshold: float,
    hashes: Sequence[str],
    sizes: Sequence[int],
) -> SignatureFPE:
    """The hash and size with the best AUC on held-out families.

    The paper picks by recall, which a model wins by passing everything.
    """
    gain, family = np.concatenate(gains), np.repeat(family, [len(each) for each in gains])
    useful = gain >= threshold
    if useful.all() or not useful.any():
        raise InputError(f"At a threshold of {threshold}, every column gets the same label.")
    balance = np.where(useful, 0.5 / useful.mean(), 0.5 / (1 - useful.mean()))

    def train(inputs: np.ndarray, rows: Any) -> Layers:
        return _train(inputs[rows], useful[rows, None], balance[rows], (16,), 150, 1e-4)

    trials = {}
    for kind, size in product(hashes, sizes):
        hashers = (WeightedMinHash(kind, table.n_rows, size) for table in tables)
        inputs = np.array([h.signature(x) for h, each in zip(hashers, tables) for x in each.values])
        found = _held_out(train, inputs, family)[:, 0]
        trials[kind, size] = roc_auc_score(useful, found), found >= 0, inputs
    kind, size = max(trials, key=lambda key: trials[key][0])
    auc, passed, inputs = trials[kind, size]
    validation = {
        "examples": len(gain),
        "useful": useful.mean(),
        "auc": auc,
        "precision": precision_score(useful, passed, zero_division=0),
        "recall": recall_score(useful, passed),
        "auc_by_trial": {f"{kind} {size}": each[0] for (kind, size), each in trials.items()},
    }
    layers = train(inputs, slice(None))
    return SignatureFPE(layers, validation, kind, threshold, gain.min(), gain.max())


def train_profile_fpe(
    given: Sequence[labelling.Examples], derived: Sequence[labelling.Examples], family: np.ndarray
) -> ProfileFPE:
    """Cross-entropy against soft labels whose odds are gain / `USEFUL_GAIN`.

    `derived` goes through the tables several times. It is held out with them, but not judged.
    """
    examples = [*given, *derived]
    sizes = [len(each.gains) for each in examples]
    family = np.repeat(np.resize(family, len(examples)), sizes)
    is_given = np.repeat(np.arange(len(examples)) < len(given), sizes)
    inputs = np.concatenate([each.profiles for each in examples])
    gains = np.concatenate([each.gains for each in examples])
    is_random = np.concatenate([each.is_random for each in examples])
    weight = np.where(is_random, _RANDOM_WEIGHT, 1)
    # The first thousandths are noise, which must not make a useless feature look slightly useful.
    odds = np.maximum(gains - 0.012, 0) / (1 - np.minimum(gains, 0.9)) / USEFUL_GAIN

    def train(inputs: np.ndarray, rows: Any) -> Layers:
        labels, weights = (odds / (1 + odds))[rows], weight[rows] / weight.mean()
        steps = min(100 + len(labels) // 20, 800)
        return _train(inputs[rows], labels, weights, (48, 24), steps, 1e-4, dropout=0.2)

    found, validation = _held_out(train, inputs, family)[:, 0], {}
    for name, rows in (("random", is_random & is_given), ("all", is_given)):
        score, gain = found[rows], gains[rows, 0]
        validation[f"{name}_examples"] = len(gain)
        for level in (0.01, USEFUL_GAIN):
            if 0 < (gain > level).sum() < len(gain):
                validation[f"{name}_auc_over_{level}"] = roc_auc_score(gain > level, score)
        if (gain > USEFUL_GAIN).any():
            passed = score >= np.quantile(score, 0.8)
            validation[f"{name}_kept_by_top_fifth"] = passed[gain > USEFUL_GAIN].mean()
    return ProfileFPE(train(inputs, slice(None)), validation)


def _held_out(
    train: Callable[[np.ndarray, Any], Layers], inputs: np.ndarray, family: np.ndarray
) -> np.ndarray:
    """Logits from models that never saw the example's family."""
    fold = family % _VALIDATION_FOLDS
    parts = [logits(train(inputs, fold != k), inputs[fold == k]) for k in np.unique(fold)]
    return np.concatenate(parts)[np.argsort(np.argsort(fold, kind="stable"))]


def _train(
    inputs: np.ndarray,
    labels: np.ndarray,
    weight: np.ndarray,
    hidden: tuple[int, ...],
    steps: int,
    decay: float,
    dropout: float = 0.0,
) -> Layers:
    centre, scale = inputs.mean(axis=0), inputs.std(axis=0) + 1e-3
    x, y, w = (
        torch.tensor(a, dtype=torch.float32) for a in ((inputs - centre) / scale, labels, weight)
    )
    generator = torch.Generator().manual_seed(0)
    layers = [
        (torch.randn(a, b, generator=generator) / a**0.5, torch.zeros(b))
        for a, b in pairwise((x.shape[1], *hidden, y.shape[1]))
    ]
    parameters = [part.requires_grad_() for layer in layers for part in layer]
    optimiser = torch.optim.Adam(parameters, lr=0.01, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        batch = torch.randint(len(x), (2048,), generator=generator)
        signal = x[batch]
        for depth, (weights, bias) in enumerate(layers):
            if depth and dropout:
                kept = torch.rand(signal.shape, generator=generator) >= dropout
                signal = signal * kept / (1 - dropout)
            signal = (signal.relu() if depth else signal) @ weights + bias
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(signal, y[batch], w[batch, None]).backward()
        optimiser.step()
        schedule.step()
    (first, offset), *rest = ((a.detach().numpy(), b.detach().numpy()) for a, b in layers)
    unscaled = first / scale[:, None], offset - (centre / scale) @ first
    return [(a.astype(np.float32), b.astype(np.float32)) for a, b in (unscaled, *rest)]


def _summary(validation: dict[str, Any]) -> str:
    figures = (
        f"{key} {value:.3g}" for key, value in validation.items() if isinstance(value, float)
    )
    return "on held-out families: " + ", ".join(figures)
