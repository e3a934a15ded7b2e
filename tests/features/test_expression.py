import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eafe import InputError
from eafe.features import OPERATORS, call, column, parse
from eafe.features.expression import MAX_ORDER

NAMES = st.sampled_from(["a", "log", "a + b", "log(a)", "`", "", "1", "if", "a;b", "ﬁ"]) | st.text()


def calls(operands):
    def of(name):
        return st.builds(call, st.just(name), *[operands] * len(OPERATORS[name].operands))

    return st.one_of(*map(of, ("add", "subtract", "mod", "log", "min", "weighted_sum")))


def tree(expression):
    return expression.name, [tree(each) for each in expression.operands]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.recursive(NAMES.map(column), calls, max_leaves=8))
def test_text_and_pickle_give_back_the_same_tree(expression):
    for copy in (parse(str(expression)), pickle.loads(pickle.dumps(expression))):
        assert (copy, tree(copy)) == (expression, tree(expression))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a+b", "b + a"),
        ("c * (b + a)", "(a + b) * c"),
        ("a + b * c", "a + (c * b)"),
        ("max(b, a)", "max(a; b)"),
        ("add(a, `b`)", "a + b"),
        ("weighted_sum(c; weighted_sum(b; a))", "weighted_sum(a; b; c; a)"),
    ],
)
def test_one_feature_has_one_formula(one, other):
    assert parse(one) == parse(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("a - b", "b - a"),
        ("a - b - c", "a - (b - c)"),
        ("`a + b` * c", "(a + b) * c"),
        ("`log(a)` / b", "log(a) / b"),
    ],
)
def test_different_features_have_different_formulas(one, other):
    assert parse(one) != parse(other)


def test_order_is_the_depth_of_nesting():
    assert [parse(each).order for each in ("a", "a + b", "log(a + b) * log(c)")] == [0, 1, 3]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("", "Cannot read"),
        ("a +", "Cannot read"),
        ("a ** b", "Cannot read"),
        ("`a + b", "Cannot read"),
        ("log(a; b)", "log takes 1"),
        ("min(a)", "min takes 2"),
        ("__import__('os')", "'__import__'"),
        ("log(" * (MAX_ORDER + 1) + "a" + ")" * (MAX_ORDER + 1), f"at most {MAX_ORDER}"),
        ("(" * 10_000, "Cannot read"),
    ],
    ids=lambda text: text[:12],
)
def test_a_bad_formula_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        parse(formula)
