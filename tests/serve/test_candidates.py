import logging

import numpy as np
import pandas as pd
import pytest
from serve.untrained import ITEMS, PAIRS, USERS, best_by_predict, log, shared

from causalrec import DataError, UsageError
from causalrec.serve import candidates

PLAIN = "serve E[Y | U, I]"
PLACED = (
    "observed P from position; P -> Y; "
    "Y ~ bernoulli(logit=dot(U, I) * bias(P) + bias(P)); serve E[Y | U, I, P]"
)


def assert_same(lists, plain):
    lists = lists.sort_values(["user_id", "rank"])
    assert lists.user_id.tolist() == plain.user_id.tolist()
    assert lists.item_id.tolist() == plain.item_id.tolist()
    assert lists["rank"].tolist() == (plain.groupby("user_id").cumcount() + 1).tolist()
    assert lists.score.to_numpy() == pytest.approx(plain.score, abs=1e-5)


@pytest.mark.parametrize("count", [4, 2100])
def test_one_list_of_candidates_serves_everybody(count):
    offered = np.random.default_rng(0).permutation(ITEMS)[:count]
    lists = shared(PLAIN).recommend(6, candidates=offered)
    assert_same(lists, best_by_predict(shared(PLAIN), PAIRS[PAIRS.item_id.isin(offered)], 6))


@pytest.mark.parametrize("at_once", [7, 10**6])
def test_each_user_gets_the_best_of_their_own(at_once, monkeypatch):
    monkeypatch.setattr(candidates, "PAIRS_AT_ONCE", at_once)
    offered = PAIRS[PAIRS.user_id != 3].sample(60, random_state=0)
    lists = shared(PLAIN).recommend(9, candidates=offered)
    assert_same(lists, best_by_predict(shared(PLAIN), offered, 9))
    assert list(lists.user_id.unique()) == [u for u in offered.user_id.unique() if u != 0]


def test_only_the_users_who_are_asked_for_are_served(caplog):
    offered = pd.DataFrame({"user_id": [1, 2, 2], "item_id": [5, 6, 7]})
    lists = shared(PLAIN).recommend(5, [4, 2], candidates=offered)
    assert set(zip(lists.user_id, lists.item_id, strict=True)) == {(2, 6), (2, 7)}
    assert "no item is left to recommend in 1 of 2 lists" in caplog.text
    assert shared(PLAIN).recommend(5, [4], candidates=offered, parts=True).empty


@pytest.mark.parametrize("own", [False, True])
def test_repeated_logged_and_new_candidates_are_reported(own, caplog):
    model, met = shared(PLAIN), log().query("user_id == 1").item_id.iloc[0]
    offered = pd.DataFrame({"item_id": ["5", "5", str(met), "new"]})
    with caplog.at_level(logging.INFO, "causalrec"):
        lists = model.recommend(9, [1], candidates=offered.assign(user_id=1) if own else offered)
    assert sorted(lists.item_id) == ["5", "new"]
    for said in ("repeats a candidate in 1", "1 candidate is left out", "1 item id that training"):
        assert said in caplog.text
    assert lists.score.to_numpy() == pytest.approx(model.predict(lists).score, abs=1e-6)


def test_candidates_may_bring_a_column_that_the_query_reads():
    offered = PAIRS.sample(60, random_state=1).assign(position=np.arange(60) % 3)
    model = shared(PLACED)
    assert_same(model.recommend(4, candidates=offered), best_by_predict(model, offered, 4))
    items = offered.drop(columns="user_id").drop_duplicates("item_id")
    everybody = items.merge(pd.DataFrame({"user_id": range(USERS)}), how="cross")
    assert_same(model.recommend(4, candidates=items), best_by_predict(model, everybody, 4))


def test_one_user_may_ask_in_several_contexts():
    asking = pd.DataFrame({"user_id": 1, "position": [0, 2]})
    offered = pd.DataFrame({"user_id": 1, "item_id": [5, 6]})
    lists = shared(PLACED).recommend(5, asking, candidates=offered)
    assert lists.position.tolist() == [0, 0, 2, 2]
    assert lists.score.to_numpy() == pytest.approx(shared(PLACED).predict(lists).score, abs=1e-6)


@pytest.mark.parametrize(
    ("offered", "error", "message"),
    [
        ([], UsageError, "list of candidates is empty"),
        (pd.DataFrame({"sku": [1]}), DataError, "no column item_id"),
        (pd.DataFrame({"item_id": ["1", None]}), DataError, "row 1.*the id is empty"),
    ],
)
def test_bad_candidates_are_named(offered, error, message):
    with pytest.raises(error, match=message):
        shared(PLAIN).recommend(candidates=offered)
