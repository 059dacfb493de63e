import pytest
import torch
from train.rated import rated

import causalrec
from causalrec.plan import RowSet
from causalrec.tables import read_table
from causalrec.train import Tables
from causalrec.train.batches import stream
from causalrec.train.negatives import NegativeSampler

GRAPH = """
user U from user_id; item I from item_id; observed N from popularity(I); outcome Y from {}
I -> N; U, I -> Y; Y ~ ranking(dot(U, I)); serve E[Y | U, I]
train {{ steps = 1; {} }}
"""


def drawn(outcome, setting):
    log = rated(users=100, items=60)[0]["log"]
    fit = causalrec.parse(GRAPH.format(outcome, setting)).fit(log, trials=1).fit
    data = Tables(read_table(log)).encode(fit.encoder, fit.runnable.plan, "cpu")
    batch = NegativeSampler(fit.runnable, data).against(next(stream(data, RowSet.LOG, 10**6)))
    found = batch.share > 0
    return data, batch.rows.take(found), batch.rivals.take(found)


def test_each_row_gets_its_count_of_unlogged_items():
    data, rows, rivals = drawn("logged(U, I)", "negatives = 3")
    assert len(rows) == pytest.approx(3 * len(data.log), rel=0.01)
    assert torch.equal(rows.users, rivals.users)
    assert not data.interactions.contains(rivals.users, rivals.items).any()


def test_negatives_pass_their_test():
    data, rows, rivals = drawn(
        "logged(U, I)", "negatives = sample(pairs where rival(N) < N / 2, 2)"
    )
    assert len(rows) > len(data.log)
    assert (rivals["N"] < rows["N"] / 2).all()


def test_a_graded_outcome_is_ranked_against_the_users_lower_rows():
    data, rows, rivals = drawn("rating", "")
    assert len(rows) > len(data.log) / 2
    assert torch.equal(rows.users, rivals.users)
    assert (rivals["Y"] < rows["Y"]).all()
