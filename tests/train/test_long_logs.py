"""The shortcuts of a long log, on a log that is only said to be one."""

import pytest

import causalrec
from causalrec.plan.stages import LONG_LOG


@pytest.mark.parametrize("name", ["popularity", "pal"])
def test_a_long_log_needs_fewer_rounds_for_the_same_ranking(name, monkeypatch):
    graph = causalrec.load(name)
    world = graph.simulate(20_000, users=300, items=600 if name == "popularity" else 100)

    def fitted():
        model = graph.fit(world.log, trials=1, settings={"batch_size": 320})
        scored = model.predict(world.test)
        return model.record["rounds"], scored.score.corr(scored.truth, method="spearman")

    usual_rounds, usual = fitted()
    monkeypatch.setattr("causalrec.plan.stages.LONG_LOG", dict.fromkeys(LONG_LOG, 0))
    rounds, agreement = fitted()
    assert [each["pace"] for each in rounds[-2:]] == [1, 0.5]
    assert len(rounds) < len(usual_rounds)
    assert agreement > usual - 0.03
