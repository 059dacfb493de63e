"""Total and natural effects through measured mediators, against nested counterfactuals."""

import pandas as pd
import pytest
from effects.known import TRUTH_ROWS, Study, simulated, true_mean

GRAPH = """
observed C, X, M; outcome Y
C -> X, M, Y;  X -> M -> Y;  X -> Y
serve TE(X -> Y) - NDE(X -> Y)
query total = TE(X -> Y); query direct = NDE(X -> Y); query indirect = NIE(X -> Y)
"""


def binary_mediator(d):
    c = d("C", d.normal())
    x = d("X", d.coin(1.5 * c))
    m = d("M", d.coin(2.5 * x + c - 1))
    d("Y", d.coin(0.3 * x + 0.6 * m + 1.5 * x * m + 1.5 * c - 1))


def mediator_whose_spread_varies(d):
    c = d("C", d.coin())
    x = d("X", d.coin(3 * c - 1.5))
    m = d("M", x + c + (0.6 + 0.6 * x) * d.normal())
    d("Y", d.coin(0.5 * x + 0.4 * m**2 + 0.5 * x * m + 1.5 * c - 2.5))


@pytest.mark.parametrize("simulate", [binary_mediator, mediator_whose_spread_varies])
def test_effects_are_near_the_truth(simulate, seed=0):
    mediator = {x: simulated(simulate, TRUTH_ROWS, 99, X=x)["M"] for x in (0, 1)}
    y = {(x, m): true_mean(simulate, X=x, M=mediator[m]) for x in (0, 1) for m in (0, 1)}
    truth = {
        "total": y[1, 1] - y[0, 0],
        "direct": y[1, 0] - y[0, 0],
        "indirect": y[0, 1] - y[0, 0],
        "serve": y[1, 1] - y[1, 0],
    }
    study = Study(GRAPH, simulate)
    model, rows = study.fit(seed), pd.DataFrame({"X": [0, 1]})
    for query, effect in truth.items():
        scores = model.predict(rows, query=query)["score"].tolist()
        assert scores == [pytest.approx(0, abs=1e-6), pytest.approx(effect, abs=0.02)], query
    naive = study.log(seed).groupby("X")["Y"].mean()
    assert naive[1] - naive[0] > truth["total"] + 0.1
