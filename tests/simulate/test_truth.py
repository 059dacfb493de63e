"""Mechanisms with nothing to learn are followed exactly, so these truths can be worked by hand."""

import numpy as np
import pytest

import causalrec

CONFOUNDED = """
observed X; latent H; outcome Y
H -> X, Y; X -> Y
H ~ bernoulli(0.5); X ~ bernoulli(0.2 + 0.6 * H); Y ~ bernoulli(0.1 + 0.2 * X + 0.5 * H)
"""
MEDIATED = """
observed X, M; outcome Y
X -> M -> Y; X -> Y
X ~ bernoulli(0.5); M ~ normal(1 + 2 * X); Y ~ normal(3 * X + 5 * M + X * M)
"""


def truth_by_x(text):
    test = causalrec.parse(text).simulate(3000).test
    return test.groupby("X")["truth"].mean().tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (CONFOUNDED + "serve E[Y | do(X)]", [0.35, 0.55]),
        (CONFOUNDED + "serve E[Y | X]", [0.2, 0.7]),
        (CONFOUNDED + "serve TE(X -> Y)", [0, 0.2]),
        (CONFOUNDED + "serve 2 * E[Y | do(X=1)] + X", [1.1, 2.1]),
        (MEDIATED + "serve TE(X -> Y)", [0, 16]),
        (MEDIATED + "serve NDE(X -> Y)", [0, 4]),
        (MEDIATED + "serve NIE(X -> Y)", [0, 10]),
        (MEDIATED + "reference M = 4; serve NDE(X -> Y)", [0, 7]),
    ],
)
def test_the_truth_is_the_value_worked_by_hand(text, expected):
    assert truth_by_x(text) == pytest.approx(expected, abs=0.01)


def test_the_log_follows_the_mechanisms_and_hides_the_latent():
    log = causalrec.parse(CONFOUNDED + "serve E[Y | do(X)]").simulate().log
    assert list(log) == ["X", "Y"]
    assert log.groupby("X")["Y"].mean().tolist() == pytest.approx([0.2, 0.7], abs=0.015)


@pytest.mark.parametrize(
    ("name", "x", "y"), [("coupon", "discount", "redeemed"), ("frontdoor", "coupon", "bought")]
)
def test_the_naive_error_grows_with_the_bias_from_none(name, x, y):
    errors = []
    for bias in (0, 0.5, 2):
        drawn = causalrec.load(name).simulate(60_000, bias=bias)
        truth = drawn.test.groupby(x)["truth"].mean()
        errors.append((drawn.log.groupby(x)[y].mean() - truth).abs().max())
        assert (drawn.random.groupby(x)[y].mean() - truth).abs().max() < 0.05
    assert errors[0] < 0.015 and 0.04 < errors[1] < errors[2]


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("pal", "click"),
        ("selection", "click"),
        ("confounder_gate", "click"),
        ("dmbr", "click"),
        ("shallow_tower", "click"),
        ("esmm", "conversion"),
    ],
)
def test_test_labels_average_to_the_truth(name, label):
    test = causalrec.load(name).simulate().test
    thirds = test.groupby(test["truth"].rank(pct=True, method="first").mul(3).apply(np.ceil))
    assert thirds[label].mean().tolist() == pytest.approx(thirds["truth"].mean().tolist(), abs=0.03)


def test_a_condition_tells_of_its_causes():
    """Given the item, the season that shows it is the likelier one, as in the log."""
    graph = causalrec.parse("""
        user U from user_id; item I from item_id; observed S; outcome Y
        S -> I, Y;  S ~ bernoulli(0.5);  Y ~ bernoulli(0.1 + 0.8 * S);  serve E[Y | I]
    """)
    drawn = graph.simulate(60_000, users=5, items=8)
    truth = drawn.test.groupby("item_id")["truth"].mean()
    assert truth.std() > 0.1
    assert (drawn.log.groupby("item_id")["Y"].mean() - truth).abs().max() < 0.04
