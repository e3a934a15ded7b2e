"""`report.html`: one page with no scripts and no links to other files."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from eafe.features import column
from eafe.files import atomic
from eafe.runs import charts
from eafe.runs.summary import Subject, notes, score_rows
from eafe.scoring import sample
from eafe.search.result import Result

_PLOTTED_ROWS = 3000


def write_report(
    path: Path, subject: Subject, result: Result, settings: Mapping[str, Any], command: str
) -> None:
    """Write the page, atomically. All text is escaped."""
    few, recipe, shares = sample(subject.table, _PLOTTED_ROWS), result.recipe, result.contributions
    features = [
        (feature, recipe.explain(feature), charts.against_target(values, few.target))
        for feature, values in recipe.values(few).items()
    ]
    gains = result.held_out.gains if result.held_out else ()
    source = files("eafe.runs").joinpath("report.html.jinja").read_text("utf-8")
    template = jinja2.Template(
        source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    page = template.render(
        subject=subject,
        result=result,
        notes=notes(result),
        scores=score_rows(result),
        gain_axis=gains and charts.gain_axis([(each.low, each.high) for each in gains]),
        features=features,
        curves=[(i + 1, charts.learning_curve(x)) for i, x in enumerate(result.curves) if x],
        graphs=[
            (i + 1, charts.graph_layout(each["graph"]))
            for i, each in enumerate(result.details)
            if each.get("graph", {}).get("nodes")
        ],
        columns=[(*each, shares.get(column(each[0]))) for each in subject.columns()],
        largest_share=max(shares.values(), default=0) or 1,
        settings=settings,
        command=command,
    )
    with atomic(path) as scratch:
        scratch.write_text(page, "utf-8", "backslashreplace")
