import numpy as np
import pytest
import torch
from train.rated import rated

import causalrec
from causalrec.tables import read_table
from causalrec.train import Tables
from causalrec.train.batches import stream
from causalrec.train.lookahead import meta_gradients

RATE = 0.01


@pytest.fixture(scope="module")
def tables():
    return rated(users=60, items=40)[0]


@pytest.mark.parametrize("name", ["autodebias", "mdi"])
def test_the_meta_gradient_matches_finite_differences(tables, name):
    fit = causalrec.load(name).fit(**tables, trials=1, settings={"steps": 5, "dim": 3}).fit
    runnable, stage = fit.runnable, fit.runnable.plan.stages[-1]
    runnable.model.double()
    read = Tables(read_table(tables["log"]), read_table(tables["random"]))
    data = read.encode(fit.encoder, runnable.plan, "cpu")
    outer = next(update.lookahead for update in stage.updates if update.lookahead)
    batches = {each: next(stream(data, each.rows, 10**6)) for each in (*stage.objectives, outer)}
    inner, meta = (
        [
            p
            for u in stage.updates
            if bool(u.lookahead) == ahead
            for p in runnable.layer(u.layer).parameters()
        ]
        for ahead in (False, True)
    )

    def loss(objective):
        batch = batches[objective]
        return (runnable.call(objective.method, batch.read) * batch.share).sum()

    def look_ahead():
        total = sum(map(loss, stage.objectives))
        gradients = torch.autograd.grad(total, inner, create_graph=True)
        return meta_gradients(inner, gradients, [RATE] * len(inner), lambda: loss(outer), meta)

    before = [parameter.clone() for parameter in inner]
    _, gradients = look_ahead()
    assert all(map(torch.equal, before, inner))
    torch.manual_seed(0)
    for parameter, gradient in zip(meta, gradients, strict=True):
        direction, losses = torch.randn_like(parameter), []
        for step in (1e-5, -2e-5, 1e-5):
            parameter.data += step * direction
            losses.append(float(look_ahead()[0]))
        slope = (losses[0] - losses[1]) / 2e-5
        assert float((gradient * direction).sum()) == pytest.approx(slope, rel=1e-4, abs=1e-7)
    assert any(gradient.abs().max() > 1e-4 for gradient in gradients)


def test_a_lookahead_learns_to_ignore_corrupted_rows():
    tables, pairs = rated()
    log = pairs.sample(8000, random_state=1).assign(source=np.arange(8000) % 2)
    log["click"] = np.where(log.source == 1, 1 - log.click, log.click)
    text = """
        user U from user_id; item I from item_id; observed S from source; outcome Y from click
        U, I -> Y; serve E[Y | U, I]
        train { let trust = sigmoid(bias(S)); fit Y weight trust; %s }
    """
    learned = causalrec.parse(text % "lookahead fit Y on random for trust with lr=0.2")
    plain = causalrec.parse(text.replace("sigmoid(bias(S))", "0.5") % "")
    aucs = [
        graph.fit(log, random=tables["random"], valid=tables["valid"], trials=1)
        .evaluate(pairs)["auc"]
        .value
        for graph in (learned, plain)
    ]
    assert aucs[0] > max(0.6, aucs[1] + 0.08)


@pytest.mark.parametrize("ablation", [{"imputing": 0}, {"gate": 0}, {"gate": 1}])
def test_a_lookahead_with_nothing_left_to_train_is_dropped(tables, ablation):
    model = causalrec.load("mdi").fit(**tables, trials=1, settings={"steps": 5, **ablation})
    assert "def lookahead" not in model.code.replace("stage_2_", "")
    assert model.predict(tables["valid"]).score.between(0, 1).all()
