"""The two sequence models. Each embeds a set, predicts its score, and writes the next token."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from eafe.agents.network import Shapes, Weights, layer, linear
from eafe.agents.sequence.grammar import END, LONGEST, SEP

_MOAT_HEAD = 200
_CACHE_GROWTH = 32  # Positions added at once to the keys and values that a writer keeps.
type Writer = Callable[[Tensor], Tensor]
"""From the tokens so far, one more at each call, to the logits of the next."""


class Model(Protocol):
    """Tokens are shaped (sets, length), and their embeddings (sets, length, width)."""

    def shapes(self, n_tokens: int, n_features: int) -> Shapes:
        """Those of its weights, for sets of at most `n_features`."""

    def embed(self, w: Weights, tokens: Tensor) -> Tensor:
        """An embedding for every position."""

    def score(self, w: Weights, mean: Tensor) -> Tensor:
        """The predicted scores, from each set's mean embedding."""

    def logits(self, w: Weights, tokens: Tensor, embedded: Tensor) -> Tensor:
        """At every position, those of the next token."""

    def writer(self, w: Weights, tokens: Tensor, embedded: Tensor, shift: Tensor) -> Writer:
        """A decoder for these sets, with each one's embeddings moved by its `shift`."""


def pool(tokens: Tensor, values: Tensor) -> Tensor:
    """Each set's mean over its positions, padding aside."""
    real = (tokens != END)[..., None]
    return (values * real).sum(dim=1) / real.sum(dim=1)


def _norm(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])


def _unit(x: Tensor) -> Tensor:
    return functional.normalize(x, dim=-1)


@dataclass(frozen=True)
class Gpt:
    """Causal blocks with one head, a linear score head, and a text head tied to the tokens."""

    width: int
    depth: int

    def shapes(self, n_tokens: int, n_features: int) -> Shapes:
        width = self.width
        shapes = {
            **layer("tokens", width, n_tokens),
            "places": (LONGEST + 1, width),
            "features": (n_features + 1, width),
            # A vector starts at zero. Random weights would add noise that few records cannot undo.
            "score": (width,),
            "score_bias": (1,),
        }
        for block in range(self.depth):
            shapes |= layer(f"attend{block}", width, 3 * width)
            shapes |= layer(f"mix{block}", width, width)
            shapes |= layer(f"widen{block}", width, 4 * width)
            shapes |= layer(f"narrow{block}", 4 * width, width)
        return shapes

    def embed(self, w: Weights, tokens: Tensor) -> Tensor:
        def attend(block: int, asked: Tensor) -> Tensor:
            queries, keys, values = asked.chunk(3, dim=-1)
            return functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)

        return self._blocks(w, self._inputs(w, tokens, slice(None)), attend)

    def score(self, w: Weights, mean: Tensor) -> Tensor:
        return mean @ w["score"] + w["score_bias"]

    def logits(self, w: Weights, tokens: Tensor, embedded: Tensor) -> Tensor:
        return linear(w, "tokens", embedded)

    def writer(self, w: Weights, tokens: Tensor, embedded: Tensor, shift: Tensor) -> Writer:
        past = shift.new_empty(self.depth, len(shift), 1, 0, 2 * self.width)

        def write(written: Tensor) -> Tensor:
            nonlocal past
            length = written.shape[1]
            if length > past.shape[3]:
                past = functional.pad(past, (0, 0, 0, _CACHE_GROWTH))

            def attend(block: int, asked: Tensor) -> Tensor:
                queries, seen = asked[..., : self.width], past[block, :, :, :length]
                seen[:, :, -1:] = asked[..., self.width :]
                keys, values = seen.chunk(2, dim=-1)
                return functional.scaled_dot_product_attention(queries, keys, values)

            last = self._blocks(w, self._inputs(w, written, slice(-1, None)), attend)
            return linear(w, "tokens", last[:, 0] + shift)

        return write

    def _inputs(self, w: Weights, tokens: Tensor, wanted: slice) -> Tensor:
        """A position is a feature's number and a place within that feature."""
        starts, index = tokens <= SEP, torch.arange(tokens.shape[1], device=tokens.device)
        numbers = {
            "tokens": tokens,
            "places": (index - (index * starts).cummax(dim=1).values).clamp(max=LONGEST),
            "features": (tokens == SEP).cumsum(dim=1),
        }
        parts = [functional.embedding(each[:, wanted], w[name]) for name, each in numbers.items()]
        return sum(parts[1:], parts[0]) * self.width**0.5

    def _blocks(self, w: Weights, x: Tensor, attend: Callable[[int, Tensor], Tensor]) -> Tensor:
        """`attend` takes a block's number, and its queries, keys and values side by side."""
        for block in range(self.depth):
            heard = attend(block, linear(w, f"attend{block}", _norm(x))[:, None])
            x = x + linear(w, f"mix{block}", heard[:, 0])
            x = x + linear(w, f"narrow{block}", linear(w, f"widen{block}", _norm(x)).relu())
        return _norm(x)


@dataclass(frozen=True)
class Moat:
    """An LSTM encoder, a three-layer score head, and an LSTM decoder with attention."""

    width: int
    depth: int

    def shapes(self, n_tokens: int, n_features: int) -> Shapes:
        width = self.width
        shapes = {
            **layer("first", width, _MOAT_HEAD),
            **layer("second", _MOAT_HEAD, _MOAT_HEAD),
            **layer("score", _MOAT_HEAD, 1),
            **layer("mix", 2 * width, width),
            **layer("tokens", width, n_tokens),
        }
        for part in ("encoder", "decoder"):
            shapes[f"{part}_tokens"] = n_tokens, width
            for level in range(self.depth):
                shapes |= layer(f"{part}{level}_input", width, 4 * width)
                shapes |= layer(f"{part}{level}_hidden", width, 4 * width)
        return shapes

    def embed(self, w: Weights, tokens: Tensor) -> Tensor:
        blank = self._memory(w["score"].new_zeros(len(tokens), self.width))
        return _unit(self._lstm(w, "encoder", tokens, blank)[0])

    def score(self, w: Weights, mean: Tensor) -> Tensor:
        hidden = linear(w, "first", _unit(mean) * self.width**0.5).relu()
        return linear(w, "score", linear(w, "second", hidden).relu())[:, 0]

    def logits(self, w: Weights, tokens: Tensor, embedded: Tensor) -> Tensor:
        memory = self._memory(pool(tokens, embedded))
        return self._read(w, self._lstm(w, "decoder", tokens, memory)[0], tokens, embedded)

    def writer(self, w: Weights, tokens: Tensor, embedded: Tensor, shift: Tensor) -> Writer:
        moved = _unit(embedded + shift[:, None])
        memory = self._memory(pool(tokens, moved))

        def write(written: Tensor) -> Tensor:
            hidden, *memory[:] = self._lstm(w, "decoder", written[:, -1:], memory)
            return self._read(w, hidden, tokens, moved)[:, 0]

        return write

    def _memory(self, mean: Tensor) -> list[Tensor]:
        """Both halves of every layer's first memory."""
        return [_unit(mean).repeat(self.depth, 1, 1)] * 2

    def _lstm(
        self, w: Weights, part: str, tokens: Tensor, memory: list[Tensor]
    ) -> tuple[Tensor, ...]:
        """The outputs, then the two halves of the last memory."""
        x = functional.embedding(tokens, w[f"{part}_tokens"]) * self.width**0.5
        names = ("input", "hidden", "input_bias", "hidden_bias")
        own = [w[f"{part}{level}_{name}"] for level in range(self.depth) for name in names]
        training = torch.is_grad_enabled()
        return torch.lstm(x, memory, own, True, self.depth, 0.0, training, False, True)

    def _read(self, w: Weights, hidden: Tensor, tokens: Tensor, embedded: Tensor) -> Tensor:
        source, real = embedded[:, None], (tokens != END)[:, None, None]
        heard = functional.scaled_dot_product_attention(
            hidden[:, None], source, source, real, scale=1.0
        )
        return linear(w, "tokens", linear(w, "mix", torch.cat([heard[:, 0], hidden], -1)).tanh())
