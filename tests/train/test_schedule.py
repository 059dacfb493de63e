import pytest

from causalrec.plan.plan import Stage
from causalrec.train.schedule import Schedule


def paces(objectives, *, is_long):
    schedule = Schedule(Stage((), (), (), len(objectives), is_long=is_long), len(objectives), 4, ())
    taken = []
    while not schedule.is_over:
        taken.append(schedule.pace)
        schedule.keeps(objectives[schedule.done], None)
    return taken, schedule.was_cut_short


@pytest.mark.parametrize(
    ("objectives", "is_long", "expected"),
    [
        ([4, 2, *[2] * 9], False, ([1, 1, 1, 0.5, 0.25, 0.125], False)),
        ([4, 2, 1.999, *[1] * 9], True, ([1, 1, 1, 0.5], False)),
        ([4, 3, 2], True, ([1, 1, 0.5], True)),
        ([4, 3, 2], False, ([1, 1, 1], True)),
    ],
)
def test_a_stage_slows_down_before_it_ends(objectives, is_long, expected):
    assert paces(objectives, is_long=is_long) == expected
