"""What the terminal and the report both say about a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from eafe.data import Kind, Table
from eafe.data.columns import listing
from eafe.features import column
from eafe.scoring import METRICS
from eafe.search.result import Result


@dataclass(frozen=True)
class Subject:
    """A run's table, with the names that it does not keep itself."""

    table: Table
    data: str
    target: str
    group: str | None = None
    time: str | None = None

    @property
    def name(self) -> str:
        """The file's name, without its folder."""
        return Path(self.data).name

    @property
    def description(self) -> str:
        """The rows, the task and the splits."""
        table, labels = self.table, self.table.target.labels
        text = f"{table.n_rows:,} rows, {table.target.task} of {self.target!r}"
        text += f" ({len(labels)} classes: {listing(labels)})." if labels else "."
        if table.unlabelled:
            text += f" Rows left out for having no target: {table.unlabelled:,}."
        if self.group is not None:
            text += f" Rows with the same {self.group!r} stay together."
        if self.time is not None:
            text += f" Models are judged on rows with a later {self.time!r}."
        return text

    def columns(self) -> Iterator[tuple[str, str, str]]:
        """Each column's name, how it was read, and any particulars."""
        for each in self.table.columns:
            details = []
            if each.levels:
                details.append(f"{len(each.levels):,} levels: {listing(each.levels, 4)}")
            if each.unit:
                details.append(f"in {each.unit}")
            if each.kind == Kind.NUMBER and each.decimal == ",":
                details.append("decimal comma")
            if each.kind == Kind.DATE and each.dayfirst is not None:
                details.append("day first" if each.dayfirst else "month first")
            codes = (x if isinstance(x, str) else f"{x:.15g}" for x in each.missing)
            details += [f"{code} means missing" for code in codes]
            yield each.name, str(each.kind), "; ".join(details)
        for each in self.table.unused:
            yield each.name, f"unused ({'groups' if each.name == self.group else each.note})", ""


def notes(result: Result) -> list[str]:
    """The run's warnings, and the given column that carries most of the model, if one does."""
    given = [each for each in result.recipe.columns if each.kind != Kind.UNUSED]
    shares = {each.name: result.contributions.get(column(each.name), 0.0) for each in given}
    for feature in result.recipe.features:
        # A formula takes importance from its columns. Each gets back an equal part.
        names = {node.name for node in feature.nodes() if not node.order}
        for name in names:
            shares[name] += result.contributions[feature] / len(names)
    return [*result.warnings] + [
        f"{name!r} carries most of the model: {share:.0%} of a forest's importance, with its part "
        "in the formulas. Check that it is known when you predict."
        for name, share in shares.items()
        if share > 0.5 and len(given) > 2
    ]


def score_rows(result: Result) -> list[tuple[str, str, str, str, str]]:
    """The held-out scores as a table with its header, or nothing if there are none."""
    if not result.held_out:
        return []
    better = "lower" if METRICS[result.metric].is_loss else "higher"
    title = f"held-out {result.metric} ({better} is better)"
    after = "with new" if result.held_out.helps else "with rejected"
    return [(title, "given columns", after, "error removed", "95% interval")] + [
        (
            each.model,
            f"{each.baseline:.4f}",
            f"{each.score:.4f}",
            f"{each.gain:z.1%}",
            f"{each.low:z.1%} to {each.high:z.1%}",
        )
        for each in result.held_out.gains
    ]
