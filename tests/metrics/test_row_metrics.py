from itertools import permutations

import numpy as np
import pytest
from sklearn import metrics as sk

from causalrec.metrics import auc, auc_influence, row_metrics


def measure(scores, labels, users=None, ks=(1, 3), weights=None):
    return row_metrics(
        scores, labels, users, ks=ks, weights=weights, probabilities=True, on_label_scale=True
    )


def tied_rows(seed, n_rows=200, n_users=20):
    random = np.random.default_rng(seed)
    scores = random.integers(1, 5, n_rows) / 5
    return scores, (random.random(n_rows) < scores / 1.5) * 1, random.integers(n_users, size=n_rows)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_pooled_metrics_agree_with_scikit_learn(seed, weighted):
    scores, labels, users = tied_rows(seed)
    weights = np.random.default_rng(seed).exponential(size=len(scores)) if weighted else None
    found = measure(scores, labels, users, weights=weights)
    references = {
        "auc": sk.roc_auc_score,
        "nll": sk.log_loss,
        "mse": sk.mean_squared_error,
        "mae": sk.mean_absolute_error,
    }
    for name, reference in references.items():
        assert found[name].value == pytest.approx(reference(labels, scores, sample_weight=weights))
    assert auc(scores, labels, weights) == pytest.approx(found["auc"].value)


def mean_over_orders(scores, labels, k):
    """HR, precision, recall and NDCG of one user, over every order that respects the scores."""
    discount = 1 / np.log2(np.arange(len(scores)) + 2)
    ideal = discount[: min(k, labels.sum())].sum()
    orders = [list(order) for order in permutations(range(len(scores)))]
    tops = [labels[order][:k] for order in orders if (np.diff(scores[order]) <= 0).all()]
    return np.mean(
        [
            (top.any(), top.sum() / k, top.sum() / labels.sum(), top @ discount[: len(top)] / ideal)
            for top in tops
        ],
        axis=0,
    )


@pytest.mark.parametrize("k", [1, 2, 3, 10])
@pytest.mark.parametrize("seed", range(4))
def test_ties_score_the_mean_over_their_orders(seed, k):
    scores, labels, _ = tied_rows(seed, n_rows=32)
    users = np.repeat(np.arange(9), [1, 2, 3, 3, 4, 4, 5, 5, 5])
    with_positive = np.unique(users[labels == 1])
    each = [mean_over_orders(scores[users == u], labels[users == u], k) for u in with_positive]
    found = measure(scores, labels, users, ks=[k])
    values = [found[f"{name}@{k}"].value for name in ("hr", "precision", "recall", "ndcg")]
    assert values == pytest.approx(np.mean(each, axis=0))


def test_ratings_give_graded_ndcg_and_errors_only():
    random = np.random.default_rng(0)
    scores, ratings = random.integers(4, size=(30, 8)), random.integers(1, 6, size=(30, 8))
    found = measure(scores.ravel(), ratings.ravel(), np.repeat(np.arange(30), 8), ks=[5])
    assert set(found) == {"mse", "mae", "ndcg@5"}
    assert found["ndcg@5"].value == pytest.approx(sk.ndcg_score(ratings, scores, k=5))


def test_weights_scale_a_positive_within_its_user():
    found = measure([0.9, 0.5, 0.1], [1, 0, 1], [7, 7, 7], ks=[1], weights=[1, 1, 3])
    assert found["recall@1"].value == pytest.approx(1 / 4)
    assert found["ndcg@1"].value == pytest.approx(1 / 3)
    assert found["precision@1"].value == 1


@pytest.mark.parametrize("with_users", [False, True])
def test_row_order_moves_neither_values_nor_intervals(with_users):
    rows = tied_rows(0, n_rows=3000, n_users=1500)[: 3 if with_users else 2]
    order = np.random.default_rng(1).permutation(3000)
    shuffled = measure(*(column[order] for column in rows))
    for name, measured in measure(*rows).items():
        assert shuffled[name].estimate().to_json() == pytest.approx(measured.estimate().to_json())


def test_the_higher_of_two_labels_is_positive():
    scores, labels, users = tied_rows(0)
    signed, plain = measure(scores, 2 * labels - 1, users), measure(scores, labels, users)
    for name in ("auc", "nll", "ndcg@3", "hr@1"):
        assert signed[name].value == plain[name].value


def test_undefined_metrics_are_left_out():
    assert set(measure([0.2, 0.4], [1, 1], [0, 0])) == {"mse", "mae"}
    assert measure([], [], []) == {}
    raw = row_metrics([3, -2], [1, 0], None, ks=[5], probabilities=False, on_label_scale=False)
    assert set(raw) == {"auc"}


def test_a_confident_miss_has_a_finite_loss():
    assert measure([1.0, 0.0], [0, 1])["nll"].value == pytest.approx(-np.log(1e-7))


@pytest.mark.parametrize(
    ("scores", "labels", "cause"),
    [
        ([np.nan, 1], [0, 1], "finite"),
        ([[0], [1]], [0, 1], "shape"),
        ([0, 1], [1, 1], "two values"),
    ],
)
def test_auc_refuses_what_has_no_answer(scores, labels, cause):
    with pytest.raises(ValueError, match=cause):
        auc(scores, labels)


def test_influence_gives_delongs_paired_standard_error():
    first, labels, _ = tied_rows(0)
    second = first + np.random.default_rng(1).normal(0, 0.2, len(first))
    wins = [np.sign(s[labels == 1, None] - s[labels == 0]) / 2 for s in (first, second)]
    gap = wins[0] - wins[1]
    delong = gap.mean(axis=1).var() / gap.shape[0] + gap.mean(axis=0).var() / gap.shape[1]
    paired = auc_influence(first, labels) - auc_influence(second, labels)
    assert paired.var() / len(paired) == pytest.approx(delong)
