"""Recurrent policies, one per agent or one for all, run as a single batch."""

import json
import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from eafe.envs.actions import Actions
from eafe.envs.chains import Batch
from eafe.envs.observations import CHAIN, SLOT
from eafe.errors import InputError
from eafe.files import atomic

FORMAT, VERSION = "eafe policy", 1
_HIDDEN = 24
_FORBIDDEN = -1e9
_SHARPNESS = 3.0  # Hints lie in [0, 1], and telling 60 partners apart takes logits well beyond.
_BY_CHOICE = ("recall", "choose", "choose_bias", "partner")  # Their first axis is the choice.


class Decision(NamedTuple):
    """Sampled actions, with what the loss needs. Each has one entry per chain."""

    actions: np.ndarray
    log_chance: Tensor
    entropy: Tensor
    memory: tuple[Tensor, Tensor]  # the hidden state and the choice made, for the next step


class Policy:
    """A gated recurrent cell that picks a choice, and then a partner for it.

    A partner's logit is a weighted sum of that slot's observation, with weights that depend on
    the choice and the hidden state, plus a learned liking for the slot. So all but that liking
    carries over to other tables. Untrained, it is uniform over choices, then over partners.

    Parameters
    ----------
    n_copies : int
        1 to share the weights, or the number of agents.
    """

    def __init__(
        self, actions: Actions, n_copies: int, rng: np.random.Generator, device: str = "cpu"
    ) -> None:
        self.actions, self.n_copies, self.device = actions, n_copies, device
        n_choices, n_inputs = len(actions.names), len(CHAIN) + _HIDDEN
        self._shapes = {
            "cell": (n_inputs, 2 * _HIDDEN),
            "cell_bias": (1, 2 * _HIDDEN),
            "recall": (n_choices, 2 * _HIDDEN),
            "choose": (n_choices, _HIDDEN),
            "choose_bias": (n_choices, 1),
            "partner": (n_choices, len(SLOT)),
            "query": (_HIDDEN, len(SLOT)),
            "query_bias": (1, len(SLOT)),
            "liking": (n_choices + 1, actions.n_slots),  # for each choice, and for all
        }
        self._sizes = [rows * columns for rows, columns in self._shapes.values()]
        start = np.zeros((n_copies, sum(self._sizes)), np.float32)
        start[:, : self._sizes[0]] = rng.normal(0, n_inputs**-0.5, (n_copies, self._sizes[0]))
        # One flat tensor makes the optimiser's step a handful of operations.
        self.parameters = torch.tensor(start, device=device, requires_grad=True)

    def weights(self) -> dict[str, Tensor]:
        """Views of the parameters, each shaped (copies, rows, columns). Take them once an epoch."""
        parts = self.parameters.split(self._sizes, dim=1)
        return {
            name: part.view(self.n_copies, *shape)
            for (name, shape), part in zip(self._shapes.items(), parts)
        }

    def decide(
        self,
        weights: dict[str, Tensor],
        batch: Batch,
        memory: tuple[Tensor, Tensor] | None,
        rng: np.random.Generator,
    ) -> Decision:
        """Sample one legal action for each chain."""
        seen = self._by_copy(batch.chain)
        hidden = memory[0] if memory else seen.new_zeros(*seen.shape[:2], _HIDDEN)
        cell = torch.baddbmm(weights["cell_bias"], torch.cat([seen, hidden], 2), weights["cell"])
        if memory:
            cell = cell + memory[1] @ weights["recall"]
        gate, proposed = cell.chunk(2, dim=2)
        hidden = torch.lerp(proposed.tanh(), hidden, (gate - 1).sigmoid())

        logits = torch.baddbmm(weights["choose_bias"].mT, hidden, weights["choose"].mT)
        choice, chosen, log_chance, entropy = self._sample(logits, batch.legal.choices, rng)

        query = torch.baddbmm(weights["query_bias"], hidden, weights["query"])
        query = torch.baddbmm(query, chosen, weights["partner"]) * _SHARPNESS
        logits = (self._by_copy(batch.slots) @ query[..., None])[..., 0]
        liking = weights["liking"][:, :, : self.actions.n_slots]
        logits = logits + torch.baddbmm(liking[:, -1:], chosen, liking[:, :-1])
        partners = batch.legal.pairs[np.arange(len(choice)), choice]
        slot, _, slot_log_chance, slot_entropy = self._sample(logits, partners, rng)

        totals = (log_chance + slot_log_chance).T.flatten(), (entropy + slot_entropy).T.flatten()
        return Decision(self.actions.number(choice, slot), *totals, (hidden, chosen))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the first copy's weights, less those that belong to one table, as JSON."""
        weights = {name: each[0].detach().cpu().double() for name, each in self.weights().items()}
        kept = {name: each.round(decimals=4).tolist() for name, each in weights.items()}
        del kept["liking"]
        content = {"format": FORMAT, "version": VERSION, "choices": self.actions.names}
        with atomic(path) as scratch:
            scratch.write_text(json.dumps(content | {"weights": kept}) + "\n", "utf-8")

    def load(self, source: str | os.PathLike[str]) -> None:
        """Start from the shipped "default" policy or a saved one. Unknown choices stay neutral."""
        shipped = files("eafe.agents") / "weights" / "default.json"
        try:
            content = json.loads((shipped if source == "default" else Path(source)).read_bytes())
            if (content["format"], content["version"]) != (FORMAT, VERSION):
                raise ValueError(f"this eafe reads {FORMAT!r} version {VERSION}")
            self._set(content["weights"], content["choices"])
        except (OSError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{source} is not a usable policy: {error}.") from None

    def _set(self, stored: dict[str, list[list[float]]], choices: Sequence[str]) -> None:
        known = [i for i, name in enumerate(self.actions.names) if name in choices]
        places = [choices.index(self.actions.names[i]) for i in known]
        with torch.no_grad():
            weights = self.weights()
            for name, rows in stored.items():
                values = torch.tensor(rows, device=self.device)
                if name in _BY_CHOICE:
                    weights[name][:, known] = values[places]
                else:
                    weights[name][:] = values

    def _by_copy(self, array: np.ndarray) -> Tensor:
        """(chains, ...) as (copies, chains per copy, ...)."""
        grouped = array.reshape(-1, self.n_copies, *array.shape[1:]).swapaxes(0, 1)
        return torch.from_numpy(grouped).to(self.device)

    def _sample(
        self, logits: Tensor, legal: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, Tensor, Tensor, Tensor]:
        """The picks by chain, and by copy their one-hot form, log-probability and the entropy."""
        logits = logits.masked_fill(self._by_copy(~legal), _FORBIDDEN)
        chances, log_chances = logits.softmax(2), logits.log_softmax(2)
        # NumPy draws the sample, so that torch's global generator is never touched.
        passed = chances.detach().cpu().numpy().swapaxes(0, 1).reshape(legal.shape).cumsum(axis=1)
        picks = (passed <= rng.random((len(legal), 1)) * passed[:, -1:]).sum(axis=1)
        one_hot = self._by_copy((picks[:, None] == np.arange(legal.shape[1])).astype(np.float32))
        return picks, one_hot, (log_chances * one_hot).sum(2), -(chances * log_chances).sum(2)
