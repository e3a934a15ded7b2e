"""The weights of a small torch model, with their optimiser."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from eafe.agents.base import State

type Weights = Mapping[str, Tensor]
type Shapes = Mapping[str, tuple[int, ...]]
_CLIP = 5.0


class Adam:
    """Adam for one tensor, written out: the first use of `torch.optim` takes as long as a fit."""

    def __init__(self, parameters: Tensor) -> None:
        self._parameters, self._updates = parameters.detach(), 0
        self._moments = parameters.new_zeros(2, *parameters.shape)

    def step(self, gradient: Tensor, rate: float) -> None:
        self._updates += 1
        mean, square = self._moments
        mean.lerp_(gradient, 0.1)
        square.lerp_(gradient.square(), 0.001)
        size = (square / (1 - 0.999**self._updates)).sqrt_().add_(1e-8)
        self._parameters.addcdiv_(mean, size, value=-rate / (1 - 0.9**self._updates))

    def state(self) -> State:
        """A copy of the parameters, and of the optimiser's own state."""
        tensors = {"parameters": self._parameters, "moments": self._moments}
        arrays = {name: each.cpu().numpy().copy() for name, each in tensors.items()}
        return arrays | {"updates": self._updates}

    def restore(self, state: State) -> None:
        self._parameters.copy_(torch.tensor(state["parameters"]))
        self._moments.copy_(torch.tensor(state["moments"]))
        self._updates = state["updates"]


class Network:
    """Named weights in one flat tensor. `torch.nn` would draw from torch's global generator.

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
        self._adam = Adam(self.flat)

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
        self._adam.step(gradient * (_CLIP / gradient.norm().clamp(min=_CLIP)), rate)

    def state(self) -> State:
        return self._adam.state()

    def restore(self, state: State) -> None:
        self._adam.restore(state)


def layer(name: str, n_inputs: int, n_outputs: int) -> Shapes:
    """The shapes of a linear layer."""
    return {name: (n_outputs, n_inputs), f"{name}_bias": (n_outputs,)}


def linear(weights: Weights, name: str, x: Tensor) -> Tensor:
    """Apply the layer that `layer` described."""
    return torch.nn.functional.linear(x, weights[name], weights[f"{name}_bias"])
