"""The ways to extend a formula by one step."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from eafe.features.expression import Expression, call
from eafe.features.leaks import unmasks_target
from eafe.features.operator import Operator, Type, get_operator

type TypeOf = Callable[[Expression], Type]
_CENTRED = {
    *("soft_log", "curve", "wave", "target_mean", "group_deviation"),
    *("weighted_sum", "curve_sum", "ridge", "scaled_sum", "scaled_difference"),
}


@dataclass(frozen=True)
class Move:
    """An operator applied to the current feature and to partners.

    `operands` are the types needed: of the current feature first, then of each partner.
    """

    name: str
    operands: tuple[Type, ...]
    build: Callable[..., Expression]  # build(type_of, current, *partners)


def _plain(name: str, places: tuple[int, ...], type_of: TypeOf, *given: Expression) -> Expression:
    return call(name, *map(given.__getitem__, places))


def _term(mapping: str, type_of: TypeOf, *given: Expression) -> Expression:
    """Add a mapped partner to a weighted sum. A sum that starts from a column maps that too."""
    current, partner = given
    if not type_of(current) & Type.NUMBER:
        current = call("target_mean", current)
    elif not current.order and mapping != "target_mean":
        current = call(mapping, current)
    mapped = call(mapping, partner)
    return call("weighted_sum", current, partner if _is_idle(mapped) else mapped)


def _nested(outer: str, inner: str, type_of: TypeOf, *given: Expression) -> Expression:
    return call(outer, call(inner, *given))


# Two operators in one step, where the first alone would earn nothing and so never be learned.
_SHORTCUTS = {
    ("weighted_sum", "soft_log"): ((Type.NUMBER, Type.NUMBER), partial(_term, "soft_log")),
    ("curve", "ridge"): ((Type.NUMBER, Type.NUMBER), partial(_nested, "curve", "ridge")),
    ("weighted_sum", "target_mean"): (
        (Type.NUMBER | Type.KEY, Type.KEY),
        partial(_term, "target_mean"),
    ),
    ("target_mean", "cross"): ((Type.KEY, Type.KEY), partial(_nested, "target_mean", "cross")),
    ("frequency", "cross"): ((Type.KEY, Type.KEY), partial(_nested, "frequency", "cross")),
}


def _placements(operator: Operator) -> Iterable[Move]:
    """The current feature comes first, or else in the first place of each other type."""
    types = operator.operands
    for place in dict.fromkeys(map(types.index, types)):
        order = (place, *(i for i in range(len(types)) if i != place))
        places = tuple(map(order.index, range(len(types))))
        name = f"{operator.name}@{place + 1}" if place else operator.name
        yield Move(name, tuple(types[i] for i in order), partial(_plain, operator.name, places))


def moves_for(operators: Iterable[str]) -> tuple[Move, ...]:
    """Every move that the named operators allow."""
    names = list(dict.fromkeys(operators))
    moves = [move for name in names for move in _placements(get_operator(name))]
    for pair, (types, build) in _SHORTCUTS.items():
        if set(pair) <= set(names):
            moves.append(Move(" of ".join(pair), types, build))
    return tuple(moves)


def is_worth_trying(feature: Expression) -> bool:
    """Whether a search should consider a formula whose operands it has considered."""
    return not _is_idle(feature) and not unmasks_target(feature)


def _is_idle(feature: Expression) -> bool:
    """A logarithm of what has no natural zero only lengthens the formula, and trees ignore it."""
    if feature.name != "soft_log" or not feature.order:
        return False
    return feature.operands[0].order > 0 and feature.operands[0].name in _CENTRED
