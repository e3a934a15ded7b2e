"""An embedding space of sets: its training, the ascent within it, and the way back to sets."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from eafe.agents.network import Network, Weights
from eafe.agents.sequence.grammar import END, LONGEST, SEP, Grammar, Stack
from eafe.agents.sequence.models import Model, pool
from eafe.agents.sets.kit import Columns, Kit

_CHUNK = 64  # Sets embedded at once, which bounds the memory.


class Space:
    """A sequence model for one kit's sets of features."""

    def __init__(self, kit: Kit, model: Model) -> None:
        self.model, self.grammar = model, Grammar(kit)
        self._job, self._most = kit.job, kit.rules.max_accepted
        shapes = model.shapes(self.grammar.size, self._most)
        self.network = Network(shapes, kit.job.rng, kit.job.device)

    def shuffled(self, features: Columns) -> Columns:
        """The same set in a random order."""
        return tuple(features[i] for i in self._job.rng.permutation(len(features)))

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
        """For each seed: some of its features, then tokens sampled from its shifted embedding.

        The result is empty if the job is interrupted, or if the operators fit no column.
        """
        grammar, rng, n = self.grammar, self._job.rng, len(seeds)
        if not grammar.allowed((), LONGEST).any():
            return []
        seeds = [self.shuffled(each) for each in seeds]
        write = self.model.writer(self._fixed_weights(), *self.ascend(seeds, steps))
        kept = (rng.uniform(0.5, 0.9, n) * [len(each) for each in seeds]).astype(int)
        rows = [[*grammar.encode(each[:k]), SEP] for each, k in zip(seeds, kept)]
        stacks: list[Stack] = [()] * n
        left, begun = [LONGEST] * n, (kept + 1).tolist()
        tokens = torch.full((n, 1), SEP, device=self._job.device)
        while any(row[-1] != END for row in rows):
            if self._job.interrupted():
                return []
            length, logits = tokens.shape[1], write(tokens).cpu().numpy()
            due = [i for i, row in enumerate(rows) if len(row) == length and row[-1] != END]
            if due:
                allowed = np.array([grammar.allowed(stacks[i], left[i]) for i in due])
                allowed[:, SEP] &= [begun[i] < self._most for i in due]
                noisy = np.where(allowed, logits[due] + rng.gumbel(size=allowed.shape), -np.inf)
                for i, token in zip(due, noisy.argmax(axis=1).tolist()):
                    rows[i].append(token)
                    stacks[i] = grammar.after(stacks[i], token)
                    left[i] = LONGEST if token == SEP else left[i] - 1
                    begun[i] += token == SEP
            latest = [[row[min(length, len(row) - 1)]] for row in rows]
            tokens = torch.cat([tokens, tokens.new_tensor(latest)], dim=1)
        return rows

    def _fixed_weights(self) -> Weights:
        return self.network.weights(self.network.flat.detach())

    def _tokens(self, sets: Sequence[Columns]) -> Tensor:
        rows = [self.grammar.encode(each) or [SEP] for each in sets]
        padded = np.full((len(rows), 1 + max(map(len, rows))), END)
        for place, row in zip(padded, rows):
            place[: len(row)] = row
        return torch.from_numpy(padded).to(self._job.device)
