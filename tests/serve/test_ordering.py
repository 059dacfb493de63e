"""Lists from a score's user and item vectors, against scoring every pair."""

import pandas as pd
import pytest
from serve.untrained import PAIRS, USERS, best_by_predict, log, shared, untrained

SCORE = "; serve E[score(Y) | U, I]"
SPLITTING = [
    "serve E[Y | U, I]",
    "Y ~ normal(dot(U, I) - bias(I))" + SCORE,
    "Y ~ bernoulli(logit=dot(U, I) * bias(U) + dot(U, I)); serve -2 * E[score(Y) | U, I]",
    "Y ~ normal(bias(U) * sigmoid(dot(U, I)) + bias(U))" + SCORE,
    "Y ~ normal(-tanh(dot(U, I)) / exp(bias(U)))" + SCORE,
    "let m = dot(U, I); Y ~ normal(sigmoid(m) + log(softplus(m + bias(U))))" + SCORE,
    "Y ~ normal(dot(U, I) * sqrt(sigmoid(bias(U)) * exp(bias(I))))" + SCORE,
    "Y ~ normal(cosine(embed(U), embed(I)) + bias(I))" + SCORE,
    "Y ~ normal(-sqnorm(embed(U) - embed(I)))" + SCORE,
    "Y ~ normal(linear(embed(U) * embed(I) + embed(I), dot(U, I), U, I))" + SCORE,
    "Y ~ bernoulli(logit=fm(U, I)); serve E[Y | U, I]",
    "Y ~ normal(dot(U, I) if bias(I) > 0 else dot(U, I) + 1)" + SCORE,
    "Y ~ bernoulli(logit=lightgcn(U, I) + bias(I)); serve E[Y | U, I]",
    "macr",
    "position_popularity",
]
WHOLE = [
    "serve E[Y | U, I] * popularity(I)",
    "Y ~ bernoulli(logit=mlp(U, I, hidden=4)); serve E[Y | U, I]",
    "let m = dot(U, I); Y ~ normal(sigmoid(m) - tanh(m))" + SCORE,
    "Y ~ normal(dot(U, I) ^ 2)" + SCORE,
]


def check(model, k=5, users=None, pairs=PAIRS, **options):
    top = model.recommend(k, users, **options)
    plain = best_by_predict(model, pairs, k, **options)
    assert top.user_id.tolist() == plain.user_id.tolist()
    assert top.score.to_numpy() == pytest.approx(plain.score, abs=1e-5)
    again = model.predict(top.drop(columns="score"), **options)
    assert top.score.to_numpy() == pytest.approx(again.score, abs=1e-5)


@pytest.mark.parametrize("graph", SPLITTING + WHOLE)
def test_recommend_agrees_with_predict(graph):
    model = shared(graph)
    assert ("def user_vectors" in model.code) == (graph in SPLITTING)
    check(model)


def test_the_compilers_own_model_of_selection_splits():
    model = untrained("selection", random=log()[-200:])
    assert "def user_vectors" in model.code
    check(model)


@pytest.mark.parametrize("graph", ["popularity", "pda"])
def test_a_weaker_correction_and_a_named_query_split_too(graph):
    model = shared(graph)
    plan = model.fit.runnable.plan
    assert plan.adjustable.vectors
    check(model, strength=0.4)
    for name, query in plan.queries.items():
        assert query.vectors
        check(model, query=name)


def test_a_context_column_is_on_the_users_side():
    model = shared(
        "observed P from position; P -> Y; "
        "Y ~ bernoulli(logit=dot(U, I) * bias(P) + bias(P)); serve E[Y | U, I, P]"
    )
    users = pd.DataFrame({"user_id": range(USERS), "position": [0, 1, 2] * 2})
    assert "def user_vectors" in model.code
    check(model, users=users, pairs=PAIRS.merge(users))


def test_a_list_longer_than_the_catalogue_has_every_item_that_is_left():
    check(shared(SPLITTING[0]), k=10**6)
