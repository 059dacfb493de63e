"""With default mechanisms, estimates are within 0.02 of the truth where plain means are far off."""

import numpy as np
import pytest
from effects.known import Study

BACKDOOR = "observed C, X; outcome Y; C -> X, Y; X -> Y; serve E[Y | do(X)]"
FRONTDOOR = "observed X, M; outcome Y; X <-> Y; X -> M -> Y; serve E[Y | do(X)]"
NAPKIN = "observed W, Z, X; outcome Y; W -> Z -> X -> Y; X <-> W <-> Y; serve E[Y | do(X)]"
DOSES = [{"X": -1.0}, {"X": 0.0}, {"X": 1.0}]
STUDIES = {}


def study(graph, *asked, **options):
    return lambda f: STUDIES.setdefault(f.__name__, Study(graph, f, *asked, **options))


@study(BACKDOOR)
def binary_confounder(d):
    c = d("C", d.coin())
    x = d("X", d.coin(3 * c - 1.5))
    d("Y", d.coin(x + 2.5 * c - x * c - 1.5))


@study(BACKDOOR, [{"X": "mail"}, {"X": "none"}, {"X": "push"}])
def text_confounder_and_treatment(d):
    c = d.choice(0, 0.5, 1, -0.5)
    d("C", np.array(["north", "south", "east", "west"])[c])
    x = d("X", np.array(["mail", "none", "push"])[d.choice(c - 1.5, 0, 1.5 - c)])
    d("Y", d.coin(c - 2 + (x == "mail") - (x == "push") * (c == 2)))


@study("observed A, B, X; outcome Y; A, B -> X, Y; X -> Y; serve E[Y | do(X)]")
def curved_and_interacting_confounders(d):
    a, b = d("A", d.normal()), d("B", d.normal())
    x = d("X", d.coin(np.tanh(a * b) + np.sin(2 * a) + np.cos(b)))
    d("Y", d.coin(x * (1 + a) + 1.5 * a * b + 2 * np.sin(2 * a) - b**2))


@study(BACKDOOR, DOSES)
def continuous_treatment(d):
    c = d("C", d.normal())
    x = d("X", 0.7 * c + d.normal())
    d("Y", d.coin(np.sin(1.5 * x) + 1.5 * c))


@study(BACKDOOR, unit=400)
def prices(d):
    c = d("C", np.exp(d.normal(0.5)) * 50_000)
    x = d("X", d.coin(3 * np.log(c / 50_000)))
    d("Y", 2000 + 150 * x + c / 100 + d.normal(200))


@study(
    "observed S, C, X; outcome Y; S -> C -> X -> Y; S, C -> Y; serve E[Y | do(X), S]",
    [{"X": x, "S": s} for x in (0, 1) for s in (-0.8, 0.5)],
)
def correlated_condition(d):
    s = d("S", d.normal())
    c = d("C", s + d.normal(0.8))
    x = d("X", d.coin(1.2 * c))
    d("Y", d.coin(x + 1.5 * c - s))


@study("observed C, X; latent H; outcome Y; H -> C -> X -> Y; H -> Y; serve E[Y | do(X)]")
def proxy_that_is_no_parent(d):
    h = d.normal()
    c = d("C", h + d.normal(0.5))
    x = d("X", d.coin(1.5 * c))
    d("Y", d.coin(x + 2 * h))


@study(FRONTDOOR)
def binary_front_door(d):
    h = d.normal()
    x = d("X", d.coin(2 * h))
    m = d("M", d.coin(3 * x - 1.5))
    d("Y", d.coin(1.5 * m + 2 * h - 1))


@study(FRONTDOOR)
def continuous_front_door(d):
    h = d.normal()
    x = d("X", d.coin(2 * h))
    m = d("M", x + d.normal())
    d("Y", d.coin(1.5 * m + 2 * h - 1))


@study(FRONTDOOR)
def skewed_front_door(d):
    h = d.normal()
    x = d("X", d.coin(2 * h))
    m = d("M", 10 * np.exp(0.6 * x + d.normal(0.9)))
    d("Y", d.coin(2 * np.log(m / 10) + 2 * h - 1))


@study(FRONTDOOR)
def front_door_that_is_often_zero(d):
    h = d.normal()
    x = d("X", d.coin(2 * h))
    m = d("M", d.coin(2 * x - 1) * np.exp(2 + d.normal()))
    d("Y", d.coin(np.log1p(m) + 2 * h - 1))


@study(NAPKIN)
def napkin(d):
    first, second = d.normal(), d.normal()
    w = d("W", d.coin(3 * first + 3 * second))
    z = d("Z", d.coin(4 * w - 2))
    x = d("X", d.coin(4 * z - 2 + first))
    d("Y", d.coin(x + 3 * second - 0.5))


@study(NAPKIN)
def continuous_napkin(d):
    first, second = d.normal(), d.normal()
    w = d("W", first + second + d.normal(0.5))
    z = d("Z", 0.5 * w + d.normal())
    x = d("X", d.coin(1.5 * z + 0.5 * first))
    d("Y", d.coin(x + 3 * second - 0.5))


@study(
    "observed A, L, B; outcome Y; A -> L -> B -> Y; A -> Y; L <-> Y; serve E[Y | do(A, B)]",
    [{"A": a, "B": b} for a in (0, 1) for b in (0, 1)],
)
def treatments_in_sequence(d):
    h = d.normal()
    a = d("A", d.coin())
    state = d("L", h + a + d.normal(0.7))
    b = d("B", d.coin(state - 0.5))
    d("Y", d.coin(0.5 * a - b + 2 * h))


@pytest.mark.parametrize("name", STUDIES)
def test_the_estimate_is_near_the_truth(name):
    error, naive_error = STUDIES[name].errors(seed=0)
    assert error < 0.02
    assert naive_error > 0.06
