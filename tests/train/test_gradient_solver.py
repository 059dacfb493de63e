import pytest
import torch
from train.rated import rated

import causalrec
from causalrec.serve import Runnable
from causalrec.tables import read_table
from causalrec.train import Tables
from causalrec.train.solvers import solver_for


def prepared(graph, tables, **settings):
    fit = graph.fit(**tables, trials=1, settings={"epochs": 1, **settings}).fit
    plan = fit.runnable.plan
    read = Tables(*(read_table(tables[name]) for name in ("log", "random") if name in tables))
    return fit.runnable, plan.stages[-1], read.encode(fit.encoder, plan, "cpu")


def test_a_restored_solver_takes_the_same_next_round():
    tables = {"log": rated(users=200, items=60)[0]["log"]}
    runnable, stage, data = prepared(causalrec.load("popularity"), tables, batch_size=16, epochs=3)
    solver = solver_for(runnable, stage, data)
    solver.advance(0, 1.0)
    twin = Runnable.build(runnable.plan)
    twin.load(runnable.model.state_dict())
    restored = solver_for(twin, stage, data)
    restored.restore(solver.state())
    for each in (solver, restored):
        torch.manual_seed(1)
        each.advance(1, 1.0)
    torch.testing.assert_close(twin.model.state_dict(), runnable.model.state_dict(), atol=0, rtol=0)


def test_a_loss_that_is_no_number_names_its_own_term():
    graph = causalrec.parse("""user U from user_id; item I from item_id; outcome Y from click
        U, I -> Y; serve E[Y | U, I]
        train {
          fit Y
          minimize log(pred(Y) - 2)
        }""")
    with pytest.raises(causalrec.DataError, match=r"at step 1, in line 5: minimize log[^;]*$"):
        graph.fit(rated(users=60, items=40)[0]["log"], trials=1)


GRAPH = """user U from user_id; item I from item_id; observed H from history(U)
outcome Y from click; U, I, H -> Y; serve E[Y | U, I, H]; let u = embed(U); let i = embed(I)
"""
MECHANISMS = [
    "Y ~ bernoulli(logit=dot(u, i) / norm(i) + bias(U) + bias(I) + bias(H))",
    "Y ~ ranking(cosine(u, i) + dot(embed(H), i) + sqnorm(i - u)); train { negatives = 2 }",
    "Y ~ bernoulli(logit=dot(u, stop(i)) + mlp(i, U) + fm(U, I, H) + table(U, I))",
]


@pytest.mark.parametrize("batch_size", [32, 1024], ids=["by rows", "whole"])
@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_fused_steps_are_torchs_own(mechanism, batch_size, monkeypatch):
    tables = {"log": rated(users=120, items=100)[0]["log"]}
    graph = causalrec.parse(GRAPH + mechanism)
    trained, stage, data = prepared(graph, tables, batch_size=batch_size, steps=6, dim=20)
    weights = []
    for fewest in (0, 10**12):
        monkeypatch.setattr("causalrec.train.gradient.FEWEST_FUSED_LOOKUPS", fewest)
        monkeypatch.setattr("causalrec.layers.threads.FEWEST_ROWS_IN_A_PART", 8)
        monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
        twin = Runnable.build(trained.plan)
        twin.load(trained.model.state_dict())
        solver = solver_for(twin, stage, data)
        assert bool(solver._fusion.tables) == (fewest == 0)
        torch.manual_seed(0)
        solver.advance(0, 1.0)
        weights.append(
            {**twin.model.state_dict(), **dict(enumerate(r for _, r in solver.reached()))}
        )
    torch.testing.assert_close(*weights, atol=2e-4, rtol=1e-3)
