import gc

import pytest

from eafe import FeatureEngineer
from eafe.memory import RARELY, collecting_rarely


@pytest.fixture(autouse=True)
def _restore_threshold():
    before = gc.get_threshold()
    yield
    gc.set_threshold(*before)


@pytest.mark.parametrize(("own", "inside"), [(123, RARELY), (0, 0), (10**6, 10**6)])
def test_blocks_that_end_out_of_order_leave_the_users_threshold(own, inside):
    gc.set_threshold(own)
    first, second = collecting_rarely(), collecting_rarely()
    for each in (first, second):
        each.__enter__()
    assert gc.get_threshold()[0] == inside
    for each in (first, second):
        each.__exit__(None, None, None)
    assert gc.get_threshold()[0] == own


def test_a_fit_leaves_the_users_threshold(customers):
    gc.set_threshold(123, 4, 5)
    FeatureEngineer(repeats=1, options={"rounds": 1, "stage1_epochs": 1}).fit(*customers(60))
    assert gc.get_threshold() == (123, 4, 5)
