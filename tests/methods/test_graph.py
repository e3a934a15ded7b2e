import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from eafe.agents.graph.graph import OBSERVED, Graph, Node
from eafe.agents.graph.policy import CONTROLS, Policy
from eafe.agents.graph.pretrain import EXPECTILE, GAMMA, Episode, fit, pretrain_graph
from eafe.errors import InputError
from eafe.features import parse


@pytest.fixture
def graph():
    """0 → 1 → 3 → 4, and 0 → 2. Node 2 is the best, and node 3 the newest that gained."""
    made = Graph({"log": 1, "add": 2})
    rows = [((), -1, 0.0), ((0,), 0, 0.1), ((0,), 1, 0.5), ((1,), 1, 0.2), ((3,), 1, 0.15)]
    for i, (parents, transform, gain) in enumerate(rows):
        columns = (parse("x"),) * (i + 1)
        made.add(Node(columns, parents, transform, gain, gain, 1), np.ones(4, bool))
    return made


@pytest.mark.parametrize(
    ("name", "node"), [("breadth-first", 0), ("depth-first", 3), ("global", 2)]
)
def test_a_control_picks_its_node_and_the_transform_that_paid_most(graph, name, node):
    assert divmod(CONTROLS[name](graph, 0).argmax(), 4) == (node, 1)


def test_a_sum_joins_the_best_node_off_its_own_line(graph):
    assert [graph.partner(i) for i in range(5)] == [None, 2, 3, 2, 2]


def test_the_state_counts_a_transforms_uses_on_the_path(graph):
    uses = graph.observe(0.5)[:, :2, OBSERVED.index("uses_on_path")]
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


def test_a_node_whose_children_fall_short_is_taken_for_a_lucky_one(graph):
    before = graph.observe(0)[2, 0]
    graph.add(graph.nodes[2]._replace(parents=(2,), gain=0.1), np.ones(4, bool))
    after = graph.observe(0)[2, 0]
    own, family = OBSERVED.index("standing"), OBSERVED.index("family_standing")
    assert after[family] < before[family] == before[own] == after[own] == 0


def learned_values(names, *steps):
    """Each step is a transform, its child's lead, and the one transform that the child can have."""
    taken, leads, opened = (np.array(each * 3000) for each in zip(*steps))
    seen = np.ones((len(taken), len(names), len(OBSERVED)))
    possible = opened[:, None] == np.arange(len(names))
    episode = Episode(names, taken, seen[:, 0], leads, seen, possible)
    return fit([episode]).weights(names).sum(axis=1)


def test_q_learning_values_a_step_by_what_it_leads_to():
    """Both lose at first, but only after preparing can one cash in."""
    values = learned_values(("idle", "prepare", "cash"), (0, -1, -1), (1, -1, 2), (2, 3, -1))
    assert values == pytest.approx([-1, -(1 - GAMMA) + GAMMA * 3, 3], abs=0.1)


def test_q_learning_prefers_a_gamble_since_only_the_best_node_counts():
    values = learned_values(("safe", "gamble"), (0, 0, -1), (1, -1, -1), (1, 1, -1))
    assert values == pytest.approx([0, 2 * EXPECTILE - 1], abs=0.05)


def test_a_pretrained_policy_is_saved_and_used(build, finish, planted, tmp_path):
    frame = pd.DataFrame(planted.values.T[:60], columns=list("abcd"))
    frame.assign(target=frame.a * frame.b).to_csv(tmp_path / "one.csv", index=False)
    (tmp_path / "index.csv").write_text("name,task\none,regression\n")
    output = tmp_path / "policy.json"
    pretrain_graph(tmp_path, output, say=lambda text: None)
    assert np.any(Policy.load(str(output)).shared)
    with pytest.raises(InputError, match="exists already"):
        pretrain_graph(tmp_path, output)

    Policy(np.zeros(len(OBSERVED)), {"max": np.ones(len(OBSERVED))}).save(output)
    search = build(planted, "ttg", nodes=1, policy=str(output))
    finish(search)
    assert search.proposal().details["graph"]["nodes"][1]["label"] == "max"


@pytest.mark.parametrize(
    "change", [{"version": 0}, {"shared": [1]}, {"own": []}, {"features": OBSERVED[::-1]}]
)
def test_a_bad_policy_file_is_named(tmp_path, change):
    path = tmp_path / "bad.json"
    Policy.load("default").save(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=r"bad\.json is not a usable graph policy"):
        Policy.load(str(path))


def test_an_unknown_traversal_is_refused(build, planted):
    with pytest.raises(InputError, match="breadth-first"):
        build(planted, "ttg", traversal="sideways")
