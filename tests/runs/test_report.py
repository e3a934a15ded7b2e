from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest

from eafe import Recipe
from eafe.data import Target, make_table
from eafe.features import call, column
from eafe.runs import charts
from eafe.runs.report import write_report
from eafe.runs.summary import Subject, notes
from eafe.search.confirmation import Confirmation, Gain
from eafe.search.result import Result, SearchScore

MARKUP = "\"'><script>alert(1)</script>{{ 7 * 7 }}"
GRAPH = {
    "nodes": [
        {"id": 0, "parents": [], "label": "given", "score": 0.5},
        {"id": 1, "parents": [0], "label": "log", "score": 0.4},
        {"id": 2, "parents": [0], "label": MARKUP, "score": 0.6},
        {"id": 3, "parents": [1, 2], "label": "sum", "score": 0.7},
    ],
    "best_path": [0, 2, 3],
}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.elements = "", []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def count(self, tag, kind=None):
        return sum(x == tag and kind in (None, y.get("class")) for x, y in self.elements)


@pytest.fixture
def table(customers):
    X, y = customers(120)
    X = X.rename(columns={"weight": MARKUP}).assign(id=range(120), city=X["city"] + MARKUP)
    return make_table(X, np.where(y > y.median(), MARKUP, "!"))


@pytest.fixture
def result(table):
    formulas = [call("weighted_sum", column(MARKUP), column("height")), "target_mean(city)"]
    recipe = Recipe.fit(table, formulas)
    held_out = Confirmation((Gain("forest", 0.4, 0.3, 0.25, 0.1, 0.4),), 0.25, 0.1, 0.4, 120)
    shares = dict(zip(recipe.features, (0.321, 0.123))) | {"visits": 0.077}
    curve = [[1, 0.5, 0, 0], [2, 0.4, 0, 0], [1, 0.4, 0, 0], [2, 0.3, 0, 0]]
    return Result(recipe, "brier", held_out, None, shares, (MARKUP,), [curve, []], [{}, {}])


@pytest.fixture
def render(table, tmp_path):
    def page(result):
        subject, path = Subject(table, "<i>.csv", MARKUP), tmp_path / "report.html"
        settings = {"method": "eafe", "preset": "default", "policy": MARKUP}
        write_report(path, subject, result, settings, f"eafe train --target {MARKUP}")
        return Page(path)

    return page


def test_the_page_holds_the_verdict_formulas_curve_columns_and_command(render, result):
    page = render(result)
    for feature in result.recipe.features:
        assert feature in page.text
        assert result.recipe.explain(feature) in page.text
    for part in (result.verdict, "10.0% to 40.0%", "32.1%", "12.3%", "7.7%", "unused (ID)"):
        assert part in page.text
    assert f"eafe train --target {MARKUP}" in page.text
    assert page.count("svg", "plot") == 3
    assert page.count("rect", "band") == 2


def test_the_page_is_self_contained_and_the_users_text_stays_text(render, result):
    page = render(replace(result, details=[{"graph": GRAPH}]))
    assert not any(page.count(tag) for tag in ("script", "link", "img", "iframe"))
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.elements)
    assert "url(" not in page.text
    assert "<i>.csv" in page.text


def test_a_search_score_is_not_shown_as_held_out(render, result):
    page = render(replace(result, held_out=None, search_score=SearchScore(0.7, 0.8)))
    assert "Search score" in page.text
    assert "Held-out scores" not in page.text


def test_a_graph_is_drawn_with_its_best_path(render, result):
    page = render(replace(result, held_out=None, details=[{"graph": GRAPH}]))
    assert (page.count("circle"), page.count("g", "best"), page.count("path", "best")) == (4, 3, 2)
    assert f"given → {MARKUP} → sum" in page.text


def test_a_column_that_carries_the_model_is_named_even_through_formulas(result):
    assert notes(result) == [MARKUP]
    shares = dict(zip(result.recipe.features, (0.1, 0.4))) | {"city": 0.3}
    assert (
        "'city' carries most of the model: 70%" in notes(replace(result, contributions=shares))[1]
    )


def test_a_plot_shows_the_targets_mean_or_a_classes_share():
    values, y = np.repeat([1.0, 2.0, 5.0], 4), np.array([0.0, 0, 0, 0, 0, 1, 0, 1, 1, 1, 1, 0])
    chart = charts.against_target(values, Target(y))
    points = np.array([each.split(",") for each in chart.line.split()], float).T
    np.testing.assert_array_equal(points, [chart.x([1, 2, 5]), chart.y([0, 0.5, 0.75])])
    chart = charts.against_target(values, Target(y, ("no", "yes")))
    assert [top for _, _, top, _, _ in chart.boxes] == chart.y([0, 0.5, 0.75]).tolist()
    assert [label for _, label in chart.x_ticks] == ["1", "2", "5"]
    assert chart.legend == ["yes"]


@pytest.mark.parametrize("values", [[0, 0], [5, 5], [-1e30, 1e30], [0, 5e-324], [1e9, 1e9 + 1]])
def test_any_range_has_distinct_ticks_inside_the_plot(values):
    axis = charts.Axis.around(values, 0, 100)
    positions, labels = zip(*axis.ticks())
    assert len(set(labels)) == len(labels) <= 6
    assert all(0 <= each <= 100 for each in (*positions, *axis(values)))
