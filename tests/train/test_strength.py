import numpy as np
import pandas as pd
import pytest

import causalrec
from causalrec import UsageError


@pytest.fixture(scope="module")
def impressions():
    rng = np.random.default_rng(0)
    user, item = rng.integers(200, size=8000), rng.zipf(1.3, 8000) % 40
    position = np.clip(item // 8 + rng.integers(-1, 2, 8000), 0, 4)
    click = rng.random(8000) < (0.3 + 0.4 * ((user + item) % 2)) / (1 + position)
    return pd.DataFrame(
        {"user_id": user, "item_id": item, "position": position, "click": 1 * click}
    )


def fitted(name, log):
    log = log if name == "pal" else log[log.click == 1]
    return causalrec.load(name).fit(log, trials=1, settings={"epochs": 60})


@pytest.mark.parametrize("name", ["popularity", "popularity_ease", "exmf", "pal"])
def test_less_strength_lets_the_bias_back_in(impressions, name, tmp_path):
    fitted(name, impressions).save(tmp_path / "run")
    model, rows = causalrec.load_run(tmp_path / "run"), impressions[["user_id", "item_id"]]
    none, half, full = (model.predict(rows, strength=s).score for s in (0, 0.5, 1))
    assert half.to_numpy() == pytest.approx((none + full) / 2, abs=1e-4)
    assert full.equals(model.predict(rows).score)
    clicks = impressions.groupby("item_id").click.sum()
    favoured = [clicks[model.recommend(3, strength=s).item_id].mean() for s in (0, 1)]
    assert favoured[0] > favoured[1]


def test_a_sweep_trades_accuracy_against_coverage(impressions):
    clicks = impressions[impressions.click == 1]
    found = fitted("popularity", clicks[:-300]).sweep(clicks[-300:], [0, 1], ks=3)
    assert found[1]["gini@3"].value < found[0]["gini@3"].value
    assert [each["strength"] for each in found.to_json()["strengths"]] == [0, 1]
    assert "coverage@3" in repr(found)


def test_a_graph_that_removes_nothing_has_no_strength(impressions):
    model = causalrec.load("naive").fit(impressions, trials=1, settings={"epochs": 1})
    with pytest.raises(UsageError, match="takes no path out"):
        model.predict(impressions, strength=0.5)
    with pytest.raises(UsageError, match="from 0 to 1"):
        model.predict(impressions, strength=2)
