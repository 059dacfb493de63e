import numpy as np
import pandas as pd
import pytest
from train.rated import rated

import causalrec
from causalrec import DataError

QUICK = {"trials": 1, "settings": {"epochs": 3}}


@pytest.fixture(scope="module")
def tables():
    return rated(users=150, items=60)[0]


def test_random_traffic_is_held_back_first(tables):
    model = causalrec.load("selection").fit(tables["log"], random=tables["random"], **QUICK)
    assert model.record["validation"] == "auc on 400 rows held back from the random traffic"


def test_unused_random_traffic_validates_with_a_note(tables):
    model = causalrec.load("naive").fit(tables["log"], random=tables["random"], **QUICK)
    assert model.record["validation"] == "auc on the 800 rows of random traffic"
    assert any("does not train on the random" in note.message for note in model.notes)


@pytest.mark.parametrize(
    ("name", "columns", "words"),
    [
        ("selection", {"O": "propensity"}, "weighted by inverse propensity"),
        ("cvib", {}, "weighted by inverse item popularity"),
        ("popularity", {}, "with each item counting the same"),
        ("naive", {}, "a share of each user's"),
    ],
)
def test_held_back_log_rows_are_weighted_against_the_declared_bias(tables, name, columns, words):
    model = causalrec.load(name).fit(tables["log"], columns=columns, **QUICK)
    assert model.record["validation"].endswith(words)


def test_held_back_rows_are_learned_in_the_end_and_count_as_seen(tables):
    model = causalrec.load("popularity").fit(tables["log"], **QUICK)
    assert model.fit.encoder.schema.rows == len(tables["log"])
    assert model.recommend(k=60).merge(tables["log"], on=["user_id", "item_id"]).empty


@pytest.mark.parametrize("copied", ["log", "random"])
def test_validation_rows_that_copy_training_rows_are_refused(tables, copied):
    valid = tables[copied].sample(frac=0.5, random_state=0)
    with pytest.raises(DataError, match="a copy of training rows"):
        causalrec.load("selection").fit(tables["log"], random=tables["random"], valid=valid)


def test_rows_that_repeat_by_nature_are_no_copy():
    rng = np.random.default_rng(0)
    log, valid = (
        pd.DataFrame(rng.integers(2, size=(n, 2)), columns=["X", "Y"]) for n in (500, 200)
    )
    graph = causalrec.parse("observed X; outcome Y; X -> Y; serve E[Y | do(X)]")
    assert "200 rows" in graph.fit(log, valid=valid, **QUICK).record["validation"]


def test_selection_on_the_outcome_needs_more_than_the_log(tables):
    with pytest.raises(DataError, match="--random"):
        causalrec.load("selection").fit(tables["log"])


def test_written_steps_turn_that_refusal_into_a_warning(tables):
    model = causalrec.load("cvib").fit(tables["log"], **QUICK)
    assert any("own steps assume" in note.message for note in model.notes)


@pytest.mark.parametrize("bad", [0, -0.1, None])
def test_an_impossible_propensity_is_refused_before_training(tables, bad):
    log = tables["log"].copy()
    log.iloc[5, log.columns.get_loc("propensity")] = bad
    with pytest.raises(DataError, match="propensity"):
        causalrec.load("ips").fit(log, columns={"O": "propensity"})


def test_a_log_too_small_to_split_is_fitted_with_a_warning(tables):
    model = causalrec.load("naive").fit(tables["log"][:60], settings={"epochs": 3})
    assert any("nothing was tuned" in note.message for note in model.notes)


def test_a_loss_that_is_no_number_names_its_term(tables):
    graph = causalrec.parse(str(causalrec.load("naive")) + "train { fit Y weight log(Y) }")
    with pytest.raises(DataError, match=r"not a number at step 1, in line \d+: fit Y weight"):
        graph.fit(tables["log"], trials=1)


def test_validation_rows_that_contradict_the_graph_are_pointed_out():
    rng = np.random.default_rng(0)

    def rows(count, slope):
        x = rng.normal(size=count)
        return pd.DataFrame({"x": x, "y": slope * x + rng.normal(size=count)})

    graph = causalrec.parse("observed X from x; outcome Y from y; X -> Y; serve E[Y | do(X)]")
    for slope, warnings in ((-1, 1), (1, 0)):
        model = graph.fit(rows(2000, 1), valid=rows(500, slope), trials=1, settings={"lr": 0.002})
        assert sum("only one round" in note.message for note in model.notes) == warnings


def test_a_solver_other_than_gradient_steps_is_named():
    assert causalrec.load("exmf").check().estimator == "maximum likelihood, solved by EM"
