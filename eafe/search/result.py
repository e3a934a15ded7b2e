"""What a run found."""

from dataclasses import asdict, dataclass, field
from typing import Any

from eafe.features import Expression, Recipe
from eafe.search.confirmation import Confirmation
from eafe.search.runner import Curve


@dataclass(frozen=True)
class SearchScore:
    """Cross-validation on the very folds that the search optimised. It is not a held-out score."""

    baseline: float
    score: float


@dataclass(frozen=True)
class Result:
    """A run's recipe, and the evidence for it.

    Attributes
    ----------
    recipe : Recipe
    metric : str
    held_out : Confirmation or None
        Scores from rows that the searches never saw. The paper preset has none.
    search_score : SearchScore or None
        The paper preset's kind of score.
    contributions : dict
        Each new feature's and given column's share of a forest's importance, by formula.
    warnings : tuple of str
        Likely leaks and missing-value codes.
    curves, details : lists
        Each search's learning curve, and what else its method reports.
    stopped : bool
        The run was interrupted.
    """

    recipe: Recipe
    metric: str
    held_out: Confirmation | None = None
    search_score: SearchScore | None = None
    contributions: dict[Expression, float] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    curves: list[Curve] = field(default_factory=list)
    details: list[dict[str, Any]] = field(default_factory=list)
    seconds: float = 0.0
    stopped: bool = False

    @property
    def verdict(self) -> str:
        """The result in a sentence or two."""
        count = len(self.recipe.features)
        features = f"{count} new feature{'' if count == 1 else 's'}"
        if search := self.search_score:
            return (
                f"Search score ({self.metric}): {search.baseline:.4f} with the given columns and "
                f"{search.score:.4f} with {features}, on the folds that the search optimised, "
                "so not a held-out score."
            )
        if not (held := self.held_out):
            return "No new features: there are too few rows or usable columns to confirm any."
        interval = f"95% interval {held.low:z.1%} to {held.high:z.1%}"
        if held.helps:
            return (
                f"{features.capitalize()}: on {held.n_rows:,} held-out rows the searches' features "
                f"removed {held.gain:.1%} of the error ({interval})."
            )
        if held.low == held.high == 0:
            return "No new features: the search found none that help, so the columns are unchanged."
        reason = (
            f"but {' and '.join(held.hurt)} may do worse" if held.hurt else "not clearly above zero"
        )
        verdict = (
            f"No new features: on {held.n_rows:,} held-out rows the gain was {held.gain:z.1%} "
            f"({interval}), {reason}, so the columns are unchanged."
        )
        if served := [repr(each.model) for each in held.gains if each.low > 0]:
            verdict += f" If your model is {' or '.join(served)}, name it: that did gain."
        return verdict

    def to_dict(self) -> dict[str, Any]:
        """Everything but the recipe's statistics, as JSON values."""
        held = self.held_out
        return {
            "verdict": self.verdict,
            "task": self.recipe.task,
            "metric": self.metric,
            "held_out": held and asdict(held) | {"helps": held.helps},
            "search_score": self.search_score and asdict(self.search_score),
            "features": [
                {"formula": each, "contribution": self.contributions[each]}
                for each in self.recipe.features
            ],
            "dropped": self.recipe.dropped,
            "warnings": self.warnings,
            "seconds": self.seconds,
            "stopped": self.stopped,
            "details": self.details,
            "curves": self.curves,
        }
