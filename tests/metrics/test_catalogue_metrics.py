import numpy as np
import pytest

from causalrec.metrics import catalogue_metrics, coverage, gini, head_items


def one_user(top, wanted, k):
    places = [place for place, item in enumerate(top[:k]) if item and item in wanted]
    ideal = sum(1 / np.log2(place + 2) for place in range(min(k, len(wanted))))
    dcg = sum(1 / np.log2(place + 2) for place in places)
    return bool(places), len(places) / k, len(places) / len(wanted), dcg / ideal


@pytest.mark.parametrize("k", [1, 4, 9])
@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_a_loop_over_users(seed, k):
    random = np.random.default_rng(seed)
    users = random.permutation(100)[:30]
    lists = np.array([random.permutation(12)[:6] + 1 for _ in users])
    lists[::3, 3:] = 0
    # Pairs repeat, five users have no test rows, and codes outside 1 to 12 are unknown items.
    test_users, test_items = random.choice(users[:25], 150), random.integers(-2, 16, 150)
    each = [
        one_user(top, set(test_items[test_users == user]), k)
        for user, top in zip(users, lists, strict=True)
        if user in test_users
    ]
    found = catalogue_metrics(users, lists, test_users, test_items, ks=[k])
    values = [found[f"{name}@{k}"].value for name in ("hr", "precision", "recall", "ndcg")]
    assert values == pytest.approx(np.mean(each, axis=0))


def test_no_test_rows_give_no_metrics():
    assert catalogue_metrics([1], [[1]], [], [], ks=[1]) == {}


def test_a_test_user_without_a_list_is_refused():
    with pytest.raises(ValueError, match="needs a list"):
        catalogue_metrics([1], [[1]], [2], [1], ks=[1])


def test_coverage_counts_distinct_items():
    assert coverage([[1, 2], [2, 0], [4, 1]], 6).value == 0.5


def test_gini_is_the_relative_mean_difference_of_counts():
    lists = np.random.default_rng(0).geometric(0.2, size=(40, 3)) % 20
    counts = np.bincount(lists.ravel(), minlength=26)[1:]
    expected = np.abs(counts[:, None] - counts).mean() / (2 * counts.mean())
    assert gini(lists, 25).value == pytest.approx(expected)
    assert gini([[1, 2], [3, 4]], 4).value == 0


def test_the_standard_error_of_gini_matches_fresh_samples():
    random = np.random.default_rng(0)
    samples = [gini(random.geometric(0.2, (300, 3)).clip(max=20), 20) for _ in range(200)]
    spread = np.std([sample.value for sample in samples])
    assert samples[0].standard_error() == pytest.approx(spread, rel=0.25)


def test_the_head_is_the_most_logged_fifth():
    assert np.flatnonzero(head_items([0, 5, 90, 1, 2, 3, 70, 4, 6, 7, 8])).tolist() == [2, 6]


def test_items_logged_equally_often_stay_on_one_side():
    assert head_items([9] + [1] * 9).tolist() == [True] + [False] * 9
