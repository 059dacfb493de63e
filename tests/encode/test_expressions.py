import numpy as np
import pytest
import torch

from causalrec.diagnostics import DataError, UsageError
from causalrec.encode import label_column
from causalrec.syntax import parse_expressions

NAN = float("nan")
STAGED = "observed Z from popularity(I, over=t, stages=2)"


@pytest.fixture
def log(table):
    return table(
        user_id=[1, 1, 2, 2],
        item_id=["a", "a", "a", "b"],
        t=[1, 2, 3, 4],
        x=[1, 2, None, 4],
        kind=["big", "small", None, "big"],
        day=["2024-01-01", "2024-01-02", "2024-02-01", "2024-03-01"],
        position=[0, 1, 0, 2],
    )


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        ("2 * (x >= 2) - 1", [-1, 1, NAN, 1]),
        ('"x" ^ 2 / t', [1, 2, NAN, 4]),
        ('kind == "big"', [1, 0, NAN, 1]),
        ('kind != ""', [1, 1, 0, 1]),
        ("x > 1 or t == 3", [0, 1, 1, 1]),
        ("x > 1 and not t == 3", [0, 1, 0, 1]),
        ("t if x > 1 else -t", [-1, 2, NAN, 4]),
        ('day >= "2024-02-01"', [0, 0, 1, 1]),
        ("clip(log2(x), 0.5, 1.5)", [0.5, 1, NAN, 1.5]),
        ("sigmoid(0 * t) + elu(t - 2)", [np.exp(-1) - 0.5, 0.5, 1.5, 2.5]),
        ("mean(x, by=U)", [1.5, 1.5, 4, 4]),
        ("t - max(t, by=I)", [-2, -1, 0, 0]),
        ("std(t, by=U) + min(t)", [1.5] * 4),
        ("position", [1, 2, 1, 3]),
        ("popularity(I)", [4 / 6, 4 / 6, 4 / 6, 2 / 6]),
        ("popularity(I, over=t, stages=2)", [3 / 4, 3 / 4, 2 / 4, 2 / 4]),
    ],
)
def test_values(learn, log, expr, expected):
    values = learn(f"observed X from {expr}", log).encode(log, ["X"])["X"]
    assert values.tolist() == pytest.approx(expected, nan_ok=True)


def test_buckets_have_readable_labels_and_can_group(learn, log, table):
    encoder = learn("observed B from bucket(t, 2); outcome Y from t > mean(t, by=B)", log)
    assert encoder.schema.types["B"].labels == ("over 2", "up to 2")
    rows = encoder.encode(table(t=[0, 2, 3, 99]), ["B", "Y"])
    assert rows["B"].tolist() == [2, 2, 1, 1]
    assert rows["Y"].tolist() == [0, 1, 0, 1]


def test_later_tables_use_what_the_log_taught(learn, log, table):
    encoder = learn("observed P from position; observed M from mean(t, by=U)", log)
    rows = encoder.encode(table(user_id=[2, 99], position=[5, 7]), ["P", "M"])
    assert rows["P"].tolist() == [6, 8]
    assert rows["M"].tolist() == [3.5, 2.5]


def test_rows_without_a_time_or_after_the_log_take_the_last_stage(learn, log, table):
    encoder = learn(STAGED, log)
    timed = table(item_id=["b", "b", "b", "new"], t=[0, 99, None, 0])
    assert encoder.encode(timed, ["Z"])["Z"].tolist() == [1 / 4, 2 / 4, 2 / 4, 1 / 4]
    assert encoder.encode(table(item_id=["b"]), ["Z"])["Z"].tolist() == [2 / 4]
    assert encoder.schema.owners["Z"] == "item"


def test_tied_times_stay_in_one_stage(learn, table):
    log = table(user_id=[1] * 4, item_id=[1, 1, 2, 2], t=[1, 1, 1, 2])
    rows = learn(STAGED, log).encode(log, ["Z"])
    assert rows["Z"].tolist() == pytest.approx([3 / 5, 3 / 5, 2 / 5, 2 / 3])


def test_forecast_follows_the_trend_down_to_the_floor(learn, table):
    log = table(user_id=[1] * 8, item_id=[1, 1, 1, 1, 2, 2, 2, 2], t=range(8))
    encoder = learn(STAGED, log, serve="forecast(Z) + last(Z) + last(Z, 2)")
    rows = encoder.pairs(None, torch.arange(3))
    assert rows["last(Z)"].tolist() == rows["Z"].tolist() == pytest.approx([1 / 6, 1 / 6, 5 / 6])
    assert rows["last(Z, 2)"].tolist() == pytest.approx([1 / 6, 5 / 6, 1 / 6])
    assert rows["forecast(Z)"].tolist() == pytest.approx([1 / 6, 1 / 6, 1])


def test_a_value_that_never_occurs_is_pointed_out(learn, log):
    (note,) = learn('observed X from kind == "bigg"', log).notes
    assert (note.message, note.hint) == ('kind is never "bigg" in log.csv', "did you mean big?")


def test_labels(log):
    assert label_column(log, *parse_expressions("t >= 3")).tolist() == [0, 0, 1, 1]
    with pytest.raises(DataError, match=r"column x: .* empty"):
        label_column(log, *parse_expressions("x >= 3"))
    for text in ("popularity(I)", "nonsense(t)"):
        with pytest.raises(UsageError):
            label_column(log, *parse_expressions(text))
