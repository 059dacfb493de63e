"""One `autodebias` fit on Coat, beside a direct dense implementation of the paper.

The baseline follows Chen et al. (SIGIR 2021) with their settings for Coat: blocks of 64 users by 64
items, summed losses, a virtual SGD step, and early stopping on validation AUC.
"""

import copy
import time

import pandas as pd
import torch
from common import Tables, print_table, public
from torch import Tensor

import causalrec
from causalrec.metrics import auc

USERS, ITEMS, DIM, BLOCK, LR, IMPUTING = 290, 300, 10, 64, 1e-3, 0.05


def columns(table: pd.DataFrame) -> tuple[Tensor, Tensor, Tensor]:
    users, items = (torch.tensor(table[name].to_numpy()) for name in ("user_id", "item_id"))
    return users, items, torch.tensor(2.0 * table.click.to_numpy() - 1, dtype=torch.float32)


def predict(model: list[Tensor], users: Tensor, items: Tensor) -> Tensor:
    p, q, user_bias, item_bias = model
    return (p[users] * q[items]).sum(-1) + user_bias[users] + item_bias[items]


def block_loss(
    model: list[Tensor], meta: list[list[Tensor]], labels: Tensor, users: Tensor, items: Tensor
) -> Tensor:
    (a1, b1, c1), (a2, b2, c2), (guess,) = meta
    rows, cols = users[:, None], items[None, :]
    y, scores = labels[rows, cols], predict(model, rows, cols)
    trust = torch.exp((a1[rows] + b1[cols] + c1[(y > 0).long()]) / 5) * (y != 0)
    doubt = torch.exp((a2[rows] + b2[cols] + c2[(y != 0).long()]) / 5)
    imputed = torch.tanh(guess[y.long() + 1])
    penalty = 0.5 * (model[0][users].square().sum() + model[1][items].square().sum())
    return (trust * (scores - y) ** 2 + IMPUTING * doubt * (scores - imputed) ** 2).sum() + penalty


def dense(tables: Tables, seed: int) -> float:
    torch.manual_seed(seed)
    users, items, y = columns(tables["log"])
    labels = torch.zeros(USERS, ITEMS).index_put((users, items), y)
    model = [0.1 * torch.randn(n, DIM) for n in (USERS, ITEMS)] + [
        torch.zeros(USERS),
        torch.zeros(ITEMS),
    ]
    model = [each.requires_grad_() for each in model]
    meta = [
        [torch.zeros(n, requires_grad=True) for n in sizes]
        for sizes in ((USERS, ITEMS, 2), (USERS, ITEMS, 2), (3,))
    ]
    rates = ((1e-3, 1e-4), (1e-3, 1e-3), (0.1, 1e-4))
    optimisers = [
        torch.optim.Adam(part, lr=lr, weight_decay=decay)
        for part, (lr, decay) in zip(meta, rates, strict=True)
    ]
    (*random, random_y), (*valid, valid_y) = columns(tables["random"]), columns(tables["valid"])
    best, best_epoch, kept = 0.0, 50, model
    for epoch in range(500):
        for block_users in torch.randperm(USERS).split(BLOCK):
            for block_items in torch.randperm(ITEMS).split(BLOCK):
                loss = block_loss(model, meta, labels, block_users, block_items)
                gradients = torch.autograd.grad(loss, model, create_graph=True)
                ahead = [w - LR * g for w, g in zip(model, gradients, strict=True)]
                for optimiser in optimisers:
                    optimiser.zero_grad()
                outer = (predict(ahead, *random) - random_y).square().sum()
                outer.backward(inputs=[each for part in meta for each in part])
                for optimiser in optimisers if epoch >= 20 else optimisers[2:]:
                    optimiser.step()
                loss = block_loss(model, meta, labels, block_users, block_items)
                for weight, gradient in zip(model, torch.autograd.grad(loss, model), strict=True):
                    weight.data -= LR * gradient
        score = auc(predict(model, *valid).detach().numpy(), valid_y.numpy())
        if epoch >= 50 and score > best:
            best, best_epoch, kept = score, epoch, copy.deepcopy(model)
        if epoch - best_epoch >= 60:
            break
    *test, test_y = columns(tables["test"])
    return auc(predict(kept, *test).detach().numpy(), test_y.numpy())


def compiled(tables: Tables, seed: int) -> float:
    given = {name: tables[name] for name in ("log", "random", "valid")}
    model = causalrec.load("autodebias").fit(**given, trials=1, seed=seed, progress=False)
    return auc(model.predict(tables["test"]).score, tables["test"].click)


if __name__ == "__main__":
    coat, seeds = public("coat"), range(3)
    compiled(coat, 0)  # so that imports are left out
    torch.optim.Adam([torch.zeros(1)])
    results = {}
    for fit in (dense, compiled):
        start = time.perf_counter()
        score = sum(fit(coat, seed) for seed in seeds) / len(seeds)
        results[fit.__name__] = score, (time.perf_counter() - start) / len(seeds)
    rows = (
        [name, f"{score:.3f}", f"{took:.2f}", f"{results['dense'][1] / took:.1f}"]
        for name, (score, took) in results.items()
    )
    print_table(["Implementation", "AUC", "Seconds", "Speed-up"], rows)
