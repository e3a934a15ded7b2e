import numpy as np
import pandas as pd
import pytest

from eafe.agents.grfg import group
from eafe.agents.sets.information import Information
from eafe.data import make_table
from eafe.features import Workbench, parse


def test_lift_tells_an_interaction_from_a_copy(planted):
    information = Information(Workbench(planted))
    assert information.lift(parse("a * b")) > 1
    assert information.lift(parse("zscore(a)")) == pytest.approx(0, abs=0.01)
    assert information.lift(parse("zscore(a * b)")) > 1


def test_a_copy_of_a_fair_coin_holds_one_bit():
    coin = np.arange(400) % 2
    bench = Workbench(make_table(pd.DataFrame({"x": coin, "other": np.arange(400) // 2 % 2}), coin))
    information = Information(bench)
    assert information.relevance(bench.columns[0]) == pytest.approx(np.log(2), abs=0.01)
    assert information.between(bench.columns) == pytest.approx(np.log(2) * np.eye(2), abs=0.01)


def test_grouping_joins_columns_that_say_the_same(planted):
    columns = tuple(map(parse, ["c", "a * b", "tanh(c)", "tanh(a * b)"]))
    groups = group(columns, Information(Workbench(planted)))
    assert set(groups) == {columns[::2], columns[1::2]}


def test_a_set_has_one_order_and_a_bounded_size(build, planted):
    kit = build(planted, "greedy", max_accepted=2).kit
    members = [*map(parse, ["c + d", "d", "a * b", "a", "tanh(a * b)"])]
    arranged = kit.arrange(members)
    assert arranged == kit.arrange(members[::-1])
    assert (arranged[:2], set(arranged[2:])) == (("a", "d"), {"a * b", "tanh(a * b)"})


def test_grfg_learns_which_operation_pays(build, planted):
    search = build(planted, "grfg", "paper", ("sin", "add", "subtract", "multiply"), max_steps=1)
    used = []
    for _ in range(400):
        search.advance(0)
        used.append("a * b" in search.tried[0])
    assert np.mean(used[-100:]) > 2 * np.mean(used[:100]) > 0
