"""The REINFORCE trainer's settings. Importing this is cheap, so that `--help` can."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike
from types import UnionType
from typing import Any, get_args, get_origin

from eafe.errors import InputError


def option(default: Any, help: str, least: float | None = None, most: float | None = None) -> Any:
    """A setting with its help text and its range. It becomes a command-line option."""
    return field(default=default, metadata={"help": help, "least": least, "most": most})


def _is_of_type(value: Any, annotation: Any) -> bool:
    widened: dict[Any, Any] = {int: Integral, float: Real, str: str | PathLike}
    kinds = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    return any(isinstance(value, widened.get(kind) or get_origin(kind) or kind) for kind in kinds)


@dataclass(frozen=True)
class MethodSettings:
    """The base of every method's settings. Fields named as in `Rules` change the rules."""

    def __post_init__(self) -> None:
        for name, each in self.__dataclass_fields__.items():
            value, least, most = getattr(self, name), each.metadata["least"], each.metadata["most"]
            if not _is_of_type(value, each.type):
                kind = getattr(each.type, "__name__", each.type)
                raise InputError(f"{name} must be of type {kind}, not {value!r}.")
            if value is not None and least is not None and not value >= least:
                raise InputError(f"{name} must be at least {least}, not {value}.")
            if value is not None and most is not None and value > most:
                raise InputError(f"{name} must be at most {most}, not {value}.")


@dataclass(frozen=True)
class TwoStageSettings(MethodSettings):
    """What every method that trains in the two-stage environment has."""

    stage2_epochs: int = option(1, "epochs on cross-validation, per round", 1)
    max_steps: int = option(3, "steps per episode", 1)
    max_order: int = option(5, "how deeply a formula may nest", 1, 50)
    n_folds: int | None = option(None, "folds of the search's cross-validation", 2)
    n_trees: int | None = option(None, "trees of the search's forest", 1)
    fpe: str | None = option(None, "FPE model: default, paper, or a file from pretrain-fpe")
    gate: str = option("fpe", "what passes candidates on to stage 2: fpe, coin or open")


@dataclass(frozen=True)
class TrainerSettings(TwoStageSettings):
    """The defaults are the default preset's."""

    rounds: int = option(8, "the most times that both stages are run; 4 under a time budget", 1)
    stage1_epochs: int = option(6, "epochs on the FPE's reward, per round", 0)
    batch_size: int | None = option(
        None, "episodes per epoch; by default 64 chains, 128 if racing", 1
    )
    learning_rate: float = option(0.03, "Adam's step size; 0 turns the gradient off", 0)
    gamma: float = option(0.99, "discount", 0, 1)
    lam: float = option(0.4, "λ of the λ-returns", 0, 1)
    aim_high: bool = option(True, "a step that improves is credited by how high its gain then is")
    entropy_weight: float = option(0.05, "weight of the entropy bonus", 0)
    weight_penalty: float = option(1e-5, "weight of the squared parameters in the loss", 0)
    share_weights: bool = option(True, "all agents share one policy and one replay buffer")
    policy: str = option("default", "starting policy: default, none, or a file")
    buffer_size: int = option(6, "chains kept per agent, or per operator if shared", 1)
    replay_share: float = option(0.5, "share of the chains that start from the buffer", 0, 1)
    focus: float = option(0.6, "share of the other chains that start from important columns", 0, 1)
    novel: bool = option(True, "try each action only once from a feature, until the set changes")
    focus_partners: bool = option(False, "mostly offer important columns as partners")
    twins: bool = option(True, "open with differences and ratios of columns that nearly agree")
    race: bool = option(False, "a step's candidates race for one slot, which may be a taken one")
    max_accepted: int | None = option(None, "the most new features in one set", 1)
    stretch: bool = option(True, "a time budget may lengthen the schedule as well as shorten it")


PAPER = TrainerSettings(
    rounds=1,
    stage1_epochs=200,
    stage2_epochs=200,
    batch_size=32,
    max_steps=5,
    learning_rate=0.01,
    aim_high=False,
    entropy_weight=1.0,
    share_weights=False,
    policy="none",
    buffer_size=32,
    replay_share=0.1,
    focus=0.9,
    novel=False,
    focus_partners=True,
    twins=False,
    race=True,
    max_accepted=48,
)
TIMED: dict[str, dict[str, Any]] = {
    "default": {"rounds": 4},  # Rounds share a budget, and few searches reach the later ones.
    "paper": {"batch_size": None, "max_steps": 3},  # It may hold only a few of the paper's epochs.
}
"""What a time budget changes in each preset."""
