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
