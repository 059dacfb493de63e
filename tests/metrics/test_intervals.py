import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from causalrec.metrics import higher_is_better, mean_over_seeds, paired_difference, row_metrics


def mae(errors, users=None):
    labels = np.zeros(len(errors))
    return row_metrics(errors, labels, users, ks=[], probabilities=False, on_label_scale=True)[
        "mae"
    ]


def width(estimate):
    return estimate.high - estimate.low


def test_intervals_cover_the_truth_when_a_users_rows_are_alike():
    random = np.random.default_rng(0)
    users = np.repeat(np.arange(80), 10)
    estimates = [mae(random.random(80)[users], users).estimate() for _ in range(200)]
    assert 0.90 <= np.mean([found.low <= 0.5 <= found.high for found in estimates]) <= 0.985


def test_pooling_many_rows_keeps_the_width():
    errors = np.random.default_rng(0).random(100_000)
    measured = mae(errors)
    assert measured.standard_error() == pytest.approx(errors.std() / np.sqrt(len(errors)))
    assert width(measured.estimate()) == pytest.approx(3.92 * measured.standard_error(), rel=0.1)


def test_the_auc_interval_matches_recomputing_it_on_resampled_users():
    random = np.random.default_rng(0)
    labels = random.random((60, 10)) < random.random((60, 1))
    scores = labels + random.normal(size=(60, 10)) + random.normal(size=(60, 1))
    draws = random.integers(60, size=(300, 60))
    aucs = [roc_auc_score(labels[draw].ravel(), scores[draw].ravel()) for draw in draws]
    users = np.repeat(np.arange(60), 10)
    found = row_metrics(
        scores.ravel(), labels.ravel(), users, ks=[], probabilities=False, on_label_scale=False
    )["auc"].estimate()
    assert [found.low, found.high] == pytest.approx(np.quantile(aucs, [0.025, 0.975]), abs=0.015)


def test_pairing_finds_a_gap_that_separate_intervals_hide():
    random = np.random.default_rng(0)
    errors, users = random.random(200), np.arange(200)
    # The second model numbers the same users in its own way.
    better, worse = mae(errors, users), mae(errors + 0.02 * random.random(200), users[::-1])
    assert worse.estimate().low < better.estimate().high
    gap = paired_difference([worse], [better])
    assert 0.008 < gap.low < gap.value < gap.high < 0.012


def test_spread_between_seeds_widens_an_interval_by_students_t():
    runs = [mae(np.full(50, level)) for level in (0.9, 1.0, 1.1)]
    found = mean_over_seeds(runs)
    assert found.value == pytest.approx(1)
    assert width(found) / 2 == pytest.approx(4.303 * 0.1 / np.sqrt(3), rel=0.15)
    gap = paired_difference(runs, [mae(np.full(50, 0.95))])
    assert gap.low < 0 < gap.high


def test_an_interval_stays_within_what_the_metric_can_be():
    assert mean_over_seeds([mae(np.full(5, 0.01)), mae(np.full(5, 1.0))]).low == 0


def test_runs_on_different_rows_cannot_be_paired():
    with pytest.raises(ValueError, match="same test rows"):
        paired_difference([mae(np.ones(5))], [mae(np.ones(6))])


def test_losses_and_concentration_are_better_low():
    names = ["auc", "nll", "mse", "mae", "ndcg@5", "coverage@20", "gini@20", "dr"]
    assert [n for n in names if not higher_is_better(n)] == ["nll", "mse", "mae", "gini@20"]
