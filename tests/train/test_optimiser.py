import pandas as pd
import pytest
import torch

import causalrec
from causalrec.layers import Bias, Embedding, Interactions
from causalrec.train.optimiser import Slot


def step(table, slot, codes, labels, share=1.0):
    loss = share * 0.5 * (table(codes).reshape(len(codes), -1) - labels[:, None]).square().sum()
    slot.step(torch.autograd.grad(loss, table.weight)[0], pace=1.0)


def test_a_sparse_step_touches_only_the_rows_of_its_batch():
    table = Embedding(1000, 4)
    table.sparse = True
    before, slot = table.weight.detach().clone(), Slot(table.weight, 0.1, 5.0, table)
    step(table, slot, torch.tensor([3, 3, 700]), torch.ones(3))
    assert (table.weight != before).any(1).nonzero()[:, 0].tolist() == [3, 700]
    assert slot.reached.nonzero()[:, 0].tolist() == [3, 700]


@pytest.mark.parametrize("sparse", [False, True])
def test_rare_and_common_rows_reach_the_ridge_solution(sparse):
    torch.manual_seed(0)
    codes, l2 = torch.tensor([1] + [2] * 19), 2.0
    table = Bias(3)
    table.sparse = sparse
    slot = Slot(table.weight, 0.01, l2, table)
    for _ in range(150):
        for batch in torch.randperm(20).split(4):
            step(table, slot, codes[batch], torch.ones(4), share=5.0)
    assert table.weight[1:, 0].tolist() == pytest.approx([1 / (1 + l2), 19 / (19 + l2)], abs=0.06)


def test_a_large_table_trains_by_rows():
    users = torch.arange(3000).repeat(3)
    items = torch.arange(9000) // 3000
    log = pd.DataFrame({"user_id": users, "item_id": items, "click": users % 2})
    model = causalrec.load("naive").fit(
        log, trials=1, settings={"batch_size": 512, "l2": 0.1, "epochs": 5}
    )
    scores = model.predict(log).score
    assert scores[log.click == 1].min() > scores[log.click == 0].max()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("fewest_sieved", [0, 10**6])
def test_logged_pairs_are_found_exactly(seed, fewest_sieved, monkeypatch):
    monkeypatch.setattr("causalrec.layers.interactions.FEWEST_SIEVED_PAIRS", fewest_sieved)
    torch.manual_seed(seed)
    dense = torch.rand(40, 30) < 0.02 * (1 + seed**2)
    dense[[0, 39]] = False
    log = Interactions.of_pairs(*dense.nonzero().repeat(2, 1).T, 40, 30)
    assert torch.equal(log.contains(torch.arange(40)[:, None], torch.arange(30)), dense)
    users = torch.tensor([7, 0, 7, 38])
    assert torch.equal(torch.stack(log.of(users), 1), dense[users].nonzero())
