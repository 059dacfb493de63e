"""Each quick way to a top-k list against sorting every score."""

import os
import subprocess
import sys

import pytest
import torch

from causalrec.layers import Interactions
from causalrec.serve import tiles
from causalrec.serve.best import InnerProducts, best_of
from causalrec.serve.rounded import RoundedProducts

USERS, ITEMS = 261, 2333
VECTORS = {
    "unit": lambda u, i: (u, i / i.norm(dim=1, keepdim=True)),
    "skewed": lambda u, i: (u, i * torch.rand(ITEMS, 1) ** 3),
    "all negative": lambda u, i: (-u.abs(), i.abs() + 2),
    "ties": lambda u, i: (u.round(), i.round()),
    "one item many times": lambda u, i: (u, i[:1].repeat(ITEMS, 1)),
    "nearly alike": lambda u, i: (u, i[:1] + 0.01 * i),
    "at the bytes' limits": lambda u, i: (u.sign(), i.sign()),
    "one component": lambda u, i: tuple(x * (x == x.amax(1, keepdim=True)) for x in (u, i)),
    "unlike scales": lambda u, i: (u * (s := 10 ** (2 * torch.randn(u.shape[1]))), i / s),
    "tiny": lambda u, i: (u * 1e-12, i * 1e-12),
}


@pytest.mark.parametrize(("count", "k"), [(30, 30), (1000, 3), (5121, 20), (9000, 1)])
def test_groups_give_the_best_scores(count, k):
    scores = torch.randn(7, count, generator=torch.Generator().manual_seed(count)).round(decimals=1)
    best, places = best_of(scores, k)
    assert torch.equal(best, scores.topk(k).values)
    assert torch.equal(scores.gather(1, places), best)
    assert all(len(set(row)) == k for row in places.tolist())


@pytest.mark.parametrize("search", [InnerProducts, RoundedProducts])
@pytest.mark.parametrize(("width", "k"), [(1, 1), (2, 5), (7, 300), (65, 20)])
@pytest.mark.parametrize("kind", VECTORS)
def test_a_search_finds_the_best_inner_products(search, kind, width, k):
    torch.manual_seed(width)
    users, items = VECTORS[kind](torch.randn(USERS, width), torch.randn(ITEMS, width))
    users[0] = 0
    seen = torch.rand(USERS, ITEMS) < 0.01
    seen[1, items.norm(dim=1).topk(2000).indices] = True
    seen[2], seen[3, 3:] = True, True
    rows, met = seen.nonzero().T
    log = Interactions.of_pairs(rows, met + 1, USERS, ITEMS + 1)
    index = search(items, torch.arange(1, ITEMS + 1), users)
    best, places = index.best(users, k, torch.arange(USERS), log)

    scores = (users.double() @ items.double().T).masked_fill(seen, -torch.inf)
    rounding = 1e-6 * float((users.abs() @ items.abs().T).max())
    assert torch.allclose(best.double(), scores.topk(k).values, rtol=0, atol=rounding)
    is_filled = best > -torch.inf
    listed = scores.gather(1, places)[is_filled]
    assert torch.allclose(listed, best[is_filled].double(), rtol=0, atol=rounding)
    distinct = torch.zeros(USERS, ITEMS).scatter_add(1, places, is_filled.float())
    assert distinct.max() == 1


def test_the_loop_for_other_processors_gives_the_same_sums():
    code = """
import numba, numpy as np
from tiles import tile
rng = np.random.default_rng(0)
panels, users = rng.integers(256, size=(1, 3, 32, 2)), rng.integers(-64, 65, size=(4, 3, 2))
words = np.tile(users.astype("i1"), 2).view("u4")[..., 0].copy()
zeros = (np.int16(0),) * 4
masks = numba.njit(lambda *given: tile(given[0], 0, given[1], (0, 1, 2, 3), given[2], given[2]))
above = np.einsum("pib,upb->ui", panels[0], users).astype("i2") > 0
assert list(masks(panels.astype("u1"), words, zeros)) == list(above @ 2 ** np.arange(32))
"""
    # Loaded by its path, the module brings no torch with it.
    environment = {"NUMBA_CPU_NAME": "generic", "PYTHONPATH": os.path.dirname(tiles.__file__)}
    subprocess.run([sys.executable, "-c", code], env=os.environ | environment, check=True)
