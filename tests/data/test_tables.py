import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from eafe.data import (
    Column,
    as_frame,
    encode,
    infer_columns,
    likely_leaks,
    likely_missing_codes,
    load_bundled,
    make_table,
    split_target,
)
from eafe.data.encoding import LARGE_ROWS
from eafe.errors import InputError

N = 300


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "counter": rng.permutation(3 * N)[:N],
            "price": rng.choice(10**6, N, replace=False),
            "gappy": pd.array(rng.choice([1, 2, None], N), "Int64"),
            "wild": rng.choice([np.inf, -1e308, 1e308, 0.5], N),
            "flag": rng.random(N) > 0.5,
            "code": rng.choice(["7", "007", "x", None], N),
            "day": rng.choice(["13/01/2024", "01/02/2024", ""], N),
            "zoned": pd.date_range("2024-01-01", periods=N, freq="1001ms", tz="Asia/Tokyo"),
            "text": [f"note {i}" for i in range(N)],
            "same": 1,
        }
    )


def test_kinds(frame):
    found = [column.note or column.kind for column in infer_columns(frame)]
    assert found == ["ID", *["number"] * 4, "category", "date", "date", "free text", "constant"]
    forced = infer_columns(frame, {"counter": "number", "price": "unused"})
    assert (forced[0].kind, forced[1].note) == ("number", "dropped")


@pytest.mark.parametrize("steps", [np.arange(N), np.arange(1, N + 1)[::-1], np.arange(N) * 5.0])
def test_a_column_that_counts_up_is_a_number_unless_it_only_numbers_rows(steps):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": steps, "weight": rng.uniform(50, 90, N)})
    y = X["dose"] / X["weight"]

    def unused(X, y):
        return [each.name for each in make_table(X, y).unused]

    assert unused(X, y) == unused(X.to_numpy(), y > y.median()) == []
    half = X.sample(frac=0.5, random_state=0)
    assert unused(half, y[half.index]) == []
    assert unused(X.rename(columns={"dose": "Order number"}), y) == ["Order number"]
    assert unused(X, np.sort(y)) == unused(X, np.repeat([*"bca"], N // 3)) == ["dose"]
    days = pd.date_range("2024-01-01", periods=N, freq="h").floor("D")
    assert unused(X.assign(day=days), y) == ["dose"]
    assert unused(X.assign(day=rng.permutation(days)), y) == []


def test_a_row_reads_alone_as_in_a_batch(frame):
    table = make_table(frame, np.arange(N) % 2)
    stored = json.loads(json.dumps([column.to_dict() for column in table.columns]))
    columns = tuple(map(Column.from_dict, stored))
    assert columns == table.columns
    for i, row in enumerate(frame.iloc[:40, ::-1].to_dict("records")):
        np.testing.assert_array_equal(encode(as_frame([row]), columns)[:, 0], table.values[:, i])


def test_a_large_table_reads_as_a_small_one_and_leaves_the_frame_alone(customers):
    X, y = customers(LARGE_ROWS + 1)
    X.loc[[3, 9000], ["weight", "height"]] = -1.0, np.inf
    given, rows = X.copy(), np.arange(LARGE_ROWS, 0, -3)
    table = make_table(X, y, missing=[-1])
    expected = encode(X, table.columns)
    assert np.isnan(expected[:2]).sum() == 4
    np.testing.assert_array_equal(list(table.values), expected)
    np.testing.assert_array_equal(table.values[[4, 0]], expected[[4, 0]])
    np.testing.assert_array_equal(table.take(rows).values, expected[:, rows])
    np.testing.assert_array_equal(table.values[1:, 3::2], expected[1:, 3::2])
    assert X.equals(given)


@pytest.mark.parametrize(("dtype", "order"), [("float64", "F"), ("float32", "C"), ("int32", "C")])
def test_a_large_table_is_not_copied(dtype, order):
    X = np.random.default_rng(0).uniform(0, 99, (LARGE_ROWS + 1, 60)).astype(dtype, order)
    tracemalloc.start()
    table = make_table(X, X[:, 0] > 50)
    likely_leaks(table), likely_missing_codes(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_labels(frame):
    columns = infer_columns(frame[["code"]])
    new = pd.DataFrame({"code": [7, 7.0, "7", "007", "07", None]})
    np.testing.assert_array_equal(encode(new, columns)[0], [1, 1, 1, 0, -1, np.nan])


@pytest.mark.parametrize(
    ("y", "labels"),
    [
        (["none", "low"] * 10, ("low", "none")),
        ([True, False] * 10, ("False", "True")),
        ([10, 2, 3, 2] * 5, ("2", "3", "10")),
        (list(range(20)), ()),
    ],
)
def test_task(y, labels):
    assert make_table(np.eye(20), y).target.labels == labels


def test_rows_without_a_target_are_counted():
    y = pd.Series([None, -200, *range(18)], name="y", index=[0] * 20)
    table = make_table(np.arange(20.0)[:, None] / 8, y, missing={"y": [-200]}, groups=[*"ab"] * 10)
    assert (table.n_rows, table.unlabelled, table.values[0, 0]) == (18, 2, 0.25)
    assert table.take([1, 0]).groups.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_table([[1]], [1]), "1 sample"),
        (lambda: make_table(np.eye(20), [1] * 20), "constant"),
        (lambda: make_table(np.eye(20), [1, 2]), "20 rows"),
        (lambda: make_table(np.eye(20), range(20), "regresion"), "'regression'"),
        (lambda: make_table(np.ones((600, 1)), range(600), "classification"), "limit"),
        (lambda: make_table(np.ones((10, 50_001)), range(10)), "limit"),
        (lambda: as_frame([1, 2]), "2-D"),
        (lambda: split_target(pd.DataFrame({"Price": [1]}), "prise"), "'Price'"),
        (lambda: Column.from_dict({"name": "a", "kind": "colour"}), "kind"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_leaks():
    X = np.random.default_rng(0).normal(size=(N, 60))
    for y, formula in [
        (3 * X[:, 4] + 1, "'x4'"),
        (X[:, 1] - X[:, 2] + X[:, 50], "'x1' + 'x50' - 'x2'"),
    ]:
        (message,) = likely_leaks(make_table(X, y))
        assert f": {formula} nearly" in message
    assert len(likely_leaks(make_table(X, X[:, 0] > 1))) == 1
    assert likely_leaks(make_table(X[:, 1:], X[:, 1] + X[:, 0] / 4)) == []
    assert likely_leaks(make_table(*load_bundled("iris"))) == []


def test_missing_codes():
    X = np.random.default_rng(0).uniform(0, 50, (N, 3))
    X[:9, 0], X[9:20, 2] = 999, -200
    first, second = likely_missing_codes(make_table(X[:, :2], X[:, 2]))
    assert (
        "-200 looks like a missing-value code in the target. If it is, pass missing=[-200]" in first
    )
    assert "'x0'. If it is, pass missing={'x0': [999]} (--missing x0=999)" in second
    assert likely_missing_codes(make_table(X[:, :2], X[:, 2], missing=[999, -200])) == []


def test_importing_is_light():
    check = "import sys, eafe.data; assert not {'sklearn', 'numba', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize(
    ("pattern", "distinct", "found"),
    [
        ("PC {}", 0.8, "category"),
        ("t{}", 0.8, "category"),
        ("t{}", 0.95, "ID"),
        ("left at gate {}", 0.8, "free text"),
        ("left at gate {}", 0.4, "category"),
    ],
)
def test_short_labels_that_some_rows_share_are_keys(pattern, distinct, found):
    labels = [pattern.format(i % int(200 * distinct)) for i in range(200)]
    (column,) = infer_columns(pd.DataFrame({"label": labels}))
    assert (column.note or column.kind) == found
