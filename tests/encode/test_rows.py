import pytest
import torch

from causalrec.encode import Rows

TEXT = """observed Z from popularity(I, over=t, stages=2); observed P from position
          observed T from tags(tags); outcome Y from click; selection O from p"""
NAMES = ["U", "I", "Z", "P", "T", "Y", "O", "pred(O)"]


@pytest.fixture
def log(table):
    return table(
        user_id=[1, 2, 3, 4],
        item_id=[1, 1, 2, 2],
        t=[1, 2, 3, 4],
        position=[1, 2, 3, 4],
        tags=["a", "a|b", "a", "b"],
        click=[1, 0, 0, 1],
        p=[0.5, 0.25, 1, 1],
    )


@pytest.fixture
def encoder(learn, log):
    return learn(TEXT, log)


@pytest.fixture
def rows(encoder, log):
    return encoder.encode(log, NAMES, events=True)


def test_takes_compose(rows):
    assert rows.take(slice(1, None)).take(torch.tensor([2, 0]))["P"].tolist() == [4, 2]
    assert rows.take(torch.tensor([3, 0, 3])).take(slice(1, 9)).users.tolist() == [1, 4]
    assert rows.take(rows["Y"] == 0)["pred(O)"].tolist() == [0.25, 1]
    assert rows.take(slice(0, 0))["T"].slots.shape == (0, 2)


def test_other_items_make_negatives_at_the_rows_own_stage(rows):
    negatives = rows.with_items(torch.tensor([2, 2, 2, 1]))
    assert negatives["I"].tolist() == negatives.items.tolist() == [2, 2, 2, 1]
    assert negatives["Z"].tolist() == [1 / 4, 1 / 4, 3 / 4, 1 / 4]
    assert negatives["P"].tolist() == [1, 2, 3, 4]
    assert (negatives["O"].sum(), rows["O"].sum()) == (0, 4)
    assert negatives["Y"].isnan().all()
    assert not negatives.has("Y")
    assert negatives.take(torch.tensor([2]))["Z"].tolist() == [3 / 4]


def test_rows_without_items_can_be_given_some(encoder, table):
    rows = encoder.encode(table(user_id=[1, 2], t=[1, 4]), ["U"], optional=["Z"])
    assert (rows.items, rows.has("Z")) == (None, False)
    offered = rows.with_items(torch.tensor([1, 1]))
    assert (offered["Z"].tolist(), offered.has("Z")) == ([3 / 4, 1 / 4], True)
    assert offered["I"].tolist() == [1, 1]


def test_pairs_hold_only_what_follows_from_the_ids(encoder):
    pairs = encoder.pairs(torch.tensor([1, 2]), torch.tensor([2, 0]))
    assert [name for name in NAMES if pairs.has(name)] == ["U", "I", "Z", "O"]
    assert (pairs["Z"].tolist(), pairs["O"].tolist()) == ([3 / 4, 1 / 4], [0, 0])
    assert not pairs["T"].weights.any()
    assert not encoder.pairs(torch.tensor([1]), None).has("Z")


def test_set_values_follow_their_rows(rows):
    changed = rows.with_values({"P": torch.arange(4.0), "Z": torch.ones(4)}).take(slice(2, 4))
    assert (changed["P"].tolist(), rows["P"].tolist()) == ([2, 3], [1, 2, 3, 4])
    negatives = changed.with_items(torch.tensor([1, 2]))
    assert (negatives["P"].tolist(), negatives["Z"].tolist()) == ([2, 3], [1 / 4, 3 / 4])
    with pytest.raises(ValueError, match="4 rows"):
        rows.with_values({"P": torch.ones(3)})


def test_concatenated_rows_behave_as_one_table(encoder, rows, weights):
    chain = Rows.concat([rows, encoder.pairs(torch.tensor([1, 2]), torch.tensor([2, 2]))])
    assert (len(chain), chain.has("Z"), chain.has("Y")) == (6, True, False)
    batch = chain.take(torch.tensor([5, 1, 4, 0]))
    assert (batch.users.tolist(), batch["O"].tolist()) == ([2, 2, 1, 1], [0, 1, 0, 1])
    assert weights(batch["T"]) == [{}, {1: 0.5, 2: 0.5}, {}, {1: 1}]
    assert batch.with_items(torch.tensor([1, 2, 2, 1]))["Z"].tolist() == [0.25, 0.25, 0.75, 0.75]
    assert batch.with_values({"w": torch.arange(4)}).take(slice(1, 4))["w"].tolist() == [1, 2, 3]


def test_rows_move_to_another_device(rows):
    moved = rows.take(torch.tensor([0, 1])).with_items(torch.tensor([2, 2])).to("meta")
    assert {moved[name].device.type for name in ("U", "I", "Z", "P", "Y", "O")} == {"meta"}
    assert moved["T"].slots.is_meta
