import numpy as np
import pytest
import torch

from causalrec.schema import Category, Record

ROWS = np.arange(60)


@pytest.fixture
def log(table):
    return table(user_id=[1, 1, 2], item_id=[1, 2, 2], watch=[5, 10, 20])


@pytest.fixture
def items(table):
    return table("items.csv", item_id=[3, 2, 1], colour=["red", "blue", "red"], length=[40, 20, 10])


def test_joined_columns_are_features_unless_the_graph_binds_them(learn, log, items, weights):
    encoder = learn("observed L from length; outcome Y from watch / length", log, joins=[items])
    assert encoder.item_ids.to_pylist() == [1, 2, 3]
    assert encoder.schema.types["I"] == Record((4, 3))
    assert encoder.schema.owners == {"U": "user", "I": "item", "L": "item"}
    assert encoder.encode(log, ["Y"])["Y"].tolist() == [0.5, 0.5, 1]
    catalogue = encoder.pairs(None, torch.arange(4))
    assert weights(catalogue["I"]) == [{0: 1, 4: 1}, {1: 1, 6: 1}, {2: 1, 5: 1}, {3: 1, 6: 1}]
    assert catalogue["L"].tolist() == pytest.approx([np.nan, 10, 20, 40], nan_ok=True)


def test_a_tables_own_features_win_so_an_unseen_item_can_have_some(
    learn, log, items, table, weights
):
    encoder = learn("observed L from length", log, joins=[items])
    rows = encoder.encode(table(item_id=[99, 1], colour=["red", "blue"]), ["I"])
    assert weights(rows["I"]) == [{0: 1, 6: 1}, {1: 1, 5: 1}]
    assert weights(rows.with_items(torch.tensor([2, 3]))["I"]) == [{2: 1, 5: 1}, {3: 1, 6: 1}]


def test_a_joined_feature_never_reads_a_namesake_in_the_log(learn, log, table, weights):
    encoder = learn("", log, joins=[table("items.csv", item_id=[1, 2], watch=[0, 3])])
    found = weights(encoder.encode(log, ["I"])["I"])
    assert found[1] == found[2] == weights(encoder.pairs(None, torch.tensor([2]))["I"])[0]
    assert "watch differs between log.csv and items.csv" in encoder.notes[0].message


def test_users_and_items_may_have_features_of_one_name(learn, log, table, weights):
    users = table("users.csv", user_id=[1, 2], gender=["f", "m"])
    items = table("items.csv", item_id=[1, 2], gender=["f", "m"])
    rows = learn("", log, joins=[users, items]).encode(log, ["U", "I"])
    assert (weights(rows["U"])[1], weights(rows["I"])[1]) == ({1: 1, 4: 1}, {2: 1, 4: 1})


def test_ids_that_a_joined_table_lacks_are_counted(learn, log, table):
    encoder = learn("", log, joins=[table("items.csv", item_id=[1], price=[3.0])])
    assert encoder.schema.types["I"] == Record((3, 1, 1))
    assert "items.csv lacks 1 of the 2 items in log.csv" in encoder.notes[0].message


def test_constant_columns_are_owned_but_never_outcomes_or_positions(learn, table):
    users, items = ROWS % 10, ROWS % 3
    log = table(user_id=users, item_id=items, age=users * 2, g=items * 5, position=items, x=ROWS)
    text = "observed A from age; observed G from g; observed X from x, g; observed P from position"
    encoder = learn(text + "; outcome Y from g", log)
    assert encoder.schema.owners == {"U": "user", "I": "item", "A": "user", "G": "item"}
    rows = encoder.encode(table(user_id=[4], item_id=[2], x=[7]), ["A", "G", "X"])
    assert (rows["A"].item(), rows["G"].item(), rows["X"].tolist()) == (8, 10, [[7, 10]])


def test_ids_that_barely_repeat_show_nothing(learn, table):
    users = np.append(ROWS[:-1], 0)
    log = table(user_id=users, item_id=ROWS, x=users % 2)
    assert "X" not in learn("observed X from x", log).schema.owners


def test_a_profile_keeps_the_logs_last_filled_value(learn, table, weights):
    log = table(user_id=[1, 1, 1], item_id=[1, 2, 3], city=["a", "b", None])
    random = table("random.csv", user_id=[1, 2], item_id=[1, 1], city=["a", "a"])
    encoder = learn("", log, random, sides="user U from user_id, city; item I from item_id")
    assert weights(encoder.pairs(torch.tensor([1, 2]), None)["U"]) == [{1: 1, 6: 1}, {2: 1, 4: 1}]


def test_random_traffic_adds_ids_and_categories_and_nothing_else(learn, table, weights):
    text = """observed Z from popularity(I); observed D from history(U)
              observed M from mean(x); observed C from c; observed P from position"""
    log = table(user_id=[1, 1], item_id=[1, 2], x=[1, 3], c=["a", "a"], position=[1, 2])
    random = table("random.csv", user_id=[1, 2], item_id=[3, 1], x=[50, 50], c=["a", "b"])
    encoder = learn(text, log, random)
    assert encoder.schema.types["C"] == Category(3, ("a", "b"))
    rows = encoder.encode(random, ["Z", "D", "M"], optional=["P"])
    assert rows["Z"].tolist() == [1 / 4, 2 / 4]
    assert weights(rows["D"]) == [{1: 0.5, 2: 0.5}, {}]
    assert rows["M"].tolist() == [2, 2]
    assert not rows.has("P")
    assert rows["P"].isnan().all()
