import pytest

from causalrec.diagnostics import DataError
from causalrec.tables import read_table


@pytest.fixture
def csv(tmp_path):
    def write(cell, user="3"):
        (tmp_path / "log.csv").write_text(f"user_id,item_id,x\n1,1,1\n2,2,1\n{user},3,{cell}\n")
        return read_table(tmp_path / "log.csv", "log.csv")

    return write


@pytest.mark.parametrize(
    ("text", "cell", "problem"),
    [
        ("outcome Y from x", "", "the outcome is empty"),
        ("outcome Y from x >= 4", "", "the outcome is empty"),
        ("outcome Y from x", "oops", "not a number"),
        ("observed X from x", "inf", "number"),
        ("observed X from x", "1e39", "too large"),
        ("observed X from 1 / x", "0", "1 / x is infinite"),
        ("observed X from sqrt(x)", "-1", "sqrt(x) is undefined"),
        ("observed Z from popularity(I, over=x)", "", "the time is empty"),
        ("selection O from x", "0", "the propensity is 0"),
        ("selection O from x", "-0.5", "the propensity is -0.5"),
        ("selection O from x", "1.5", "the propensity is 1.5"),
        ("selection O from x", "", "the propensity is empty"),
    ],
)
def test_a_bad_cell_is_named(learn, csv, text, cell, problem):
    log = csv(cell)
    with pytest.raises(DataError) as refusal:
        learn(text, log)
    assert log.where(2, "x") in str(refusal.value)
    assert problem in str(refusal.value)


def test_an_empty_id_is_named(learn, csv):
    with pytest.raises(DataError, match=r"log.csv, .*, column user_id: the id is empty"):
        learn("", csv("1", user=""))


def test_a_missing_column_names_the_node_and_the_cure(learn, csv):
    with pytest.raises(DataError, match=r"(?s)no column click, which Y reads.*--column Y=.*--join"):
        learn("outcome Y from click", csv("1"))
    with pytest.raises(DataError, match="--column U="):
        learn("", csv("1"), sides="user U from customer; item I from item_id")


def test_only_the_asked_for_inputs_need_their_columns(learn, csv, table):
    encoder = learn("outcome Y from x", csv("1"))
    assert encoder.encode(table(user_id=[2]), ["U"])["U"].tolist() == [2]
    with pytest.raises(DataError, match=r"rows\.csv has no column x, which Y reads"):
        encoder.encode(table("rows.csv", user_id=[2]), ["U", "Y"])


def test_an_outcome_is_never_taken_from_a_joined_namesake(learn, csv, table):
    encoder = learn("outcome Y from x", csv("1"), joins=[table(item_id=[1, 2, 3], x=[4, 5, 6])])
    with pytest.raises(DataError, match="no column x"):
        encoder.encode(table(user_id=[1], item_id=[1]), ["Y"])


@pytest.mark.parametrize(
    ("columns", "problem"),
    [
        ({"user_id": [1], "item_id": [1]}, "has both user_id and item_id"),
        ({"sku": [1]}, "has no column user_id or item_id"),
        ({"item_id": [1, 2, 1]}, "the id 1 is repeated"),
        ({"item_id": [1, 2], "e": [[1.0], [1.0, 2.0]]}, "holds 2 numbers"),
    ],
)
def test_a_table_that_cannot_be_joined(learn, csv, table, columns, problem):
    with pytest.raises(DataError, match=problem):
        learn("", csv("1"), joins=[table("side.csv", **columns)])


def test_random_traffic_may_leave_the_propensity_blank(learn, csv, table):
    random = table("random.csv", user_id=[1], item_id=[2], x=[""])
    encoder = learn("selection O from x", csv("0.5"), random)
    assert not encoder.encode(random, [], optional=["pred(O)"]).has("pred(O)")
    with pytest.raises(DataError, match="the propensity is empty"):
        encoder.encode(random, ["pred(O)"])
