"""The two sequence models. Each embeds a set, predicts its score, and writes the next token."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from eafe.agents.network import Shapes, Weights, layer, linear
from eafe.agents.sequence.grammar import END, LONGEST, SEP

WIDTH = 64
Writer = Callable[[Tensor], Tensor]
"""From the tokens so far, one more at each call, to the logits of the next."""


class Model(Protocol):
    """Tokens are shaped (sets, length), and their embeddings (sets, length, `WIDTH`)."""

    def shapes(self, n_tokens: int, n_features: int) -> Shapes: ...

    def embed(self, w: Weights, tokens: Tensor) -> Tensor: ...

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
    return functional.layer_norm(x, (WIDTH,))


def _unit(x: Tensor) -> Tensor:
    return functional.normalize(x, dim=-1)


class Gpt:
    """One causal block with one head, a linear score head, and a text head tied to the tokens."""

    def shapes(self, n_tokens: int, n_features: int) -> Shapes:
        return {
            **layer("tokens", WIDTH, n_tokens),
            "places": (LONGEST + 1, WIDTH),
            "features": (n_features + 1, WIDTH),
            **layer("attend", WIDTH, 3 * WIDTH),
            **layer("mix", WIDTH, WIDTH),
            **layer("widen", WIDTH, 4 * WIDTH),
            **layer("narrow", 4 * WIDTH, WIDTH),
            **layer("score", WIDTH, 1),
        }

    def embed(self, w: Weights, tokens: Tensor) -> Tensor:
        x = self._inputs(w, tokens, slice(None))
        queries, keys, values = linear(w, "attend", _norm(x))[:, None].chunk(3, dim=-1)
        heard = functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        return self._outputs(w, x, heard[:, 0])

    def score(self, w: Weights, mean: Tensor) -> Tensor:
        return linear(w, "score", mean)[:, 0]

    def logits(self, w: Weights, tokens: Tensor, embedded: Tensor) -> Tensor:
        return linear(w, "tokens", embedded)

    def writer(self, w: Weights, tokens: Tensor, embedded: Tensor, shift: Tensor) -> Writer:
        past = shift.new_empty(len(shift), 1, 0, 2 * WIDTH)

        def write(tokens: Tensor) -> Tensor:
            nonlocal past
            x, length = self._inputs(w, tokens, slice(-1, None)), tokens.shape[1]
            if length > past.shape[2]:
                past = functional.pad(past, (0, 0, 0, 32))
            asked = linear(w, "attend", _norm(x))[:, None]
            past[:, :, length - 1] = asked[:, :, 0, WIDTH:]
            keys, values = past[:, :, :length].chunk(2, dim=-1)
            heard = functional.scaled_dot_product_attention(asked[..., :WIDTH], keys, values)
            return linear(w, "tokens", self._outputs(w, x, heard[:, 0])[:, 0] + shift)

        return write

    def _inputs(self, w: Weights, tokens: Tensor, wanted: slice) -> Tensor:
        """A position is a feature's number and a place within it, since a set has no order."""
        starts, index = tokens <= SEP, torch.arange(tokens.shape[1], device=tokens.device)
        numbers = {
            "tokens": tokens,
            "places": (index - (index * starts).cummax(dim=1).values).clamp(max=LONGEST),
            "features": (tokens == SEP).cumsum(dim=1),
        }
        token, place, feature = (
            functional.embedding(each[:, wanted], w[name]) for name, each in numbers.items()
        )
        return token * WIDTH**0.5 + place + feature

    def _outputs(self, w: Weights, x: Tensor, heard: Tensor) -> Tensor:
        x = x + linear(w, "mix", heard)
        return _norm(x + linear(w, "narrow", linear(w, "widen", _norm(x)).relu()))


class Moat:
    """An LSTM encoder, a three-layer score head, and an LSTM decoder with attention."""

    def shapes(self, n_tokens: int, n_features: int) -> Shapes:
        shapes: dict[str, tuple[int, ...]] = {}
        for part in ("encoder", "decoder"):
            shapes[f"{part}_tokens"] = n_tokens, WIDTH
            shapes |= layer(f"{part}_input", WIDTH, 4 * WIDTH)
            shapes |= layer(f"{part}_hidden", WIDTH, 4 * WIDTH)
        return {
            **shapes,
            **layer("first", WIDTH, 200),
            **layer("second", 200, 200),
            **layer("score", 200, 1),
            **layer("mix", 2 * WIDTH, WIDTH),
            **layer("tokens", WIDTH, n_tokens),
        }

    def embed(self, w: Weights, tokens: Tensor) -> Tensor:
        blank = w["score"].new_zeros(1, len(tokens), WIDTH)
        return _unit(self._lstm(w, "encoder", tokens, [blank, blank])[0])

    def score(self, w: Weights, mean: Tensor) -> Tensor:
        hidden = linear(w, "first", _unit(mean) * WIDTH**0.5).relu()
        return linear(w, "score", linear(w, "second", hidden).relu())[:, 0]

    def logits(self, w: Weights, tokens: Tensor, embedded: Tensor) -> Tensor:
        start = _unit(pool(tokens, embedded))[None]
        return self._read(w, self._lstm(w, "decoder", tokens, [start, start])[0], tokens, embedded)

    def writer(self, w: Weights, tokens: Tensor, embedded: Tensor, shift: Tensor) -> Writer:
        moved = _unit(embedded + shift[:, None])
        memory = [_unit(pool(tokens, moved))[None]] * 2

        def write(written: Tensor) -> Tensor:
            hidden, *memory[:] = self._lstm(w, "decoder", written[:, -1:], memory)
            return self._read(w, hidden, tokens, moved)[:, 0]

        return write

    def _lstm(
        self, w: Weights, part: str, tokens: Tensor, memory: list[Tensor]
    ) -> tuple[Tensor, ...]:
        """The outputs, then the two halves of the last memory."""
        x = functional.embedding(tokens, w[f"{part}_tokens"]) * WIDTH**0.5
        own = [w[f"{part}_{name}"] for name in ("input", "hidden", "input_bias", "hidden_bias")]
        return torch.lstm(x, memory, own, True, 1, 0.0, torch.is_grad_enabled(), False, True)

    def _read(self, w: Weights, hidden: Tensor, tokens: Tensor, embedded: Tensor) -> Tensor:
        source, real = embedded[:, None], (tokens != END)[:, None, None]
        heard = functional.scaled_dot_product_attention(
            hidden[:, None], source, source, real, scale=1.0
        )
        return linear(w, "tokens", linear(w, "mix", torch.cat([heard[:, 0], hidden], -1)).tanh())
