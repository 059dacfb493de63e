from itertools import islice

import pandas as pd
import pytest
import torch
from train.rated import rated

import causalrec
from causalrec.encode import Rows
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


def long_log():
    pairs = torch.randint(600, (2, 12_001), generator=torch.Generator().manual_seed(0))
    log = pd.DataFrame({"user_id": pairs[0] // 3, "item_id": pairs[1]})
    fit = causalrec.parse(GRAPH.format("logged(U, I)", "negatives = 8")).fit(log, trials=1).fit
    return fit.runnable, Tables(read_table(log)).encode(fit.encoder, fit.runnable.plan, "cpu")


def test_runs_cover_the_log_and_pools_cover_the_catalogue_evenly():
    runnable, data = long_log()
    torch.manual_seed(0)
    sampler = NegativeSampler(runnable, data, pooled=True)
    batches = list(islice(stream(data, RowSet.LOG, 1024, in_runs=True), 12))
    users = torch.cat([batch.rows.users for batch in batches])
    assert (users.bincount() - data.log.users.bincount()).abs().sum() < 8
    assert (users[1:] == users[:-1]).float().mean() > 0.7
    rivals = Rows.concat(sampler.against(batch).rivals for batch in batches)
    assert data.interactions.contains(rivals.users, rivals.items).sum() < 3
    counts = rivals.items.bincount()[1:].float()
    assert len(counts) == 600
    assert counts.std() < 0.15 * counts.mean()
