import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import causalrec


def test_a_lookalike_has_the_effect_of_the_real_log():
    """The effect is negative here, and a random world's is always positive."""
    chance = np.random.default_rng(0)
    tier = chance.choice(["gold", "plain"], 20_000)
    mailed = chance.random(20_000) < np.where(tier == "gold", 0.8, 0.2)
    spend = 20 * (tier == "gold") - 5 * mailed + chance.normal(50, 3, 20_000)
    real = pd.DataFrame({"C": tier, "X": mailed.astype(int), "Y": spend})
    graph = causalrec.parse("observed C, X; outcome Y; C -> X, Y; X -> Y; serve TE(X -> Y)")
    drawn = graph.fit(real, trials=1, progress=False).simulate()
    means = [rows.groupby(["C", "X"])["Y"].mean().tolist() for rows in (drawn.log, real)]
    assert len(drawn.log) == len(real) and means[0] == pytest.approx(means[1], abs=0.5)
    assert drawn.test.query("X == 1")["truth"].mean() == pytest.approx(-5, abs=0.3)
    assert "no mechanism for X" in drawn.notes[0].message


@pytest.mark.parametrize("name", ["popularity", "pda", "pal", "selection", "completion_rate"])
def test_intervening_on_the_fitted_world_agrees_with_the_compiled_query(name):
    real = causalrec.load(name).simulate(6000, seed=3)
    model = causalrec.load(name).fit(real.log, random=real.random, trials=1, progress=False)
    drawn = model.simulate()
    assert set(drawn.log["item_id"]) <= {*real.log["item_id"], *real.random["item_id"]}
    assert spearmanr(model.predict(drawn.test)["score"], drawn.test["truth"]).statistic > 0.95
    if "click" in real.log:
        assert drawn.log["click"].mean() == pytest.approx(real.log["click"].mean(), abs=0.05)
    if any(node.is_logged for node in causalrec.load(name).resolved.nodes.values()):
        counts = (each.log["item_id"].value_counts() for each in (real, drawn))
        assert spearmanr(*next(counts).align(next(counts), fill_value=0)).statistic > 0.9
