import math

import numpy as np
import pyarrow as pa
import pytest
import torch

from causalrec.encode import Encoder
from causalrec.resolve import resolve
from causalrec.schema import BINARY, Category, Record, Vector
from causalrec.syntax import parse
from causalrec.tables import read_table

PAIRS = {"user_id": [1, 2, 3, 4], "item_id": [1, 2, 3, 4]}


def test_ids_are_sorted_and_keep_their_type(learn, table):
    encoder = learn("", table(user_id=[10, 9, 10], item_id=["7", "007", "b"]))
    assert encoder.user_ids.equals(pa.array([9, 10]))
    assert encoder.item_ids.to_pylist() == ["007", "7", "b"]
    rows = encoder.encode(table(user_id=["10", "11"], item_id=["007", "c"]), ["U", "I", "Y"])
    assert rows["U"].tolist() == rows.users.tolist() == [2, 0]
    assert rows["I"].tolist() == [1, 0]
    assert rows["Y"].tolist() == [1, 1]
    assert encoder.schema.types == {"U": Category(3), "I": Category(4), "Y": BINARY}


def test_ids_from_other_tables_take_the_logs_type_if_they_fit(learn, table):
    log = table(user_id=[1], item_id=[1])
    encoder = learn("", log, table(user_id=["2"], item_id=["02"]))
    assert encoder.user_ids.to_pylist() == [1, 2]
    assert encoder.item_ids.to_pylist() == ["1", "02"]
    assert (encoder.schema.rows, encoder.schema.random_rows, encoder.schema.users) == (1, 1, 2)


def test_csv_and_typed_columns_give_the_same_schema(learn, table, tmp_path):
    (tmp_path / "log.csv").write_text("User ID,item_id,x,c\n10,1,0.5,a\n9,2,,b\n9,3,2,b\n")
    typed = table(user_id=[10, 9, 9], item_id=[1, 2, 3], x=[0.5, None, 2], c=["a", "b", "b"])
    text = "observed X from x; observed C from c"
    from_csv = learn(text, read_table(tmp_path / "log.csv"))
    assert from_csv.schema == learn(text, typed).schema
    assert from_csv.encode(typed, []).users.tolist() == [2, 1, 1]


def test_categories_come_most_frequent_first_and_empty_is_a_level(learn, table):
    encoder = learn("observed C from c", table(**PAIRS, c=["z", "z", None, "a"]))
    assert encoder.schema.types["C"] == Category(4, ("z", "", "a"))
    assert encoder.encode(table(c=["a", "", "new"]), ["C"])["C"].tolist() == [3, 2, 0]


def test_numbers_are_discrete_or_described_by_quantiles(learn, table):
    ids = np.arange(1000)
    log = table(user_id=ids, item_id=ids, few=ids % 2 * 0.1, many=ids * 1.0)
    types = learn("observed F from few; observed M from many", log).schema.types
    assert types["F"].discrete
    assert types["F"].levels == (0.0, float(np.float32(0.1)))
    assert not types["M"].discrete
    assert (len(types["M"].levels), types["M"].levels[0], types["M"].levels[-1]) == (64, 0, 999)
    assert (types["M"].mean, types["M"].std) == pytest.approx((ids.mean(), ids.std()))


def test_a_column_named_as_an_id_is_a_category_unless_overruled(learn, table):
    text = "observed A from shop_id; observed B from number(shop_id); observed C from category(n)"
    types = learn(text, table(**PAIRS, shop_id=[5, 5, 6, 7], n=[1.0, 2.0, 2.0, 2.5])).schema.types
    assert types["A"].labels == ("5", "6", "7")
    assert types["B"].levels == (5, 6, 7)
    assert types["C"].labels == ("2", "1", "2.5")


def test_number_columns_and_float_lists_are_raw_vectors(learn, table):
    log = table(**PAIRS, a=[1, 2, 3, 6], e=[[0.5, 1.0]] * 4)
    encoder = learn("observed X from a, e; observed E from e", log)
    assert (encoder.schema.types["X"], encoder.schema.types["E"]) == (Vector(3), Vector(2))
    assert encoder.encode(log, ["X"])["X"][3].tolist() == [6, 0.5, 1]
    with_gaps = table(a=[None, 1], e=pa.array([[2.0, 2.0], None]))
    assert encoder.encode(with_gaps, ["X"])["X"].tolist() == [[3, 2, 2], [1, 0.5, 1]]


def test_gaps_stay_nan_alone_and_get_an_indicator_in_a_record(learn, table, weights):
    log = table(**PAIRS, a=[1, 3, None, None], b=[0, 0, 2, 2])
    encoder = learn("observed A from a; observed X from a, b", log)
    rows = encoder.encode(log, ["A", "X"])
    assert math.isnan(rows["A"][2])
    assert encoder.schema.types["X"] == Record((1, 1, 1))
    assert weights(rows["X"])[1:3] == [{0: 1, 2: -1}, {1: 1, 2: 1}]


def test_tags_share_a_weight_of_one(learn, table, weights):
    log = table(**PAIRS, text=["a, b", "a", None, "a"], lists=[["a", "b"], ["a"], [], ["a"]])
    encoder = learn('observed T from tags(text, sep=","); observed L from lists', log)
    rows = encoder.encode(log, ["T", "L"])
    assert encoder.schema.types["T"] == encoder.schema.types["L"] == Record((3,))
    assert weights(rows["T"]) == weights(rows["L"]) == [{1: 0.5, 2: 0.5}, {1: 1}, {}, {1: 1}]
    assert weights(encoder.encode(table(text=["b,new"]), ["T"])["T"]) == [{2: 0.5, 0: 0.5}]


def test_an_outcome_of_words_stays_a_category(learn, table):
    encoder = learn("outcome Y from y", table(**PAIRS, y=["yes", "no", "no", "no"]))
    assert encoder.schema.types["Y"].labels == ("no", "yes")


def test_a_study_needs_no_user_or_item(table):
    graph = resolve(parse("observed X from x; outcome Y from y; X -> Y; serve E[Y | do(X)]"))
    log = table(x=[True, False], y=[0.5, 2.0])
    encoder = Encoder.learn(graph, [log])
    rows = encoder.encode(log, ["X", "Y"])
    assert (rows.users, rows.items, encoder.user_column) == (None, None, None)
    assert encoder.schema.types["X"].binary
    assert torch.equal(rows["Y"], torch.tensor([0.5, 2.0]))
