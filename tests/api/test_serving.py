import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from api.logs import ITEMS, QUICK, USERS, fitted, tables
from scipy.special import logit

import causalrec
from causalrec import DataError, UsageError

DATA = tables()
FRAMES = {
    "pandas": (lambda frame, _: frame, pd.DataFrame),
    "polars": (lambda frame, _: pl.from_pandas(frame), pl.DataFrame),
    "arrow": (lambda frame, _: pa.table(frame), pa.Table),
    "csv": (lambda frame, path: frame.to_csv(path, index=False) or path, pd.DataFrame),
    "parquet": (lambda frame, path: frame.to_parquet(path) or path, pd.DataFrame),
}


def scores(model):
    return model.predict(DATA["test"])["score"].tolist()


def test_one_seed_repeats_exactly_and_another_differs():
    graph, options = causalrec.load("naive"), {"trials": 2, "settings": {"epochs": 3}}
    first, again, other = (scores(graph.fit(DATA["log"], seed=s, **options)) for s in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("kind", FRAMES)
def test_raw_ids_and_scores_are_the_same_from_every_kind_of_table(kind, tmp_path):
    convert, returned = FRAMES[kind]
    log = convert(DATA["log"], tmp_path / f"log.{kind}")
    model = causalrec.load("naive").fit(log, valid=DATA["valid"], **QUICK)
    lists = model.recommend(k=len(ITEMS))
    assert isinstance(lists, returned) and isinstance(model.predict(log), returned)
    lists = pa.table(lists).to_pydict()
    assert set(lists["user_id"]) == set(USERS) and set(lists["item_id"]) == set(ITEMS)
    assert lists["score"] == fitted().recommend(k=len(ITEMS))["score"].tolist()


def test_lists_are_ranked_from_one_and_leave_logged_items_out():
    lists = fitted().recommend(k=3)
    assert list(lists) == ["user_id", "item_id", "rank", "score"]
    assert lists["rank"].tolist() == [1, 2, 3] * len(USERS)
    assert lists.merge(DATA["log"]).empty
    assert np.allclose(fitted().predict(lists[["user_id", "item_id"]])["score"], lists["score"])


@pytest.mark.parametrize("wrap", [list, tuple, np.array, pd.Series, pd.Index, pl.Series, pa.array])
def test_a_list_of_ids_gives_one_list_for_each_user_in_order(wrap):
    lists = fitted().recommend(k=2, users=wrap(["书虫", "007", "书虫"]))
    assert lists["user_id"].tolist() == ["书虫", "书虫", "007", "007"]


def test_a_whole_number_finds_the_user_of_that_text():
    by_number, by_text = (fitted().recommend(k=3, users=[each]) for each in (7, "7"))
    assert by_number["score"].tolist() == by_text["score"].tolist()


def test_an_unseen_id_gets_the_mean_embedding_and_bias(caplog):
    model = fitted()
    for column, ids, other in (("user_id", USERS, "item_id"), ("item_id", ITEMS, "user_id")):
        rows = pd.DataFrame({column: [*ids, "stranger"], other: DATA["log"][other][0]})
        logits = logit(model.predict(rows)["score"].to_numpy())
        assert logits[-1] == pytest.approx(logits[:-1].mean(), abs=1e-4)
    assert "1 user id that training never saw" in caplog.text


def test_a_query_that_reads_the_position_suggests_setting_it():
    text = str(causalrec.load("pal")).replace("do(Seen=1), U, I", "U, I, P")
    model = causalrec.parse(text).fit(DATA["log"], **QUICK)
    with pytest.raises(DataError, match=r"do\(P=1\)"):
        model.recommend()
    lists = model.recommend(1, pd.DataFrame({"user_id": "007", "position": [1, 2, 1]}))
    assert lists["position"].tolist() == [1, 2]


def test_a_missing_column_names_the_cure():
    with pytest.raises(DataError, match=r"(?s)no column click.*--column Y="):
        causalrec.load("naive").fit(DATA["log"].drop(columns="click"))
    with pytest.raises(DataError, match="no column item_id"):
        fitted().predict(DATA["test"].drop(columns="item_id"))


def test_an_outcome_that_is_always_one_suggests_logged():
    with pytest.raises(DataError, match=r"(?s)always 1.*logged\(U, I\)"):
        causalrec.load("naive").fit(DATA["log"].assign(click=1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"k": 0}, "at least 1"), ({"users": []}, "empty"), ({"query": "srve"}, "did you mean serve")],
)
def test_wrong_calls_are_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        fitted().recommend(**arguments)


def test_a_report_gives_verdicts_by_place_and_by_name():
    report = causalrec.load("coupon").check()
    assert report and report.verdict == "backdoor"
    assert report[0] is report["serve"] is next(iter(report))
    assert report["naive"].kind == "association" and len(report) == len(report.queries)
