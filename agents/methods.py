"""Every method by name. Importing this is cheap: a method's code loads when it is used."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from eafe.agents.graph.settings import GRAPH_PAPER, GraphSettings
from eafe.agents.ppo_settings import PPO_PAPER, PPOSettings
from eafe.agents.sequence.settings import GPT_FT_PAPER, MOAT_ALPHA, SequenceSettings
from eafe.agents.sets import settings as sets
from eafe.agents.settings import PAPER, TIMED, MethodSettings, TrainerSettings
from eafe.errors import InputError

if TYPE_CHECKING:
    from eafe.agents.base import Job, Search


@dataclass(frozen=True)
class Method:
    """Where a method's class is, as "module:name", and its settings in each preset."""

    home: str
    default: MethodSettings
    paper: MethodSettings
    timed: dict[str, dict[str, Any]] = field(default_factory=dict)  # a budget's changes, by preset

    def settings(self, preset: str, changes: dict[str, Any], timed: bool) -> MethodSettings:
        """The preset's settings, with the user's changes."""
        if preset not in PRESETS:
            raise InputError(f"Unknown preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
        known = [each.name for each in fields(self.default)]
        for name in sorted(changes.keys() - set(known)):
            raise InputError(f"This method has no setting {name!r}. It has: {', '.join(known)}.")
        if timed:
            changes = self.timed.get(preset, {}) | changes
        return replace(getattr(self, preset), **changes)

    def load(self) -> Callable[[Job, MethodSettings], Search]:
        """The method's class."""
        module, name = self.home.split(":")
        return getattr(import_module(module), name)


def _reinforce(**changes: Any) -> Method:
    default, paper = replace(TrainerSettings(), **changes), replace(PAPER, **changes)
    return Method("eafe.agents.trainer:Trainer", default, paper, TIMED)


PRESETS = ("default", "paper")
METHODS = {
    "eafe": _reinforce(),
    "random": _reinforce(learning_rate=0.0, policy="none", replay_share=0.0),
    "nfs": _reinforce(stage1_epochs=0, gate="open"),
    "eafe-d": _reinforce(stage1_epochs=0, gate="coin"),
    "eafe-r": _reinforce(stage1_epochs=0),
    "ppo": Method("eafe.agents.ppo:PPOSearch", PPOSettings(), PPO_PAPER),
    "ttg": Method("eafe.agents.graph.search:GraphSearch", GraphSettings(), GRAPH_PAPER),
    "expand-reduce": Method(
        "eafe.agents.simple:ExpandReduce", sets.ExpandReduceSettings(), sets.EXPAND_REDUCE_PAPER
    ),
    "greedy": Method("eafe.agents.simple:Greedy", sets.GreedySettings(), sets.GREEDY_PAPER),
    "grfg": Method("eafe.agents.grfg:Grfg", sets.GrfgSettings(), sets.GRFG_PAPER),
    "gpt-ft": Method("eafe.agents.sequence.search:GptFt", SequenceSettings(), GPT_FT_PAPER),
    "moat": Method(
        "eafe.agents.sequence.search:MoatSearch",
        SequenceSettings(alpha=MOAT_ALPHA),
        replace(GPT_FT_PAPER, alpha=MOAT_ALPHA),
    ),
}


def get_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"Unknown method {name!r}. Choose from: {', '.join(METHODS)}.")
    return METHODS[name]
