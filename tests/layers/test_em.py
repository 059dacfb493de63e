import math

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from causalrec import layers
from causalrec.layers import em_sides


class Exposure(nn.Module):
    """A gate with a rate for each item, which `by_topic` makes depend on the pair."""

    def __init__(self, users, items, by_topic):
        super().__init__()
        self.rates, self.by_topic = layers.Bias(items), by_topic
        if by_topic:
            self.interests = layers.Bias(users, out=3)

    def forward(self, users, items):
        if not self.by_topic:
            return self.rates(items)
        topics = functional.one_hot(items % 3, 3)
        return self.rates(items) + (self.interests(users) * topics).sum(-1)


class Problem:
    """Users like one of four kinds of item, and see each item at its own rate. Code 0 is unused."""

    def __init__(self, users, items, *, dim=4, sd=0.5, l2=1.0, by_topic=False):
        torch.manual_seed(0)
        self.likes = torch.arange(users + 1)[:, None] % 4 == torch.arange(items + 1) % 4
        self.clicks = self.likes & (torch.rand(self.likes.shape) < 0.6 * torch.rand(items + 1) ** 3)
        self.clicks[0] = self.clicks[:, 0] = False
        log = layers.Interactions.of_pairs(*self.clicks.nonzero().T, users + 1, items + 1)
        tables = layers.Embedding(users + 1, dim), layers.Embedding(items + 1, dim)
        self.gate = Exposure(users + 1, items + 1, by_topic)
        self.em = layers.GatedFactors(log, *tables, self.gate, sd, l2)
        self.em.start_rates(self.gate.rates, by_item=True)
        if by_topic:
            nn.init.normal_(self.gate.interests.weight, std=0.5)

    def iterate(self):
        self.em.update_users()
        self.em.update_items()
        if self.gate.by_topic:
            self.em.update_gate(self.gate, steps=1)
        else:
            self.em.update_rates(self.gate.rates, by_item=True)
        return self.em.objective()

    @torch.no_grad()
    def dense(self):
        """The means, the chance of each label with its gate open, and with it closed."""
        users, items = (torch.arange(size) for size in self.clicks.shape)
        means = (self.em.users @ self.em.items.T).double()
        opens = self.gate(users[:, None], items).double().sigmoid()
        density = torch.distributions.Normal(means, self.em.sd).log_prob(self.clicks.double()).exp()
        return [each[1:, 1:] for each in (means, opens * density, (1 - opens) * ~self.clicks)]

    def posteriors(self):
        _, opened, closed = self.dense()
        return (opened / (opened + closed)).float()

    def objective(self):
        _, opened, closed = self.dense()
        size = sum(table.detach()[1:].square().sum() for table in (self.em.users, self.em.items))
        return float((opened + closed).log().sum() - 0.5 * self.em.l2 * size)


@pytest.mark.parametrize("by_topic", [False, True])
def test_an_update_gains_almost_all_that_exact_solves_do(by_topic, monkeypatch):
    monkeypatch.setattr(em_sides, "BLOCK_CELLS", 1000)
    monkeypatch.setattr(em_sides, "PAIRS_AT_ONCE", 100)
    ours, exact = (Problem(90, 60, by_topic=by_topic) for _ in range(2))
    for each in (ours, exact):
        each.iterate()
    before, items = exact.objective(), exact.em.items.detach()[1:]
    matrices = torch.einsum("ui,ij,ik->ujk", exact.posteriors(), items, items)
    matrices += exact.em.l2 * exact.em.sd**2 * torch.eye(4)
    exact.em.users.data[1:] = torch.linalg.solve(matrices, exact.clicks[1:, 1:].float() @ items)
    ours.em.update_users()
    assert ours.objective() - before > 0.97 * (exact.objective() - before) > 0
    assert ours.em.objective() == pytest.approx(ours.objective(), rel=1e-5)


@pytest.mark.parametrize("by_item", [False, True])
def test_a_rate_becomes_its_mean_posterior(by_item):
    problem = Problem(50, 30)
    problem.iterate()
    rates = layers.Bias(31 if by_item else 51)
    problem.em.update_rates(rates, by_item)
    assert_close(rates.weight[1:, 0].sigmoid(), problem.posteriors().mean(0 if by_item else 1))


@pytest.mark.parametrize("by_topic", [False, True])
@pytest.mark.parametrize(("sd", "l2", "dim"), [(1, 1, 4), (0.1, 0, 4), (3, 500, 4), (0.5, 0, 40)])
def test_no_exact_iteration_lowers_the_objective(by_topic, sd, l2, dim):
    problem = Problem(40, 25, dim=dim, sd=sd, l2=l2, by_topic=by_topic)
    found = torch.tensor([problem.objective(), *(problem.iterate() for _ in range(8))])
    assert found.diff().min() > -1e-5 * found.abs().max()


@pytest.mark.parametrize("by_topic", [False, True])
def test_sampled_sums_end_where_exact_ones_do(by_topic, monkeypatch):
    exact, sampled = (Problem(700, 600, by_topic=by_topic) for _ in range(2))
    start = exact.objective()
    for _ in range(6):
        exact.iterate()
    monkeypatch.setattr(em_sides, "MOST_EXACT_PAIRS", 0)
    monkeypatch.setattr(em_sides, "FEWEST_DRAWS", 128)
    estimates = [sampled.iterate() for _ in range(6)]
    assert estimates[-1] != pytest.approx(sampled.objective(), rel=1e-6)
    assert estimates[-1] == pytest.approx(sampled.objective(), rel=0.02)
    assert sampled.objective() - start > 0.97 * (exact.objective() - start)
    for found in (lambda p: p.dense()[0].flatten(), lambda p: p.gate.rates.weight[1:, 0]):
        assert torch.corrcoef(torch.stack([found(exact), found(sampled)]))[0, 1] > 0.97


def test_the_cells_of_a_pass_grow_with_the_rows_alone():
    def cells(users, items):
        log = layers.Interactions(torch.tensor([items + 1]), users, items)
        tables = torch.ones(users, 2), torch.ones(items, 2)
        side = em_sides.Side(log, *tables, lambda _, item: -item.float().log())
        blocks = list(side.blocks())
        assert sum(each.weights.sum() for each in blocks) / len(blocks) == pytest.approx(
            items, 0.02
        )
        return sum((each.rows.stop - each.rows.start) * len(each.others) for each in blocks)

    assert cells(100_000, 20_000) / cells(10_000, 2_000) == pytest.approx(10, rel=0.01)


@pytest.mark.parametrize("most_exact", [0, 10**6])
def test_a_gate_that_is_not_a_number_shows_in_the_objective(most_exact, monkeypatch):
    monkeypatch.setattr(em_sides, "MOST_EXACT_PAIRS", most_exact)
    monkeypatch.setattr(em_sides, "FEWEST_DRAWS", 8)
    problem = Problem(60, 50)
    problem.gate.rates.weight.data[1::2] = math.nan
    assert math.isnan(problem.iterate())
