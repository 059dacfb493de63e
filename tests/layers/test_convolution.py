import copy

import pytest
import torch
from torch.testing import assert_close

from causalrec.layers import convolution
from causalrec.layers.convolution import GraphConvolution
from causalrec.layers.functions import dot

USERS, ITEMS = 40, 25


def learned(**options):
    """The layer, and some users and items to score. The codes include 0, the unseen id."""
    torch.manual_seed(0)
    layer = GraphConvolution(USERS, ITEMS, 5, **options)
    layer.learn(torch.randint(1, USERS, (200,)), torch.randint(1, ITEMS, (200,)), torch.ones(()))
    return layer, torch.randint(USERS, (300,)), torch.randint(ITEMS, (300,))


def plain_scores(layer, users, items):
    adjacency = torch.zeros(USERS + ITEMS, USERS + ITEMS)
    adjacency[layer.pairs // ITEMS, USERS + layer.pairs % ITEMS] = 1
    adjacency += adjacency.T.clone()
    scale = adjacency.sum(1).clamp_min(1).rsqrt()
    hop = scale[:, None] * adjacency * scale
    mean = sum(hop.matrix_power(n) for n in range(layer.layers + 1)) / (layer.layers + 1)
    left, right = (mean @ torch.cat([layer.users.weight, layer.items.weight])).split([USERS, ITEMS])
    right = right / right.norm(dim=1, keepdim=True) if layer.unit else right
    left, right = (torch.cat([t[1:].mean(0, keepdim=True), t[1:]]) for t in (left, right))
    return (left[users] * right[items]).sum(-1)


def gradients(layer, scores, **options):
    return torch.autograd.grad(scores.square().sum(), list(layer.parameters()), **options)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("options", [{"layers": 0}, {"layers": 3}, {"unit": True}])
def test_a_ranking_step_has_the_plain_gradient(options, threads, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    layer, users, items = learned(**options)
    found = layer(users, items) - layer(users, items.flip(0))
    wanted = plain_scores(layer, users, items) - plain_scores(layer, users, items.flip(0))
    assert_close(found, wanted)
    assert_close(gradients(layer, found), gradients(layer, wanted))


def test_the_calls_of_a_step_share_their_propagation(monkeypatch):
    hops, hop = [], convolution._compiled_hop
    monkeypatch.setattr(convolution, "_compiled_hop", lambda *x: hops.append(x) or hop(*x))
    layer, users, items = learned(layers=2)
    sum(layer(users, items.roll(n)) for n in range(5)).sum().backward()
    assert len(hops) == 2 + 2


def test_any_training_loop_sees_the_newest_weights():
    layer, users, items = learned(unit=True)
    for _ in range(2):
        losses = [layer(users, items).square().sum() for _ in range(2)]
        for loss in losses:
            loss.backward()
        layer.users.weight.data -= 0.01 * layer.users.weight.grad
        assert_close(layer(users, items), plain_scores(layer, users, items))
    assert_close(copy.deepcopy(layer)(users, items), layer(users, items))


def test_a_lookahead_gets_second_derivatives():
    layer, users, items = learned()
    layer.users.twice_differentiable = True
    scores = layer(users, items), plain_scores(layer, users, items)
    first = [torch.cat(gradients(layer, each, create_graph=True)) for each in scores]
    assert_close(*(gradients(layer, each) for each in first))


@torch.no_grad()
def test_a_score_is_the_product_of_two_vectors():
    layer, users, items = learned(unit=True)
    product = dot(layer.vector(users, place=0), layer.vector(items, place=1))
    assert_close(product, plain_scores(layer, users, items))


def test_a_layer_that_has_met_no_pairs_has_only_its_own_vectors():
    _, users, items = learned()
    layer = GraphConvolution(USERS, ITEMS, 5)
    assert_close(layer(users, items), plain_scores(layer, users, items))
