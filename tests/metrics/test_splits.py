import numpy as np
import pytest

from causalrec.metrics import balanced_split, per_user_split, random_split, temporal_split

PAIR_SPLITS = {
    "per user": lambda users, items, share, seed: per_user_split(users, share, seed, items=items),
    "balanced": balanced_split,
}
by_pair = pytest.mark.parametrize("split", PAIR_SPLITS.values(), ids=PAIR_SPLITS)


def skewed_log(seed, n_rows, n_users):
    random = np.random.default_rng(seed)
    return random.integers(n_users, size=n_rows), random.geometric(0.1, n_rows)


def pairs(users, items, rows):
    return set(zip(users[rows], items[rows], strict=True))


@by_pair
@pytest.mark.parametrize(("n_rows", "n_users"), [(0, 1), (1, 1), (30, 2), (300, 200), (900, 30)])
@pytest.mark.parametrize("share", [0.1, 0.9])
def test_every_user_still_trains_and_no_pair_is_parted(split, n_rows, n_users, share):
    users, items = skewed_log(n_rows, n_rows, n_users)
    train, held = split(users, items, share, 0)
    assert sorted([*train, *held]) == list(range(n_rows))
    assert set(users[train]) == set(users)
    assert not pairs(users, items, train) & pairs(users, items, held)


@by_pair
def test_the_seed_alone_decides_which_pairs_are_held(split):
    users, items = skewed_log(0, 5000, 1000)
    held = pairs(users, items, split(users, items, 0.1, 0)[1])
    users, items = users[::-1], items[::-1]
    rows = split(users, items, 0.1, 0)[1]
    assert len(rows) == pytest.approx(500, rel=0.1)
    assert pairs(users, items, rows) == held
    assert pairs(users, items, split(users, items, 0.1, 1)[1]) != held


def test_each_user_gives_the_same_share():
    users = np.repeat([5, 6, 7], [10, 20, 50])
    assert np.bincount(users[per_user_split(users, 0.2, 0)[1]])[5:].tolist() == [2, 4, 10]


def test_a_balanced_split_takes_alike_from_popular_items_and_spares_rare_ones():
    users, items = skewed_log(0, 20_000, 5000)
    logged = np.bincount(items)
    held = np.bincount(items[balanced_split(users, items, 0.05, 0)[1]], minlength=len(logged))
    assert (2 * held <= logged).all()
    assert logged[1] > 10 * logged[25]
    assert np.ptp(held[1:26]) <= 2


def test_a_temporal_split_holds_the_latest_rows_and_keeps_ties_together():
    train, held = temporal_split([5, 1, 9, 9, 2, 3, 9, 4, 0, 6], 0.2)
    assert held.tolist() == [2, 3, 6]
    assert len(train) == 7
    assert len(temporal_split([4, 4, 4], 0.5)[1]) == 0


@pytest.mark.parametrize(("n", "share", "n_held"), [(100, 0.2, 20), (3, 0.01, 1), (1, 0.9, 0)])
def test_a_random_split_holds_its_share_and_leaves_rows_to_train_on(n, share, n_held):
    train, held = random_split(n, share, 0)
    assert (len(train), len(held)) == (n - n_held, n_held)
    assert held.tolist() == random_split(n, share, 0)[1].tolist()


def test_a_percentage_is_not_a_share():
    with pytest.raises(ValueError, match="between 0 and 1"):
        random_split(10, 20, 0)
