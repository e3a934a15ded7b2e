"""The weights of a small torch model, with their optimiser."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from eafe.agents.base import State

Weights = Mapping[str, Tensor]
Shapes = Mapping[str, tuple[int, ...]]
_CLIP = 5.0


class Network:
    """Named weights in one flat tensor, trained by Adam.

    `torch.nn` would draw from torch's global generator, and the first use of `torch.optim` takes
    longer than a short search.

    Parameters
    ----------
    shapes : mapping
        A matrix is shaped (outputs, inputs) and starts at random. A vector starts at zero.
    """

    def __init__(self, shapes: Shapes, rng: np.random.Generator, device: str) -> None:
        self._shapes, self.device = shapes, device
        parts = [
            rng.normal(0, (2 * shape[1]) ** -0.5, shape) if len(shape) == 2 else np.zeros(shape)
            for shape in shapes.values()
        ]
        self.flat = self.tensor(np.concatenate(parts, axis=None)).requires_grad_()
        self._moments, self._updates = torch.zeros(2, len(self.flat), device=device), 0

    def tensor(self, values: object) -> Tensor:
        """A copy as 32-bit floats on the network's device."""
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def weights(self, flat: Tensor | None = None) -> Weights:
        """Views by name of the weights, or of an earlier copy of `self.flat`."""
        sizes = [math.prod(shape) for shape in self._shapes.values()]
        parts = (self.flat if flat is None else flat).split(sizes)
        return {name: part.view(shape) for (name, shape), part in zip(self._shapes.items(), parts)}

    def snapshot(self) -> np.ndarray:
        """A copy of the flat weights."""
        return self.flat.detach().cpu().numpy().copy()

    def descend(self, loss: Tensor, rate: float) -> None:
        """One step of Adam, on a gradient whose length is clipped."""
        (gradient,) = torch.autograd.grad(loss, self.flat)
        gradient *= _CLIP / gradient.norm().clamp(min=_CLIP)
        self._updates += 1
        mean, square = self._moments
        mean.lerp_(gradient, 0.1)
        square.lerp_(gradient.square(), 0.001)
        size = (square / (1 - 0.999**self._updates)).sqrt_().add_(1e-8)
        self.flat.detach().addcdiv_(mean, size, value=-rate / (1 - 0.9**self._updates))

    def state(self) -> State:
        moments = self._moments.cpu().numpy().copy()
        return {"weights": self.snapshot(), "moments": moments, "updates": self._updates}

    def restore(self, state: State) -> None:
        self.flat = self.tensor(state["weights"]).requires_grad_()
        self._moments, self._updates = self.tensor(state["moments"]), state["updates"]


def layer(name: str, n_inputs: int, n_outputs: int) -> Shapes:
    """The shapes of a linear layer."""
    return {name: (n_outputs, n_inputs), f"{name}_bias": (n_outputs,)}


def linear(weights: Weights, name: str, x: Tensor) -> Tensor:
    """Apply the layer that `layer` described."""
    return torch.nn.functional.linear(x, weights[name], weights[f"{name}_bias"])
