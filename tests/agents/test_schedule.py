import pytest

from eafe.agents.schedule import Schedule


def places(schedule, seconds=None, exhausted=False):
    """Each epoch's round and stage, if an epoch takes a second."""
    found = []
    while schedule.progress < 1 and len(found) != seconds:
        schedule.begin_epoch(len(found) / seconds if seconds else 0)
        found.append((schedule.round, schedule.stage))
        schedule.end_epoch(exhausted)
    return found


def test_without_a_budget_each_round_has_its_epochs():
    assert places(Schedule(2, (2, 1))) == [(0, 1), (0, 1), (0, 2), (1, 1), (1, 1), (1, 2)]
    assert places(Schedule(2, (0, 1))) == [(0, 2), (1, 2)]


def test_an_exhausted_search_ends_with_its_round():
    assert places(Schedule(3, (1, 2)), exhausted=True) == [(0, 1), (0, 2), (0, 2)]


def test_a_budget_is_shared_among_rounds_and_stages():
    found = places(Schedule(2, (100, 100)), seconds=16)
    assert found == [(0, 1)] * 4 + [(0, 2)] * 4 + [(1, 1)] * 4 + [(1, 2)] * 4


@pytest.mark.parametrize(
    ("seconds", "stages"), [(2, [1, 2]), (4, [1, 1, 2, 1]), (8, [1, 1, 1, 2, 1, 1, 2, 1])]
)
def test_a_short_budget_has_fewer_rounds_and_still_reaches_a_verdict(seconds, stages):
    assert [stage for _, stage in places(Schedule(4, (6, 1)), seconds)] == stages


def test_a_stretched_stage_2_gets_all_the_time_that_stage_1_leaves():
    found = places(Schedule(1, (100, 2), (1, 40), stage1_share=0.1), seconds=20)
    assert found == [(0, 1)] * 2 + [(0, 2)] * 18
