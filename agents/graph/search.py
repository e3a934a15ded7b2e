"""The budgeted exploration of a transformation graph."""

from dataclasses import replace

import numpy as np

from eafe.agents.base import Job, Log, Proposal, State
from eafe.agents.graph.graph import SELECT, Graph, Node
from eafe.agents.graph.policy import CONTROLS, Policy, Ranking
from eafe.agents.graph.settings import GraphSettings
from eafe.agents.sets.kit import Columns
from eafe.agents.sets.search import SetSearch, parse_all

_ACTIONS_PER_EPOCH = 5


class GraphSearch(SetSearch):
    """Takes the best-ranked action until the budget of nodes is spent, and keeps the best node.

    Parameters
    ----------
    ranking : Ranking, optional
        In place of the one that the settings name.
    """

    def __init__(self, job: Job, settings: GraphSettings, ranking: Ranking | None = None) -> None:
        super().__init__(job, settings)
        self._rank = ranking or CONTROLS.get(settings.traversal) or Policy.load(settings.policy)
        self._budget = settings.nodes * self.stretch
        self.graph = Graph({move.name: len(move.operands) for move in self.kit.moves})
        self._add(self.best, (), -1, 0.0)

    @property
    def progress(self) -> float:
        return (len(self.graph.nodes) - 1) / self._budget if self.graph.untried.any() else 1

    def epoch(self, time_used: float) -> Log:
        for _ in range(_ACTIONS_PER_EPOCH):
            if self.progress < 1 and not self.job.interrupted():
                worth = self._rank(self.graph, max(self.progress, time_used))
                self.take(*self.choose(worth, self.graph.untried))
        return {"charts/nodes": len(self.graph.nodes), "charts/depth": self.graph.depths.max()}

    def choose(self, worth: np.ndarray, allowed: np.ndarray) -> tuple[int, int]:
        """The allowed node and transform that are worth most. Chance breaks ties."""
        worth = np.where(allowed, worth, -np.inf)
        best = np.argwhere(worth == worth.max())
        node, transform = best[self.job.rng.choice(len(best))].tolist()
        return node, transform

    def take(self, node: int, transform: int) -> bool:
        """Add the action's node. One whose set is already in the graph is free, and is left out."""
        kit, graph, parents = self.kit, self.graph, [node]
        graph.untried[node, transform] = False
        columns = graph.nodes[node].columns
        members = list(columns)
        if transform < len(kit.moves):
            members += kit.expand(kit.moves[transform], columns, columns, kit.width, set(columns))
        elif graph.transforms[transform] == SELECT:
            members = kit.by_importance(columns)[: (len(columns) + 1) // 2]
        elif (partner := graph.partner(node)) is not None:
            members += graph.nodes[partner].columns
            parents.append(partner)
        if (made := kit.arrange(members)) in graph.sets:
            return False
        self._add(made, tuple(parents), transform, self.offer(made))
        return True

    def proposal(self) -> Proposal:
        labels = [*self.graph.transforms, "given columns"]
        nodes = [
            {"id": i, "parents": list(x.parents), "label": labels[x.transform], "score": x.score}
            for i, x in enumerate(self.graph.nodes)
        ]
        graph = {"nodes": nodes, "best_path": self.graph.best_path()}
        return replace(super().proposal(), details={"graph": graph})

    def state(self) -> State:
        nodes = [[list(x.columns), list(x.parents), *x[2:]] for x in self.graph.nodes]
        return super().state() | {"nodes": nodes, "untried": self.graph.untried.copy()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.graph = Graph(self.graph.arities)
        for (columns, parents, *rest), untried in zip(state["nodes"], state["untried"]):
            self.graph.add(Node(parse_all(columns), tuple(parents), *rest), untried)

    def _add(self, columns: Columns, parents: tuple[int, ...], transform: int, gain: float) -> None:
        kit = self.kit
        node = Node(columns, parents, transform, gain, kit.score(columns), kit.types(columns))
        untried = [*kit.possible(columns, columns), bool(parents), len(columns) > 1]
        self.graph.add(node, np.array(untried))
