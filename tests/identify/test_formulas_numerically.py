"""Each formula, read off the measured nodes' distribution, equals the true intervention.

A table has one axis for each node, of length 2, or of length 1 where it does not vary.
"""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from identify.studies import Study, finding_of, random_study

from causalrec.identify import formula as f
from causalrec.identify import general


class World:
    """A random binary model of a study. Treatments are 1, and every reference is 0."""

    def __init__(self, study, seed):
        rng = np.random.default_rng(seed)
        self.study, self.axis = study, {node: n for n, node in enumerate(study.nodes)}
        self.tables = {}
        for node in study.nodes:
            family = {node, *study.dag.predecessors(node)}
            weights = rng.uniform(0.05, 1, [1 + (each in family) for each in study.nodes]) ** 2
            self.tables[node] = weights / self.sum(weights, [node])
        self.observed = self.sum(math.prod(self.tables.values()), study.latent)

    def sum(self, table, nodes):
        return table.sum(tuple(self.axis[node] for node in nodes), keepdims=True)

    def keep(self, table, nodes):
        return self.sum(table, set(self.axis) - set(nodes))

    def at(self, table, nodes, value):
        for node in nodes:
            table = table.take([value], self.axis[node], mode="clip")
        return table

    def value(self, node):
        return np.arange(2).reshape([1 + (each == node) for each in self.axis])

    def true_mean(self, direct, indirect, held=()):
        """With the treatments at `direct` for the outcome, and at `indirect` for other nodes."""
        treated, given = self.study.treatments, self.study.conditions
        joint = math.prod(
            self.at(self.at(table, treated, direct if node == "Y" else indirect), held, 0)
            for node, table in self.tables.items()
            if node not in (*treated, *held)
        )
        return self.keep(joint * self.value("Y"), given) / self.keep(joint, given)

    def evaluate(self, formula):
        match formula:
            case f.Probability(nodes, given):
                return self.keep(self.observed, nodes + given) / self.keep(self.observed, given)
            case f.Mean(node, given):
                weighted = self.observed * self.value(node)
                return self.keep(weighted, given) / self.keep(self.observed, given)
            case f.Value(node):
                return self.value(node)
            case f.Sum(over, body):
                assert set(over) <= body.free
                return self.sum(self.evaluate(body), over)
            case f.Product(factors):
                return math.prod(map(self.evaluate, factors))
            case f.Ratio(numerator, denominator):
                return self.evaluate(numerator) / self.evaluate(denominator)
            case f.Difference(left, right):
                return self.evaluate(left) - self.evaluate(right)
            case f.AtReference(nodes, body):
                return self.at(self.evaluate(body), nodes, 0)
            case f.Shared(_, body):
                return self.evaluate(body)
            case f.Zero():
                return np.zeros([1] * len(self.axis))

    def agrees(self, finding, truth):
        assert finding.expression.free <= {*self.study.treatments, *self.study.conditions}
        return np.allclose(
            self.at(self.evaluate(finding.expression), self.study.treatments, 1), truth
        )


def nested_napkins(depth):
    """Each layer makes the ID algorithm sum and divide once more."""
    chain = [f"{letter}{n}" for n in range(depth) for letter in "WZ"] + ["X", "Y"]
    edges = list(pairwise(chain))
    pairs = [("W0", "X"), ("W0", "Y")]
    for n in range(1, depth):
        pairs += [(f"W{n}", "X"), (f"W{n}", "Y"), (f"Z{n}", f"W{n - 1}")]
    latent = [f"H{n}" for n in range(len(pairs))]
    edges += [(hidden, end) for hidden, pair in zip(latent, pairs, strict=True) for end in pair]
    return Study(chain + latent, edges, latent, ["X"])


@pytest.mark.parametrize("longest_repeated_part", [0, 30])
def test_interventions(longest_repeated_part, monkeypatch):
    monkeypatch.setattr(general, "_LONGEST_REPEATED_PART", longest_repeated_part)
    rules = Counter()
    studies = [random_study(seed, most_conditions=2, sizes=(4, 7)) for seed in range(400)]
    for seed, study in enumerate([*studies, nested_napkins(1), nested_napkins(2)]):
        finding = finding_of(study.text())
        if finding.expression:
            world = World(study, seed)
            assert world.agrees(finding, world.true_mean(1, 1)), (seed, finding.formula)
            rules[finding.rule.value] += 1
    assert rules["id"] > 50 and rules["backdoor"] > 50 and rules["frontdoor"] > 2


@pytest.mark.parametrize("effect", ["TE", "NDE", "NIE"])
def test_effects(effect):
    rules = Counter()
    for seed in range(300):
        study = random_study(seed, most_conditions=0, sizes=(4, 7))
        finding = finding_of(study.text(effect))
        if not finding.expression or finding.kind == "mechanism":
            continue
        held = finding.mediators[:1] if effect != "TE" and seed % 2 else ()
        if held and held[0] not in study.latent:
            finding = finding_of(study.text(effect) + f"reference {held[0]} = 0")
        if finding.expression:
            world = World(study, seed)
            arguments = {"TE": (1, 1), "NDE": (1, 0, held), "NIE": (0, 1)}[effect]
            truth = world.true_mean(*arguments) - world.true_mean(0, 0, held)
            assert world.agrees(finding, truth), (seed, finding.formula)
            rules[finding.rule.value] += 1
    assert rules["id"] > 2 and rules["backdoor" if effect == "TE" else "mediation"] > 5
