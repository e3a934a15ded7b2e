"""Sets of features as postfix token sequences, and which token may come next."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from eafe.agents.sets.kit import Kit
from eafe.features import OPERATORS, Expression, Type, call

END, SEP = 0, 1
"""Every feature starts with SEP. END closes the set, and pads a batch."""
LONGEST = 15
"""The most tokens in a decoded feature."""
EMPTY = 0
"""The number of the stack that every feature starts with."""
_DEEPEST = 3  # Operands that may wait at once, unless one operator needs more.
_BARE = 2 * int(max(Type))  # A column, which alone is no new feature.
type _Signature = tuple[tuple[int, ...], int]  # The types that a token takes, and the one it gives.


class Grammar:
    """One token for each of a kit's columns and operators: ``SEP a b add SEP c log END``."""

    def __init__(self, kit: Kit) -> None:
        self._columns, self._operators = kit.board.columns, kit.operators
        self._first_operator = SEP + 1 + len(self._columns)
        self.size = self._first_operator + len(self._operators)
        self._column_token = {each: i for i, each in enumerate(self._columns, SEP + 1)}
        self._operator_token = {x: i for i, x in enumerate(self._operators, self._first_operator)}

        signatures: list[_Signature] = [
            ((), int(kit.board.bench.type(each)) | _BARE) for each in self._columns
        ]
        for operator in map(OPERATORS.__getitem__, self._operators):
            signatures.append((tuple(map(int, operator.operands)), int(operator.result)))
        kinds = tuple(sorted(set(signatures)))
        following, self._distance = _automaton(kinds)
        self._following = np.full((len(following), self.size), EMPTY)
        self._following[:, SEP + 1 :] = following[:, [kinds.index(each) for each in signatures]]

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

    def allowed(self, stacks: np.ndarray, left: np.ndarray) -> np.ndarray:
        """For each stack, the tokens that fit and let its feature close within `left` more."""
        found = self._distance[self._following[stacks]] < left[:, None]
        found[:, : SEP + 1] = self._distance[stacks, None] == 0
        return found

    def after(self, stacks: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """The stacks once each has read an allowed token."""
        return self._following[stacks, tokens]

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


@lru_cache(maxsize=4)
def _automaton(kinds: tuple[_Signature, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Number every stack of types that can arise. The last number is for a token that misfits.

    Returns the stack that follows each stack and kind of token, and the fewest tokens that make
    each stack one new number.
    """
    deepest = max(_DEEPEST, *(len(needs) for needs, _ in kinds))
    stacks: list[tuple[int, ...]] = [()]
    numbers, table = {stacks[0]: EMPTY}, []
    for stack in stacks:  # It grows as stacks are met.
        for needs, result in kinds:
            below = len(stack) - len(needs)
            if 0 <= below < deepest and all(a & b for a, b in zip(needs, stack[below:])):
                made = (*stack[:below], result)
                if numbers.setdefault(made, len(stacks)) == len(stacks):
                    stacks.append(made)
                table.append(numbers[made])
            else:
                table.append(-1)
    following = np.reshape(table + [-1] * len(kinds), (-1, len(kinds)))
    closed = [len(x) == 1 and x[0] < _BARE and Type.NUMBER in Type(x[0]) for x in stacks]
    distance = np.where([*closed, False], 0, np.inf)
    for _ in range(LONGEST):
        distance = np.minimum(distance, 1 + distance[following].min(axis=1))
    return following, distance
