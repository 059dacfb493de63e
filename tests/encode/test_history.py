import numpy as np
import pytest
import torch

from causalrec.diagnostics import GraphError
from causalrec.schema import Record


@pytest.fixture
def log(table):
    return table(user_id=[1, 1, 1, 2], item_id=[1, 1, 2, 2], t=[1, 2, 3, 4])


def test_events_leave_themselves_out(learn, log, weights):
    encoder = learn("observed D from history(U)", log)
    assert (encoder.schema.types["D"], encoder.schema.owners["D"]) == (Record((3,)), "user")
    as_events = encoder.encode(log, ["D"], events=True)["D"]
    assert weights(as_events) == [{1: 0.5, 2: 0.5}, {1: 0.5, 2: 0.5}, {1: 1}, {}]
    assert not as_events.slots[3].any()
    assert weights(encoder.encode(log, ["D"])["D"])[2:] == [{1: 0.6667, 2: 0.3333}, {2: 1}]


def test_a_negative_keeps_the_users_history_and_takes_the_other_items(learn, log, weights):
    encoder = learn("observed D from history(U); observed K from history(I)", log)
    rows = encoder.encode(log, ["D", "K"], events=True).take(torch.tensor([0, 2, 3]))
    negatives = rows.with_items(torch.tensor([2, 2, 1]))
    assert weights(negatives["D"]) == weights(rows["D"])
    assert weights(negatives["K"]) == [{1: 0.5, 2: 0.5}, {2: 1}, {1: 1}]


def test_a_history_of_joined_tags_splits_each_event(learn, log, table, weights):
    items = table("items.csv", item_id=[1, 2], genre=["a|b|c", "a"])
    encoder = learn(
        "observed T from tags(genre); observed D from history(U, T)", log, joins=[items]
    )
    found = weights(encoder.encode(log, ["D"], events=True)["D"])
    assert found[0] == {1: 0.6667, 2: 0.1667, 3: 0.1667}
    assert found[2:] == [{1: 0.3333, 2: 0.3333, 3: 0.3333}, {}]


def test_parts_leave_an_event_out_only_of_its_own_part(learn, table, weights):
    log = table(user_id=[1] * 4, item_id=[1, 2, 3, 4], c=[7, 7, 8, 9], t=[1, 2, 3, 4])
    half = "observed H{0} from history(U, c, over=t, part={0}, of=2)\n"
    rows = learn(half.format(1) + half.format(2), log).encode(log, ["H1", "H2"], events=True)
    assert weights(rows["H1"]) == [{1: 1}] * 4
    assert weights(rows["H2"]) == [{2: 0.5, 3: 0.5}, {2: 0.5, 3: 0.5}, {3: 1}, {2: 1}]


def test_a_time_without_a_part_is_refused(learn, log):
    with pytest.raises(GraphError, match="part"):
        learn("observed D from history(U, over=t)", log)


def test_long_histories_keep_the_frequent_and_favour_no_ids(learn, table, weights):
    items = np.append(np.arange(1, 1001), 1000)
    log = table(user_id=np.repeat([1, 2], 1001), item_id=np.tile(items, 2))
    encoder = learn("observed D from history(U)", log)
    first, second = weights(encoder.pairs(torch.tensor([1, 2]), None)["D"])
    assert (len(first), first[1000]) == (128, round(2 / 129, 4))
    assert 400 < np.mean(list(first)) < 600
    assert len(first.keys() & second.keys()) < 40


def test_a_history_can_be_a_feature_of_the_user(learn, log, weights):
    encoder = learn("", log, sides="user U from user_id, history(U); item I from item_id")
    assert encoder.schema.types["U"] == Record((3, 3))
    assert weights(encoder.encode(log, ["U"], events=True)["U"])[2:] == [{1: 1, 4: 1}, {2: 1}]
