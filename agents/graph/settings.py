"""The transformation graph's settings. Importing this is cheap, so that `--help` can."""

from dataclasses import dataclass

from eafe.agents.sets.settings import GRAPH_OPERATORS, SetSettings, as_in_the_paper
from eafe.agents.settings import option
from eafe.errors import InputError

TRAVERSALS = ("learned", "breadth-first", "depth-first", "global")


@dataclass(frozen=True)
class GraphSettings(SetSettings):
    nodes: int = option(50, "nodes to add to the graph, each scored once", 1)
    traversal: str = option("learned", f"how the graph grows: {', '.join(TRAVERSALS)}")
    policy: str = option("default", "the learned policy: default, or a file from pretrain-ttg")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.traversal not in TRAVERSALS:
            choices = ", ".join(TRAVERSALS)
            raise InputError(f"Unknown traversal {self.traversal!r}. Choose from: {choices}.")


GRAPH_PAPER = GraphSettings(**as_in_the_paper(GRAPH_OPERATORS), nodes=100)
