"""An embedding space of sets: its training, the ascent within it, and the way back to sets."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from eafe.agents.network import Network, Weights
from eafe.agents.sequence.grammar import EMPTY, END, LONGEST, SEP, Grammar
from eafe.agents.sequence.models import Model, pool
from eafe.agents.sets.kit import Columns, Kit

_CHUNK = 64  # Sets embedded at once, which bounds the memory.
_LEAST_KEPT = 0.75  # Of a seed's features. At least its last is written anew.


class Space:
    """A sequence model for one kit's sets of features."""

    def __init__(self, kit: Kit, model: Model) -> None:
        self.model, self.grammar = model, Grammar(kit)
        self._job, self._most = kit.job, kit.rules.max_accepted
        shapes = model.shapes(self.grammar.size, self._most)
        self.network = Network(shapes, kit.job.rng, kit.job.device)

    def losses(self, sets: Sequence[Columns], scores: np.ndarray) -> Tensor:
        """The reconstruction's loss per token, and the scores' mean squared error."""
        w, tokens = self.network.weights(), self._tokens(sets)
        embedded = self.model.embed(w, tokens)
        logits, real = self.model.logits(w, tokens, embedded), tokens != END
        text = functional.cross_entropy(logits[real], tokens.roll(-1, dims=1)[real])
        misses = self.model.score(w, pool(tokens, embedded)) - self.network.tensor(scores)
        return torch.stack([text, misses.square().mean()])

    @torch.no_grad()
    def predict(self, sets: Sequence[Columns]) -> np.ndarray:
        """The predicted scores, on the scale of those trained on."""
        w, found = self.network.weights(), []
        for start in range(0, len(sets), _CHUNK):
            tokens = self._tokens(sets[start : start + _CHUNK])
            found += self.model.score(w, pool(tokens, self.model.embed(w, tokens))).tolist()
        return np.array(found)

    def ascend(self, sets: Sequence[Columns], steps: np.ndarray) -> tuple[Tensor, Tensor, Tensor]:
        """The sets' tokens and embeddings, and for each a shift up the predicted score.

        The score depends on the mean embedding alone, so its gradient is the same at every
        position. A step of 1 is as long as an embedding.
        """
        w, tokens = self._fixed_weights(), self._tokens(sets)
        embedded = torch.cat([self.model.embed(w, each) for each in tokens.split(_CHUNK)])
        mean = pool(tokens, embedded).requires_grad_()
        (gradient,) = torch.autograd.grad(self.model.score(w, mean).sum(), mean)
        length = pool(tokens, embedded.norm(dim=-1, keepdim=True))
        shift = self.network.tensor(steps)[:, None] * length * functional.normalize(gradient)
        return tokens, embedded, shift

    def decode(self, seeds: Sequence[Columns], steps: np.ndarray) -> list[list[int]]:
        """For each seed: its first features, then tokens sampled from its shifted embedding.

        The result is empty if the job is interrupted, or if the operators fit no column.
        """
        grammar, rng, n = self.grammar, self._job.rng, len(seeds)
        stacks, left = np.full(n, EMPTY), np.full(n, LONGEST)
        if not grammar.allowed(stacks, left).any():
            return []
        prompts, embedded, shift = self.ascend(seeds, steps)
        write = self.model.writer(self._fixed_weights(), prompts, embedded, shift)
        kept = (rng.uniform(_LEAST_KEPT, 1, n) * [len(each) for each in seeds]).astype(int)
        given = np.array([len(grammar.encode(each[:k])) + 1 for each, k in zip(seeds, kept)])
        rows = np.full((n, prompts.shape[1] + self._most * (LONGEST + 1)), END)
        rows[:, : prompts.shape[1]] = prompts.cpu().numpy()
        rows[np.arange(rows.shape[1]) >= given[:, None]] = END
        length, begun = 1, kept + 1
        while (going := rows[:, length - 1] != END).any():
            if self._job.interrupted():
                return []
            logits = write(torch.from_numpy(rows[:, :length]).to(self._job.device)).cpu().numpy()
            due = np.flatnonzero(going & (given <= length))
            allowed = grammar.allowed(stacks[due], left[due])
            allowed[:, SEP] &= begun[due] < self._most
            noisy = np.where(allowed, logits[due] + rng.gumbel(size=allowed.shape), -np.inf)
            rows[due, length] = tokens = noisy.argmax(axis=1)
            stacks[due] = grammar.after(stacks[due], tokens)
            left[due] = np.where(tokens == SEP, LONGEST, left[due] - 1)
            begun[due] += tokens == SEP
            length += 1
        return [row[: row.index(END) + 1] for row in rows.tolist()]

    def _fixed_weights(self) -> Weights:
        return self.network.weights(self.network.flat.detach())

    def _tokens(self, sets: Sequence[Columns]) -> Tensor:
        rows = [self.grammar.encode(each) or [SEP] for each in sets]
        padded = np.full((len(rows), 1 + max(map(len, rows))), END)
        for place, row in zip(padded, rows):
            place[: len(row)] = row
        return torch.from_numpy(padded).to(self._job.device)
