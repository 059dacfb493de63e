"""An odd but plausible graph is fitted and scored, or refused in words. It never crashes."""

import numpy as np
import pandas as pd
import pytest

import causalrec
from causalrec.diagnostics import GraphError

PAIRS = "user U; item I; outcome Y; U, I -> Y; "
STUDY = "observed X, C; outcome Y; C -> X, Y; X -> Y; "
NAPKIN = "outcome Y; W -> Z -> X -> Y; X <-> W <-> Y; "
FITTED = [
    "item I; outcome Y; I -> Y; serve E[Y | do(I)]",
    "user U; observed X; outcome Y; U -> X, Y; X -> Y; serve TE(X -> Y)",
    "outcome Y; serve E[Y]",
    "observed X; outcome Y; X <-> Y; serve E[Y | do(X)]",
    "observed X; outcome Y; Y -> X; query q = E[Y | X]; serve TE(X -> Y)",
    PAIRS + "outcome R; U, I, Y -> R; serve E[Y | U, I] * E[R | do(U, I)]",
    PAIRS + "latent K; U, I -> K -> Y; serve K; query k = E[K | U, I]",
    PAIRS + "latent K; U, I -> K -> Y; serve NIE(I -> Y) + E[Y | do(K=0), U, I]",
    PAIRS + "U <-> I; serve E[Y | do(I), U]; query i = E[Y | do(U, I)]; query u = E[Y | U]",
    PAIRS + "serve TE(I -> Y); query i = E[Y | do(I)]",
    PAIRS + "observed X; X -> Y; Y ~ bernoulli(logit=dot(U, I)) if X else 0; serve E[Y | U, I]",
    PAIRS + "observed R; R -> Y; Y ~ bernoulli(logit=dot(U, I)) if R else 0; serve E[Y | U, I]",
    PAIRS + "observed R; R -> Y; Y ~ normal(dot(U, I)) if R > 2 else 0; serve E[Y | do(R=3), U, I]",
    PAIRS + "observed C; I -> C -> Y; serve NDE(I -> Y) + C",
    "user U; item I; outcome R; U, I -> R; R = dot(U, I) + bias(); serve E[R | U, I]",
    "user U; item I; observed X; outcome Y; I -> X -> Y; U -> Y; I <-> Y; serve E[Y | do(I), U]",
    "user U from U, G; item I; outcome Y; U, I -> Y; serve TE(U, I -> Y)",
    STUDY + "serve E[Y | do(X=1)] / E[Y | do(X=0)]",
    STUDY + "serve E[Y | do(X=1 - X), C] - E[Y | X, C] + 2 * C",
    STUDY + "serve E[score(Y) | do(C=C + 1)]; query x = E[X | do(C)]; query c = E[C | X]",
    STUDY + "latent K; X -> K -> Y; serve TE(X -> Y); query d = NDE(X -> Y)",
    STUDY + "latent K; C -> K -> Y; K ~ normal(linear(C)); serve E[Y | do(X)]",
    STUDY + 'observed G; X -> G -> Y; reference G = "a"; serve NDE(X -> Y) + NIE(X -> Y)',
    "observed X; observed V from C, R; outcome Y; V -> X, Y; X -> Y; serve E[Y | do(X)]",
    "observed X; observed V from C, G; outcome Y; V -> X, Y; X -> Y; serve E[Y | do(X), V]",
    "observed X; observed V from C, R; outcome Y; X -> V, Y; V -> Y; serve TE(V -> Y)",
    "observed X; observed V from C, G; outcome Y; X -> V, Y; V -> Y; serve TE(V -> Y)",
    "observed X; observed V from C, R; outcome Y; X -> V -> Y; X <-> Y; serve E[Y | do(X)]",
    "observed X; observed V from C, G; outcome Y; X -> V -> Y; X -> Y; serve NIE(X -> Y)",
    "observed X; observed V from C, R; outcome Y; V -> X -> Y; V <-> Y; serve E[Y | do(X), V]",
    "observed G, C; outcome Y; G -> C -> Y; G <-> Y; serve TE(G -> Y)",
    "observed W from C, G; observed Z from G; observed X from R; " + NAPKIN + "serve TE(X -> Y)",
    "observed W from R; observed Z from X; observed X from C; " + NAPKIN + "serve E[Y | do(X)]",
    PAIRS + "U -> I; Y ~ bernoulli(logit=dot(U, I)); serve E[Y | do(U)]; query q = NIE(U -> Y)",
    "observed X; serve X",
]
REFUSED = {
    "observed X; latent Y; X -> Y; serve E[Y | X]": "no term trains",
    "observed W from R; observed Z from C; item X; " + NAPKIN + "serve E[Y | do(X)]": "chance of X",
    "observed X; outcome G; X -> G; serve E[G | do(X)]": "no mean",
    "observed X; outcome V from C, R; X -> V; serve E[V | do(X)]": "one column",
    STUDY + "latent H; H -> Y; serve H": "no mechanism",
    STUDY + "observed G; G -> Y; serve G": "category",
    STUDY + 'serve E[Y | do(X="high")]': "no categories",
}


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    columns = {"U": 9, "I": 7, "X": 2, "Y": 2, "R": 5}
    table = pd.DataFrame({name: rng.integers(size, size=300) for name, size in columns.items()})
    return table.assign(C=rng.normal(size=300), G=rng.choice(["a", "b", "c"], 300))


def fit(text, log):
    return causalrec.parse(text).fit(log, trials=1, progress=False, settings={"steps": 2})


@pytest.mark.parametrize("text", FITTED)
def test_it_is_scored(text, log):
    assert "class Model" in causalrec.parse(text).compile()
    model = fit(text, log)
    for query in model.fit.runnable.plan.queries:
        scores = model.predict(log.head(20), query=query)["score"]
        assert len(scores) == 20 and np.isfinite(scores).all()


@pytest.mark.parametrize("text", REFUSED)
def test_it_is_refused_in_words(text, log):
    with pytest.raises(GraphError, match=REFUSED[text]):
        fit(text, log)


def test_minmax_stays_in_its_range_on_rows_that_it_never_saw():
    graph = causalrec.parse("""observed X from x; outcome Y from y; X -> Y
        serve E[Y | X]; query place = minmax(X, on=log) ^ 0.5""")
    log = pd.DataFrame({"x": np.linspace(1, 5, 50), "y": np.arange(50) % 2})
    model = graph.fit(log, trials=1, settings={"epochs": 1})
    found = model.predict(pd.DataFrame({"x": [-3, 2, 9]}), "place").score
    assert found.tolist() == pytest.approx([0, 0.5, 1])
