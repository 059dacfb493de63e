"""A streamed fit learns what a fit in memory learns."""

import pytest
import torch

import causalrec
from causalrec.train import gradient, negatives

LOGGED = "user U from user_id; item I from item_id\noutcome Y from logged(U, I)\nU, I -> Y\n"
NETWORK = "Y ~ bernoulli(logit=mlp(U, I) + bias(I))\nserve E[Y | U, I]"
SIZES = {"rows": 6000, "users": 180, "items": 120}
SEED_SPREAD = {"macr": 0.15, "pal": 0.08}
"""How far two fits in memory lie apart in their agreement with the truth, where that is far."""


def both(graph, streamed, **options):
    world = graph.simulate(**(SIZES if graph.resolved.item else {"rows": 6000}))
    options |= {"random": world.random if graph.resolved.selection else None, "valid": world.valid}
    models = [graph.fit(log, trials=1, **options) for log in (streamed(world.log), world.log)]
    assert models[0].record["shards"] >= 4
    return world, *models


def agreement(model, world):
    return model.predict(world.test).score.corr(world.test.truth, method="spearman")


@pytest.mark.parametrize("name", "naive popularity macr pda ips dr pal selection coupon".split())
def test_shipped_graphs_rank_as_well_as_in_memory(streamed, name):
    world, ours, theirs = both(causalrec.load(name), streamed, settings={"batch_size": 1024})
    assert ours.record["validation_score"] > theirs.record["validation_score"] - 0.02
    assert agreement(ours, world) > agreement(theirs, world) - SEED_SPREAD.get(name, 0.04)


def test_a_network_streams_through_the_fused_kernels(streamed, monkeypatch):
    monkeypatch.setattr(gradient, "FEWEST_FUSED_LOOKUPS", 0)
    graph = causalrec.parse(LOGGED.replace("logged(U, I)", "click") + NETWORK)
    world, ours, theirs = both(graph, streamed, settings={"epochs": 10})
    assert agreement(ours, world) > max(0.4, agreement(theirs, world) - 0.04)


def test_least_squares_take_the_same_steps_as_in_memory(streamed):
    _, ours, theirs = both(causalrec.parse(LOGGED + "serve E[Y | U, I]"), streamed)
    assert ours.fit.runnable.plan.stages[0].alternation
    torch.testing.assert_close(
        ours.module.state_dict(), theirs.module.state_dict(), atol=1e-3, rtol=0
    )
    assert ours.record["validation_score"] == pytest.approx(theirs.record["validation_score"], 1e-3)


def test_no_negative_is_a_logged_pair_of_any_shard(streamed, monkeypatch):
    graph, drawn = causalrec.parse(LOGGED + "Y ~ ranking(dot(U, I))\nserve E[Y | U, I]"), []
    against = negatives.NegativeSampler.against

    def noted(sampler, batch):
        paired = against(sampler, batch)
        drawn.append(torch.stack([paired.rivals.users, paired.rivals.items])[:, paired.share > 0])
        return paired

    monkeypatch.setattr(negatives.NegativeSampler, "against", noted)
    world = graph.simulate(**SIZES)
    model = graph.fit(streamed(world.log), valid=world.valid, trials=1, settings={"epochs": 2})
    users, items = torch.cat(drawn, 1)
    assert len(users) > 1.9 * len(world.log) and not model.fit.seen.contains(users, items).any()
