import numpy as np
import pytest

from causalrec.metrics import policy_value, weight_summary

# Two kinds of visitor, and three actions.
REWARD = np.array([[0.1, 0.3, 0.8], [0.2, 0.7, 0.1]])
LOGGING = np.array([[0.7, 0.2, 0.1], [0.5, 0.1, 0.4]])
TARGET = np.array([[0.0, 0.1, 0.9], [0.1, 0.9, 0.0]])
TRUTH = (TARGET * REWARD).sum(axis=1).mean()


def estimate(propensities=LOGGING, model=REWARD, n_rows=60_000):
    random = np.random.default_rng(0)
    visitors = random.integers(2, size=n_rows)
    actions = (random.random((n_rows, 1)) > LOGGING[visitors].cumsum(axis=1)[:, :2]).sum(axis=1)
    rewards = random.random(n_rows) < REWARD[visitors, actions]
    values = policy_value(
        rewards,
        propensities[visitors, actions],
        TARGET[visitors, actions],
        predicted_logged=model[visitors, actions],
        predicted_target=(TARGET * model).sum(axis=1)[visitors],
    )
    return values, rewards.mean()


def test_each_estimator_finds_the_value_that_the_logs_mean_misses():
    values, naive = estimate()
    assert abs(naive - TRUTH) > 0.4
    assert set(values) == {"ips", "snips", "dr"}
    for measured in values.values():
        found = measured.estimate()
        assert TRUTH - 0.04 < found.low < TRUTH < found.high < TRUTH + 0.04


def test_dr_survives_a_wrong_reward_model():
    values, _ = estimate(model=1 - REWARD)
    assert values["dr"].value == pytest.approx(TRUTH, abs=0.02)


def test_dr_survives_wrong_propensities():
    values, _ = estimate(propensities=np.full((2, 3), 1 / 3))
    assert abs(values["ips"].value - TRUTH) > 0.3
    assert values["dr"].value == pytest.approx(TRUTH, abs=0.02)


def test_repeating_a_groups_rows_adds_no_precision():
    rewards, half = np.arange(40) % 3, np.full(40, 0.5)
    once = policy_value(rewards, half, half)["ips"]
    groups = np.tile(np.arange(40), 5)
    repeated = policy_value(rewards[groups], half[groups], half[groups], groups)["ips"]
    assert repeated.standard_error() == pytest.approx(once.standard_error())


def test_snips_is_left_out_when_the_policies_never_agree():
    assert set(policy_value([1, 0], [0.5, 0.5], [0, 0])) == {"ips"}


@pytest.mark.parametrize("propensity", [0, -0.1, np.nan])
def test_an_impossible_propensity_is_refused(propensity):
    with pytest.raises(ValueError, match="propensities"):
        policy_value([1, 0], [0.5, propensity], [1, 1])


def test_weight_summary():
    expected = {"low": 1, "high": 4, "effective_sample_size": 2, "n_rows": 3}
    assert weight_summary([1, 1, 4]).to_json() == expected
