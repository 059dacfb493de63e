"""The backbones compute what their textbook formulas say."""

from itertools import combinations

import pytest
import torch
from torch.testing import assert_close

from causalrec.layers import Embedding, Features, item_regression
from causalrec.layers.backbones import BatchNorm, FactorisationMachine
from causalrec.layers.convolution import GraphConvolution
from causalrec.layers.functions import dcor, kl
from causalrec.layers.item_regression import ItemRegression
from causalrec.layers.networks import Given

USERS, ITEMS = 200, 30
EVERY_USER, EVERY_ITEM = torch.arange(1, USERS)[:, None], torch.arange(1, ITEMS)


@pytest.fixture
def clicks():
    """Users by items, in three communities. Code 0 stands for an unseen id, and has no events."""
    torch.manual_seed(0)
    alike = torch.arange(USERS)[:, None] % 3 == torch.arange(ITEMS) % 3
    matrix = (torch.rand(USERS, ITEMS) < 0.03 + 0.5 * alike).float()
    matrix[0] = matrix[:, 0] = 0
    return matrix


def shown(layer, clicks):
    layer.learn(*clicks.nonzero().T, torch.ones(()))
    return layer


def test_a_factorisation_machine_is_its_sum_over_pairs_of_fields():
    torch.manual_seed(0)
    machine = FactorisationMachine([Embedding(5, 4), Embedding([3, 4], 4), Given(2)], 4)
    for parameter in machine.parameters():
        torch.nn.init.normal_(parameter)
    codes, numbers = torch.tensor([2]), torch.tensor([[0.5, -2.0]])
    record = Features(torch.tensor([[1, 4, 6]]), torch.tensor([[1.0, 0.5, 0.5]]))
    first, second, third = machine.fields
    vectors = [
        first.encoder.weight[2],
        *(second.encoder.weight[record.slots[0]] * record.weights.T),
        *(third.factors * numbers.T),
    ]
    linear = first.linear(codes) + second.linear(record) + third.linear(numbers)[0] + machine.bias
    pairwise = sum(a @ b for a, b in combinations(vectors, 2))
    assert_close(machine(codes, record, numbers), pairwise + linear)


@pytest.mark.parametrize("unit", [False, True])
def test_graph_convolution_is_dense_propagation_and_so_is_its_gradient(clicks, unit):
    layer = shown(GraphConvolution(USERS, ITEMS, 4, layers=2, unit=unit), clicks)
    adjacency = torch.zeros(USERS + ITEMS, USERS + ITEMS)
    adjacency[:USERS, USERS:], adjacency[USERS:, :USERS] = clicks, clicks.T
    scale = adjacency.sum(1).clamp_min(1).rsqrt()
    hop = scale[:, None] * adjacency * scale
    own = torch.cat([layer.users.weight, layer.items.weight])
    users, items = ((own + hop @ own + hop @ hop @ own) / 3).split([USERS, ITEMS])
    items = items / items.norm(dim=1, keepdim=True) if unit else items
    found, wanted = layer(EVERY_USER, EVERY_ITEM), users[1:] @ items[1:].T
    assert_close(found, wanted)
    assert_close(
        *(torch.autograd.grad(x.square().sum(), layer.items.weight) for x in (found, wanted))
    )


def test_graph_convolution_serves_its_newest_weights(clicks):
    layer = shown(GraphConvolution(USERS, ITEMS, 4), clicks)
    with torch.no_grad():
        before = layer(EVERY_USER, EVERY_ITEM)
        layer.users.weight.mul_(2)
        layer.items.weight.mul_(2)
        assert_close(layer(EVERY_USER, EVERY_ITEM), 4 * before)


def textbook_scores(clicks, ridge):
    inverse = torch.linalg.inv(clicks.T @ clicks + ridge * torch.eye(ITEMS))
    return (clicks @ (-inverse / inverse.diagonal()).fill_diagonal_(0))[1:, 1:]


def test_item_regression_is_the_textbook_formula(clicks):
    layer = shown(ItemRegression(USERS, ITEMS, l2=20), clicks)
    assert_close(layer(EVERY_USER, EVERY_ITEM), textbook_scores(clicks, 20))


def test_sparse_item_regression_is_close_to_it(clicks, monkeypatch):
    monkeypatch.setattr(item_regression, "MOST_DENSE_ITEMS", 0)
    monkeypatch.setattr(item_regression, "NEIGHBOURS", 12)
    layer = shown(ItemRegression(USERS, ITEMS, l2=20), clicks)
    assert layer.weights.shape == (ITEMS, 12)
    grid = layer(EVERY_USER, EVERY_ITEM)
    both = torch.stack([grid.flatten(), textbook_scores(clicks, 20).flatten()])
    assert torch.corrcoef(both)[0, 1] > 0.95
    flat = (each.flatten() for each in torch.broadcast_tensors(EVERY_USER, EVERY_ITEM))
    assert_close(layer(*flat), grid.flatten())


def test_batch_norm_serves_by_what_it_saw_in_training():
    torch.manual_seed(0)
    norm = BatchNorm()
    for _ in range(100):
        assert abs(norm(5 + 2 * torch.randn(1000)).mean()) < 1e-4
    assert_close(norm.eval()(torch.tensor([5.0, 7.0])), torch.tensor([0.0, 1.0]), atol=0.05, rtol=0)


def test_the_divergence_of_histories_matches_slots_in_any_order():
    left = Features(torch.tensor([[1, 2]]), torch.tensor([[0.75, 0.25]]))
    right = Features(torch.tensor([[2, 1]]), torch.tensor([[0.6, 0.4]]))
    wanted = (left.weights * (left.weights / right.weights.flip(1)).log()).sum(1)
    assert_close(kl(left, right, smoothing=0), wanted)
    assert kl(left, left) == 0


def test_distance_correlation_sees_a_dependence_that_is_not_linear():
    torch.manual_seed(0)
    x, other = torch.randn(2, 256, 1)
    assert dcor(x, 3 * x) == pytest.approx(1, abs=1e-3)
    assert dcor(x, x.square()) > 0.4 > 0.2 > dcor(x, other)
