"""The position graphs, on logs whose ranker puts sponsored items on top."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from methods.stories import sponsored_lists

import causalrec

GRAPHS = ["pal", "shallow_tower", "position_dropout"]
SHAPES = {
    "from 1": {},
    "from 0, always on top": {"users": 100, "items": 40, "length": 6, "boost": 12, "top": 0},
}


@cache
def fitted(graph, shape, seed):
    story = sponsored_lists(seed, **SHAPES[shape])
    # The graphs choose a narrower factorisation, which must not be what they win by.
    return story, story.fit(graph, settings={"dim": 8} if graph == "naive" else None)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("graph", GRAPHS)
def test_the_ranking_is_closer_to_true_appeal(graph, shape, seed):
    story, model = fitted(graph, shape, seed)
    assert story.closeness(model) > story.closeness(fitted("naive", shape, seed)[1]) + 0.1


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("graph", GRAPHS)
def test_the_position_curve_is_read_from_positions_alone(graph, shape, seed):
    story, model = fitted(graph, shape, seed)
    positions = pd.DataFrame({"position": np.unique(story.log.position)})
    curve = model.predict(positions, query="curve").score.to_numpy()
    assert curve / curve[0] == pytest.approx(1 / np.arange(1, len(curve) + 1), abs=0.12)


def test_the_device_is_added_as_the_comment_says(seed):
    story = sponsored_lists(seed, visits=4)
    text = str(causalrec.load("shallow_tower")) + "observed D from device\nD -> Y\n"
    on_phone = story.log.user_id % 2 == 0
    scrolled_past = on_phone & (story.log.position > 2)
    log = story.log.assign(
        device=np.where(on_phone, "phone", "desk"), click=story.log.click * ~scrolled_past
    )
    model = causalrec.parse(text).fit(
        log, settings={"tower": "table(P, D, l2=0.1)"}, trials=1, progress=False
    )
    third = pd.DataFrame({"position": 3, "device": ["phone", "desk"]})
    phone, desk = model.predict(third, query="curve").score
    assert phone < desk / 3
    assert len(model.recommend(k=3, users=[0])) == 3
