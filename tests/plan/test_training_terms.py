"""Closed forms equal plain sums, and gradients go where the train block sends them."""

import numpy as np
import pandas as pd
import pytest
import torch

import causalrec
from causalrec.defaults import complete
from causalrec.plan import RowSet, build_plan, terms
from causalrec.plan.tunes import at_middle
from causalrec.serve import Runnable
from causalrec.tables import read_table
from causalrec.train import Tables
from causalrec.train.batches import Batch, whole_set
from causalrec.train.observing import Observer

GRAPH = """
user U from {user}; item I; outcome Y; U, I -> Y
let p = embed(U); let q = embed(I); let b = bias(I)
Y ~ normal(dot(p, q) + b)
serve E[Y | U, I]
train {{ dim = 3; {steps} }}
"""
rng = np.random.default_rng(0)
LOG = pd.DataFrame({n: rng.integers(size, size=40) for n, size in {"U": 8, "I": 7, "Y": 2}.items()})
LOG["age"], LOG["city"] = LOG["U"] * 3.5, np.array(["x", "y"])[LOG["U"] % 2]


class Untrained:
    """A compiled model with random parameters, beside the encoded log."""

    def __init__(self, steps, user="U"):
        graph = causalrec.parse(GRAPH.format(steps=steps, user=user)).resolved
        tables = Tables(read_table(LOG), None, None, [])
        encoder = tables.learn(graph)
        self.plan = build_plan(at_middle(complete(graph, encoder.schema).graph), encoder.schema)
        self.data, self.runnable = (
            tables.encode(encoder, self.plan, "cpu"),
            Runnable.build(self.plan),
        )
        self.model = self.runnable.model
        torch.manual_seed(0)
        for parameter in self.model.parameters():
            torch.nn.init.normal_(parameter, std=0.5)
        Observer(self.runnable, self.data).prepare(*self.plan.methods)

    def loss(self):
        return sum(
            (self.runnable.call(each.method, batch.read) * batch.share).sum()
            for each in self.plan.objectives
            for batch in (
                [Batch(self.data.users, items=self.data.items)]
                if each.rows is RowSet.FACTORED
                else whole_set(self.data, each.rows)
            )
        )

    def gradients(self):
        self.model.zero_grad()
        self.loss().backward()
        named = self.model.named_parameters()
        return {name.split(".")[0]: p.grad for name, p in named if p.grad is not None}

    def errors(self):
        rows = self.data.log
        return (self.model.y(rows["U"], rows["I"]) - rows["Y"]).detach().numpy()


@pytest.mark.parametrize("user", ["U", "U, age, city"])
@pytest.mark.parametrize(
    "steps",
    [
        "fit Y to 0.3 on pairs",
        "fit Y to -1 on unlogged weight 0.1",
        "fit Y to 0 on unlogged weight exp(bias(U) + bias(I))",
        "fit Y to 0 on pairs weight 1 / popularity(I) + sigmoid(bias(U))",
        "fit Y to tanh(bias(Y)) on pairs weight exp(bias(U) + bias(Y))",
        "let m = copy(Y); fit m; fit Y to pred(m) on unlogged",
        "minimize (2 * dot(p, q) - b) ^ 2 on pairs for q, b; fit Y",
    ],
)
def test_a_closed_form_equals_the_plain_sum(steps, user, monkeypatch):
    assert LOG.duplicated(["U", "I"]).any()
    steps += "; minimize 0.1 * pred(Y) ^ 2"
    closed = Untrained(steps, user)
    monkeypatch.setattr(terms, "over_all_pairs", lambda loss, schema: None)
    plain = Untrained(steps, user)
    assert RowSet.FACTORED in closed.plan.row_sets - plain.plan.row_sets
    assert closed.loss().item() == pytest.approx(plain.loss().item(), rel=1e-4)
    torch.testing.assert_close(closed.gradients(), plain.gradients(), atol=1e-3, rtol=1e-3)


def test_for_moves_only_what_it_names():
    whole, parts = Untrained("fit Y").gradients(), Untrained("fit Y for p, b; fit Y weight 2 for q")
    torch.testing.assert_close(parts.gradients(), whole | {"q": 2 * whole["q"]})


@pytest.mark.parametrize(
    "extra",
    ["minimize stop(pred(Y)) * b", "fit normal(b) to pred(Y)", "fit normal(b) to Y weight pred(Y)"],
)
def test_stop_labels_and_weights_pass_no_gradient(extra):
    plain, more = Untrained("fit Y").gradients(), Untrained(f"fit Y; {extra}").gradients()
    assert torch.allclose(more["p"], plain["p"]) and not torch.allclose(more["b"], plain["b"])


def test_a_copy_has_parameters_of_its_own():
    plain, both = Untrained("fit Y").gradients(), Untrained("fit Y; fit copy(Y)").gradients()
    assert len(both) == 2 * len(plain)
    torch.testing.assert_close({name: both[name] for name in plain}, plain)


def test_a_snapshot_stands_still_until_the_next():
    run = Untrained("fit Y to snapshot(pred(Y))")
    run.model.take_snapshot()
    run.model.b.weight.data += 1
    assert run.loss().item() == pytest.approx(0.5 * len(LOG))
    run.model.take_snapshot()
    assert run.loss().item() == 0


@pytest.mark.parametrize(
    ("weight", "expected"),
    [
        ("mean(Y, on=log)", LOG["Y"].mean()),
        ("mean(Y, by=U)", LOG.groupby("U")["Y"].transform("mean")),
        ("max(Y, on=log, by=I)", LOG.groupby("I")["Y"].transform("max")),
        ("std(Y, on=log)", LOG["Y"].std(ddof=0)),
        ("count(by=I)", LOG.groupby("I")["Y"].transform("size")),
        ("count(on=log where Y > 0)", LOG["Y"].sum()),
        ("count(on=unlogged)", 8 * 7 - len(LOG.groupby(["U", "I"]))),
        ("share(Y)", LOG.groupby("Y")["Y"].transform("size") / len(LOG)),
    ],
)
def test_statistics(weight, expected):
    run = Untrained(f"fit Y weight {weight}")
    assert run.loss().item() == pytest.approx((0.5 * run.errors() ** 2 * expected).sum(), rel=1e-4)
