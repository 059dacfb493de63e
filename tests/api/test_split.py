import pandas as pd
import polars as pl
import pytest
from api.logs import tables

import causalrec

LOG = tables()["log"]


@pytest.mark.parametrize("by", ["temporal", "user", "balanced"])
def test_each_row_lands_on_one_side_whatever_the_order_of_the_log(by):
    log, test = causalrec.split(LOG, by, share=0.25)
    assert pd.concat([log, test]).sort_values("timestamp", ignore_index=True).equals(LOG)
    assert len(test) == pytest.approx(len(LOG) / 4, rel=0.1)
    reversed_ = causalrec.split(pl.from_pandas(LOG[::-1]), by, share=0.25).test
    assert reversed_["timestamp"].to_list() == test["timestamp"].tolist()[::-1]


def test_a_temporal_split_holds_the_latest_rows():
    log, test = causalrec.split(LOG.rename(columns={"timestamp": "t"}), "temporal", time="t")
    assert log["t"].max() < test["t"].min()


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (LOG, {"by": "item"}, "cannot split by item"),
        (LOG, {"share": 20}, "between 0 and 1"),
        (LOG.assign(timestamp=1), {"by": "temporal"}, "the same time"),
        (LOG.assign(user_id=[None, *LOG.user_id[1:]]), {}, "row 0, column user_id"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(log, options, message):
    with pytest.raises(causalrec.CausalrecError, match=message):
        causalrec.split(log, **options)
