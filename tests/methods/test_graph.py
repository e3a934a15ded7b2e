from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from eafe.agents.graph.graph import OBSERVED, Graph, Node
from eafe.agents.graph.policy import CONTROLS, Policy
from eafe.agents.graph.pretrain import Episode, fit, pretrain_graph
from eafe.errors import InputError


@pytest.fixture
def graph():
    """0 → 1 → 3 → 4, and 0 → 2. Node 2 is the best, and node 3 the newest that gained."""
    made = Graph(["log", "add"])
    rows = [((), -1, 0.0), ((0,), 0, 0.1), ((0,), 1, 0.5), ((1,), 1, 0.2), ((3,), 1, 0.15)]
    for i, (parents, transform, gain) in enumerate(rows):
        made.add(Node(("x",) * (i + 1), parents, transform, gain, gain, 1), np.ones(2, bool))
    return made


@pytest.mark.parametrize(
    ("name", "node"), [("breadth-first", 0), ("depth-first", 3), ("global", 2)]
)
def test_a_control_picks_its_node_and_the_transform_that_paid_most(graph, name, node):
    assert divmod(CONTROLS[name](graph, 0).argmax(), 2) == (node, 1)


def test_a_sum_joins_the_best_node_off_its_own_line(graph):
    assert [graph.partner(i) for i in range(5)] == [None, 2, 3, 2, 2]


def test_the_state_counts_a_transforms_uses_on_the_path(graph):
    uses = graph.observe(0.5)[..., OBSERVED.index("uses_on_path")]
    assert (2 * uses).tolist() == [[0, 0], [1, 0], [0, 1], [1, 1], [1, 2]]


def test_the_graph_has_every_kind_of_node_and_a_path_to_the_best(build, finish, planted):
    search = build(
        planted, "ttg", "paper", ("sin", "multiply"), nodes=30, traversal="breadth-first"
    )
    finish(search)
    proposal = search.proposal()
    nodes, path = (proposal.details["graph"][key] for key in ("nodes", "best_path"))
    assert [each["id"] for each in nodes] == list(range(31))
    assert {x["label"] for x in nodes} == {"given columns", "sin", "multiply", "sum", "select"}
    assert all(len(x["parents"]) == 1 + (x["label"] == "sum") for x in nodes[1:])
    assert len({each.columns for each in search.graph.nodes}) == 31
    assert path[0] == 0
    assert all(a in nodes[b]["parents"] for a, b in pairwise(path))
    assert nodes[path[-1]]["score"] == max(each["score"] for each in nodes)
    best = search.graph.nodes[path[-1]].columns
    assert set(best) == set("abcd") - set(proposal.dropped) | set(proposal.features)


def test_q_learning_values_a_step_by_what_it_leads_to():
    """Preparing earns nothing itself, but only after it can one cash in."""
    seen, names = np.ones(len(OBSERVED)), ("idle", "prepare", "cash")

    def episode(taken, rewards):
        rivals = np.eye(3)[taken][:, :, None] * seen
        return Episode(names, np.array(taken), np.array([seen] * len(taken)), rewards, rivals)

    episodes = [episode([1, 2], np.array([0, 1])), episode([0], np.zeros(1))] * 200
    values = fit(episodes, gamma=0.5).weights(names) @ seen
    assert values == pytest.approx([0, 0.5, 1], abs=0.02)


def test_a_pretrained_policy_is_saved_and_used(build, finish, planted, tmp_path):
    frame = pd.DataFrame(planted.values.T[:60], columns=list("abcd"))
    frame.assign(target=frame.a * frame.b).to_csv(tmp_path / "one.csv", index=False)
    (tmp_path / "index.csv").write_text("name,task\none,regression\n")
    output = tmp_path / "policy.json"
    pretrain_graph(tmp_path, output, say=lambda text: None)
    assert np.any(Policy.load(str(output)).shared != 1)
    with pytest.raises(InputError, match="exists already"):
        pretrain_graph(tmp_path, output)

    Policy(np.zeros(len(OBSERVED)), {"max": np.ones(len(OBSERVED))}).save(output)
    search = build(planted, "ttg", nodes=1, policy=str(output))
    finish(search)
    assert search.proposal().details["graph"]["nodes"][1]["label"] == "max"


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": "eafe graph policy", "version": 1, "shared": [1], "own": {}}']
)
def test_a_bad_policy_file_is_named(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=r"bad\.json is not a usable graph policy"):
        Policy.load(str(tmp_path / "bad.json"))


def test_an_unknown_traversal_is_refused(build, planted):
    with pytest.raises(InputError, match="breadth-first"):
        build(planted, "ttg", traversal="sideways")
