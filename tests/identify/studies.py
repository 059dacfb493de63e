"""Graphs for the identification tests: from text, from edge lists, and at random."""

import random
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import networkx as nx

from causalrec.identify import identify
from causalrec.resolve import resolve
from causalrec.syntax import parse


def graph_of(text):
    return resolve(parse(text))


def checked(text):
    return identify(graph_of(text), confirm=False)


def finding_of(text):
    return checked(text).verdicts[0].findings[0]


@dataclass(frozen=True)
class Study:
    nodes: list
    edges: list
    latent: list
    treatments: list
    outcome: str = "Y"
    conditions: tuple = ()

    @cached_property
    def dag(self):
        dag = nx.DiGraph()
        dag.add_nodes_from(self.nodes)
        dag.add_edges_from(self.edges)
        return dag

    @property
    def measured(self):
        return [node for node in self.nodes if node not in self.latent]

    def text(self, effect=None):
        roles = dict.fromkeys(self.latent, "latent") | {self.outcome: "outcome"}
        treated = ", ".join(self.treatments)
        given = ", ".join([f"do({treated})", *self.conditions])
        query = (
            f"{effect}({treated} -> {self.outcome})" if effect else f"E[{self.outcome} | {given}]"
        )
        lines = [f"{roles.get(node, 'observed')} {node}" for node in self.nodes]
        lines += [f"{cause} -> {effect}" for cause, effect in self.edges]
        return "\n".join([*lines, f"serve {query}", ""])


def random_study(seed, *, most_conditions=1, sizes=(4, 6)):
    """Measured nodes with hidden common causes, some of which have causes of their own."""
    rng = random.Random(seed)
    measured = [f"V{n}" for n in range(rng.randint(*sizes) - 1)] + ["Y"]
    density = rng.uniform(0.3, 0.6)
    edges = [pair for pair in combinations(measured, 2) if rng.random() < density]
    treatments = rng.sample(measured[:-1], rng.choice([1, 1, 2]))
    if rng.random() < 0.5:  # Without a direct edge, front doors are common.
        edges = [edge for edge in edges if edge[0] not in treatments or edge[1] != "Y"]
    latent = [f"H{n}" for n in range(rng.randint(0, 3))]
    for hidden in latent:
        first, second = sorted(rng.sample(range(len(measured)), 2))
        if rng.random() < 0.3:
            first, second = measured.index(treatments[0]), -1
        edges += [(hidden, measured[first]), (hidden, measured[second])]
        if first and rng.random() < 0.2:
            edges.append((rng.choice(measured[:first]), hidden))
    if len(latent) > 1 and rng.random() < 0.2 and all(edge[1] != "H0" for edge in edges):
        edges.append(("H0", "H1"))
    others = [node for node in measured[:-1] if node not in treatments]
    conditions = rng.sample(others, min(len(others), rng.randint(0, most_conditions)))
    nodes = rng.sample(measured + latent, len(measured + latent))
    return Study(nodes, edges, latent, treatments, conditions=tuple(conditions))
