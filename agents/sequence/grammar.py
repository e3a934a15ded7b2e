"""Sets of features as postfix token sequences, and which token may come next."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from eafe.agents.sets.kit import Kit
from eafe.features import OPERATORS, Expression, Type, call

END, SEP = 0, 1
"""Every feature starts with SEP. END closes the set, and pads a batch."""
LONGEST = 15
"""The most tokens in a decoded feature."""
Stack = tuple[tuple[int, int], ...]
"""The type and the order of each operand that waits for an operator."""


class Grammar:
    """One token for each of a kit's columns and operators: ``SEP a b add SEP c log END``."""

    def __init__(self, kit: Kit) -> None:
        self._columns, self._most_order = kit.board.columns, kit.rules.max_order
        self._operators = kit.operators
        self._first_operator = SEP + 1 + len(self._columns)
        self.size = self._first_operator + len(self._operators)
        self._column_token = {each: i for i, each in enumerate(self._columns, SEP + 1)}
        self._operator_token = {x: i for i, x in enumerate(self._operators, self._first_operator)}

        # Tokens that take and give the same types are one kind to the grammar.
        signatures = [((), int(kit.board.bench.type(each))) for each in self._columns]
        for operator in map(OPERATORS.__getitem__, self._operators):
            signatures.append((tuple(map(int, operator.operands)), int(operator.result)))  # type: ignore[arg-type]
        self._kinds: list[tuple[tuple[int, ...], int]] = list(dict.fromkeys(signatures))
        self._kind = np.array([self._kinds.index(each) for each in signatures])
        self._spare_operands = max(len(needs) for needs, _ in self._kinds) - 1
        self.allowed, self._closes = cache(self._find_allowed), cache(self._can_close)

    def encode(self, features: Iterable[Expression]) -> list[int]:
        """The tokens of a set, without its END. An unknown column or operator is a KeyError."""
        return [token for each in features for token in (SEP, *self._postfix(each))]

    def decode(self, tokens: Sequence[int]) -> list[Expression]:
        """The features of a sequence that follows the grammar."""
        stack: list[Expression] = []
        for token in tokens:
            if token >= self._first_operator:
                name = self._operators[token - self._first_operator]
                arity = len(OPERATORS[name].operands)
                stack[-arity:] = [call(name, *stack[-arity:])]
            elif token > SEP:
                stack.append(self._columns[token - SEP - 1])
        return stack

    def after(self, stack: Stack, token: int) -> Stack:
        """The stack once an allowed token is read."""
        return () if token <= SEP else self._apply(stack, self._kind[token - SEP - 1])

    def _postfix(self, feature: Expression) -> list[int]:
        if not feature.order:
            return [self._column_token[feature]]
        token, tokens = self._operator_token[feature.name], []
        # A variadic call is written as a chain of calls, which `call` merges again.
        for count, operand in enumerate(feature.operands, 1):
            tokens += self._postfix(operand)
            if count >= len(OPERATORS[feature.name].operands):
                tokens.append(token)
        return tokens

    def _apply(self, stack: Stack, kind: int) -> Stack:
        """The stack after a kind of token, or an empty one if the token does not fit."""
        needs, result = self._kinds[kind]
        below = len(stack) - len(needs)
        if below < 0 or not all(need & has for need, (has, _) in zip(needs, stack[below:])):
            return ()
        order = 1 + max((order for _, order in stack[below:]), default=-1)
        return (*stack[:below], (result, order)) if order <= self._most_order else ()

    def _find_allowed(self, stack: Stack, left: int) -> np.ndarray:
        """Which tokens leave the feature able to close within `left` more."""
        spare = self._spare_operands
        kinds = [
            self._closes(self._apply(stack, k), left - 1, spare) for k in range(len(self._kinds))
        ]
        return np.append([_is_feature(stack)] * 2, np.array(kinds)[self._kind])

    def _can_close(self, stack: Stack, left: int, columns: int) -> bool:
        """Whether `left` tokens, `columns` of them columns at most, can make this one feature."""
        if not stack or left < 0:
            return False
        return _is_feature(stack) or any(
            self._closes(self._apply(stack, kind), left - 1, columns - (not needs))
            for kind, (needs, _) in enumerate(self._kinds)
            if needs or columns > 0
        )


def _is_feature(stack: Stack) -> bool:
    return len(stack) == 1 and stack[0][1] > 0 and bool(stack[0][0] & Type.NUMBER)
