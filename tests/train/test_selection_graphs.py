"""Each shipped estimator for selection bias, on a log whose truth is known."""

from functools import cache

import numpy as np
import pytest
from train.rated import rated

import causalrec

TABLES, PAIRS = rated()
CALIBRATING = """selection ips snips dr eib pfdr autodebias autodebias_implicit mdi cause
kdcrec_label kdcrec_sample kdcrec_feature kdcrec_structure""".split()


@cache
def scores(name, outcome="click"):
    model = causalrec.load(name).fit(**TABLES, trials=1, columns={"Y": outcome})
    return model.predict(PAIRS).score


def error(name, outcome):
    return np.square(scores(name, outcome) - PAIRS[outcome]).mean()


def agreement(found):
    return found.corr(PAIRS.truth, method="spearman")


@pytest.mark.parametrize("outcome", ["click", "rating"])
@pytest.mark.parametrize("name", CALIBRATING)
def test_it_predicts_all_pairs_better_than_the_naive_model(name, outcome):
    assert error(name, outcome) < 0.9 * error("naive", outcome)


@pytest.mark.parametrize("outcome", ["click", "rating"])
def test_the_default_estimator_finds_the_level_and_ranks_better(outcome):
    level, spread = PAIRS[outcome].mean(), PAIRS[outcome].std()
    assert scores("naive", outcome).mean() > level + 0.4 * spread
    assert scores("selection", outcome).mean() == pytest.approx(level, abs=0.05 * spread)
    assert agreement(scores("selection", outcome)) > agreement(scores("naive", outcome)) + 0.03


def test_logged_propensities_need_no_random_traffic():
    model = causalrec.load("selection").fit(TABLES["log"], trials=1, columns={"O": "propensity"})
    misses = [
        each.mean() - PAIRS.click.mean() for each in (model.predict(PAIRS).score, scores("naive"))
    ]
    assert abs(misses[0]) < 0.2 * misses[1]
    assert model.record["weights"][0]["high"] == pytest.approx(1 / TABLES["log"].propensity.min())


def test_relmf_corrects_the_level_of_clicks():
    assert error("relmf", "click") < 0.9 * error("naive", "click")


@pytest.mark.parametrize("outcome", ["click", "rating"])
@pytest.mark.parametrize("name", ["at", "cvib", "sste"])
def test_a_regulariser_keeps_the_signal(name, outcome):
    assert agreement(scores(name, outcome)) > 0.8 * agreement(scores("naive", outcome))


def test_the_list_variant_corrects_what_position_adds():
    rng = np.random.default_rng(0)
    log = TABLES["log"].assign(position=rng.integers(5, size=len(TABLES["log"])))
    log["click"] |= (log.position == 0) & (rng.random(len(log)) < 0.7)
    tables = {**TABLES, "log": log}
    found = [causalrec.load(name).fit(**tables, trials=1) for name in ("autodebias_list", "naive")]
    errors = [np.square(model.predict(PAIRS).score - PAIRS.truth).mean() for model in found]
    assert errors[0] < 0.5 * errors[1]


def test_joined_features_help():
    tables, pairs = rated(users=1500, items=20)
    by_user = pairs.groupby("user_id").truth.mean()
    users = by_user.reset_index(name="spend").assign(tier=np.where(by_user > 0.25, "high", "low"))
    aucs = [
        causalrec.load("selection").fit(**tables, join=join, trials=5).evaluate(pairs)["auc"].value
        for join in ([users], [])
    ]
    assert aucs[0] > aucs[1] + 0.01
