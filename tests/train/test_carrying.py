"""Weights that are carried to other codes give the scores that they gave."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

import causalrec
from causalrec.api.model import FittedModel
from causalrec.plan import build_plan
from causalrec.serve import Runnable
from causalrec.tables import read_table
from causalrec.train import Tables
from causalrec.train.carrying import carry
from causalrec.train.trainer import Trainer

GRAPH = """
user U from user_id, town; item I from item_id
observed C from context; observed P from slot; outcome Y from click
U, I, C, P -> Y
Y ~ bernoulli(logit={})
serve E[Y | U, I, C, P]
"""


def rows(count, ids, contexts, seed):
    """As many users as items, so that no table can be told by its size."""
    random = np.random.default_rng(seed)
    user, item = (random.permutation(np.resize(ids, count)) for _ in range(2))
    return pd.DataFrame(
        {
            "user_id": user,
            "item_id": item + 1,
            "town": [f"t{n % 4}" for n in user],
            "context": random.choice(contexts, count),
            "slot": random.choice([2, 3] if seed == 0 else [1, 2], count),
            "click": random.integers(0, 2, count),
            "grade": random.choice(
                ["1st", "2nd", "3rd"], count, p=[0.6, 0.3, 0.1][:: 1 - 2 * seed]
            ),
        }
    )


OLD = rows(300, range(0, 40, 2), list("aab"), 0)
ALL = pd.concat([OLD, rows(900, range(37, 0, -3), list("bcc"), 1)])


def carried_to_all(text):
    model = causalrec.parse(text).fit(OLD, trials=1, settings={"dim": 4, "l2": 0.3, "epochs": 10})
    graph, tables = model.fit.runnable.plan.graph, Tables(read_table(ALL))
    encoder = tables.learn(graph)
    plan = build_plan(graph, encoder.schema)
    trainer = Trainer(Runnable.build(plan), tables.encode(encoder, plan, "cpu"))
    carried = carry(model.fit.runnable, model.fit.encoder, trainer.runnable, encoder)
    trainer.start_from(carried)
    moved = FittedModel(replace(model.fit, runnable=trainer.runnable, encoder=encoder))
    return model, moved, trainer, carried


def test_every_kind_of_table_follows_its_ids_categories_and_levels():
    terms = "dot(U, I) + bias(P) + table(I, C) + fm(U, I, C) + mlp(I, C, U)"
    model, moved, _, carried = carried_to_all(GRAPH.format(terms))
    assert not carried.lost
    np.testing.assert_allclose(moved.predict(OLD).score, model.predict(OLD).score, atol=1e-6)


def test_rows_that_a_short_run_does_not_reach_keep_their_values():
    terms = "bias(I) + bias(U) + bias(C) + bias(P)"
    _, _, trainer, carried = carried_to_all(GRAPH.format(terms))
    trainer.data = replace(trainer.data, log=trainer.data.log.take(slice(0, 5)))
    trainer.train(None, {1: [0.0]}, lambda round_: None)
    for name, table in carried.trained.items():
        weights = trainer.runnable.model.get_submodule(name).weight
        assert table.any()
        assert torch.equal(weights[table], carried.weights[f"{name}.weight"][table])


def test_an_output_for_each_class_is_not_carried_when_their_order_changes():
    *_, carried = carried_to_all("""
        user U from user_id; item I from item_id; observed G from grade; outcome Y from click
        I -> G -> Y; U -> Y
        G ~ categorical(logit=bias(I))
        Y ~ bernoulli(logit=bias(U) + bias(G))
        serve E[Y | do(I), U]
    """)
    assert carried.lost == {"g_i_bias"}
