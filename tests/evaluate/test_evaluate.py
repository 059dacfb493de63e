import json

import numpy as np
import pandas as pd
import pytest
from api.logs import ITEMS, QUICK, fitted, tables

import causalrec
from causalrec import metrics
from causalrec.serve import scoring

DATA = tables()
TEST = DATA["test"]
CLICKS = TEST[TEST.click == 1]


def values(evaluation):
    return {name: each.value for name, each in evaluation.measured.items()}


def test_row_metrics_agree_with_the_predictions():
    found, rows = fitted().evaluate(TEST, ks=[1]), fitted().predict(TEST)
    likelihood = np.where(rows.click, rows.score, 1 - rows.score)
    top = rows.loc[rows.groupby("user_id").score.idxmax()]
    assert found["auc"].value == pytest.approx(metrics.auc(rows.score, rows.click))
    assert found["nll"].value == pytest.approx(-np.log(likelihood).mean(), abs=1e-5)
    assert found["mse"].value == pytest.approx(((rows.score - rows.click) ** 2).mean())
    assert found["hr@1"].value == pytest.approx(top[top.user_id.isin(CLICKS.user_id)].click.mean())
    assert 0.5 < found["auc"].low < found["auc"].value < found["auc"].high


def test_the_json_and_the_table_say_what_was_ranked():
    found = fitted().evaluate(TEST, ks=5)
    written = json.loads(json.dumps(found.to_json()))
    assert set(written["metrics"]["ndcg@5"]) == {"value", "low", "high"}
    assert (written["rank"], written["label"], written["rows"]) == ("rows", "click", len(TEST))
    assert "own test rows" in str(found) and f"{found['auc'].value:.4f}" in str(found)


def test_clicks_alone_judge_the_lists_that_recommend_gives():
    model = fitted("popularity")
    found = model.evaluate(CLICKS.drop(columns="click"), ks=5)
    lists = model.recommend(5, CLICKS)
    hits = CLICKS.merge(lists, how="left").assign(hit=lambda rows: rows["rank"].notna())
    counts = DATA["log"].query("click == 1").item_id.value_counts()
    in_head = hits.item_id.isin(counts.index[metrics.head_items(counts)])
    assert found.rank == "catalogue" and "auc" not in found
    for name, rows in {"": hits, "/head": hits[in_head], "/tail": hits[~in_head]}.items():
        recall = rows.groupby("user_id").hit.mean().mean()
        assert found[f"recall@5{name}"].value == pytest.approx(recall)
    assert found["coverage@5"].value == lists.item_id.nunique() / len(ITEMS)


def test_a_logged_outcome_takes_the_click_column_and_has_no_error_metrics():
    found = fitted("popularity").evaluate(TEST)
    assert found.rank == "rows" and "auc" in found and not {"nll", "mse", "mae"} & set(found)
    whole = fitted("popularity").evaluate(TEST, rank="catalogue")
    assert whole["ndcg@5"] == fitted("popularity").evaluate(CLICKS)["ndcg@5"]


def test_errors_are_measured_only_against_the_outcome_itself():
    model = fitted(outcome="rating")
    assert {"mse", "mae", "ndcg@5"} <= set(own := model.evaluate(TEST)) and "nll" not in own
    relabelled = model.evaluate(TEST, label="rating >= 4")
    assert "auc" in relabelled and not {"nll", "mse"} & set(relabelled)
    assert "nll" in fitted().evaluate(TEST.drop(columns="click"), label="rating >= 4")


def test_a_normal_model_of_clicks_is_clipped_for_nll():
    graph = causalrec.parse(f"{causalrec.load('naive')}\nY ~ normal(dot(U, I) + bias())")
    model = graph.fit(DATA["log"], **QUICK)
    assert not model.predict(TEST).score.between(0, 1).all()
    assert np.isfinite(model.evaluate(TEST)["nll"].value)


def test_unseen_users_stay_apart_and_unseen_items_are_misses():
    model = fitted("popularity")
    best = model.recommend(1, ["x"]).item_id[0]
    test = pd.DataFrame({"user_id": ["x", "y", "y", "y"], "item_id": [best, best, "a", "b"]})
    found = model.evaluate(test, ks=1)
    assert (found.users, found.unseen_users, found.unseen_items) == (2, 2, 2)
    assert found["recall@1"].value == pytest.approx((1 + 1 / 3) / 2)


def test_positives_that_no_list_can_hold_are_pointed_out():
    found = fitted("popularity").evaluate(DATA["log"].query("click == 1"))
    assert found["hr@20"].value == 0 and "already logged" in found.notes[0].message


@pytest.mark.parametrize("rank", ["rows", "catalogue"])
def test_row_order_and_batch_size_change_nothing(rank, monkeypatch):
    found = fitted().evaluate(TEST, ks=5, rank=rank)
    shuffled = TEST.sample(frac=1, random_state=0)
    assert fitted().evaluate(shuffled, ks=5, rank=rank).to_json() == found.to_json()
    monkeypatch.setattr(scoring, "CELLS", 200)
    assert values(fitted().evaluate(TEST, ks=5, rank=rank)) == pytest.approx(values(found))


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (TEST.drop(columns="click"), {}, "no column click"),
        (TEST.assign(click=0), {}, "never positive"),
        (CLICKS, {"rank": "rows"}, "--rank catalogue"),
        (TEST, {"label": "rating", "rank": "catalogue"}, "more than two values"),
        (TEST, {"label": "rating >="}, "cannot read the label"),
        (TEST, {"rank": "all"}, "cannot rank all"),
        (TEST, {"ks": [0]}, "whole number from 1"),
        (TEST.assign(p=0.0), {"propensity": "p"}, "the propensity is 0"),
    ],
)
def test_what_cannot_be_measured_is_refused(test, options, message):
    with pytest.raises(causalrec.CausalrecError, match=message):
        fitted().evaluate(test, **options)
