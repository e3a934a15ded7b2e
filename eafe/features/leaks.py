"""Formulas that would undo what `target_mean` does to keep a row's own target out."""

from eafe.features.expression import Expression
from eafe.features.operator import OPERATORS, Type


def pools_target_mean(node: Expression) -> bool:
    """Whether the outermost operator groups rows by a key, and is given a target mean.

    A row's target is in the means of the other rows, so their statistic would hand it back.
    """
    if not any(each.sharded for each in node.operands):
        return False
    operator = OPERATORS[node.name]
    return bool(operator.fit) and any(each & Type.KEY for each in operator.operands)


def unmasks_target(feature: Expression) -> bool:
    """Whether a formula pools a target mean, or uses a key beside that key's target mean.

    The mean leaves out the row's own target. Set against the key, it shows what was left out.
    """
    if not feature.sharded:
        return False
    nodes = feature.nodes()
    keys = [node.operands[0] for node in nodes if node.order and OPERATORS[node.name].sharded]
    return any(map(pools_target_mean, nodes)) or any(nodes.count(x) > keys.count(x) for x in keys)
