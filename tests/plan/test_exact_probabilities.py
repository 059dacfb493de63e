"""Given exact probabilities, the compiled model finds the true intervention on random graphs.

RANDOM_GRAPHS=3000 runs a longer search.
"""

import os
import random
from collections import Counter
from itertools import combinations, pairwise

import pytest
from identify.studies import Study, checked, random_study
from identify.test_formulas_numerically import nested_napkins
from plan.exact import World, exact_model

GRAPHS = int(os.environ.get("RANDOM_GRAPHS", 60))


def text_of(study, effect=None):
    """The query is not the served one, which may not condition on the outcome's effects."""
    return study.text(effect).replace("\nserve", "\nserve E[Y]\nquery asked =")


def asked(text):
    return checked(text).verdicts[1].findings[0]


def assert_exact(world, text, truth):
    runnable = exact_model(world, text)
    places, rows = world.rows([*world.study.treatments, *world.study.conditions])
    scores = runnable.call(runnable.plan.queries["asked"].method, lambda each: rows[each.name])
    expected = [truth(place) for place in places]
    assert scores.expand(len(places)).tolist() == pytest.approx(expected, abs=2e-5), text


def check_expectation(study, seed):
    finding, world = asked(text_of(study)), World(study, seed)
    if not finding.expression:
        return None

    def truth(row):
        done = {node: row[node] for node in study.treatments}
        return world.true_mean(done, done, {node: row[node] for node in study.conditions})

    assert_exact(world, text_of(study), truth)
    return finding.rule.value


def check_effect(study, seed, effect):
    world, text = World(study, seed), text_of(study, effect)
    text += "".join(f"reference {n} = {world.first_value(n)}\n" for n in study.treatments)
    held = asked(text).mediators[:1] if effect != "TE" and seed % 3 == 0 else ()
    held = [node for node in held if node not in study.latent]
    text += "".join(f"reference {n} = {world.first_value(n)}\n" for n in held)
    finding = asked(text)
    if not finding.expression or finding.kind == "mechanism":
        return None
    untreated = dict.fromkeys(study.treatments, 0)
    baseline = untreated | dict.fromkeys(held, 0)

    def truth(row):
        worlds = {"TE": (row, row), "NDE": (row, baseline), "NIE": (untreated, row)}[effect]
        return world.true_mean(*worlds) - world.true_mean(baseline, baseline)

    assert_exact(world, text, truth)
    return finding.rule.value


def tangled_study(seed, most_conditions):
    """A chain with shortcuts and hidden causes. The outcome may have effects of its own."""
    rng = random.Random(seed)
    nodes = [f"V{n}" for n in range(rng.randint(4, 7))]
    place = len(nodes) - rng.choice([1, 1, 2])
    nodes[place] = "Y"
    pairs = list(combinations(nodes, 2))
    edges = [p for p in pairs if rng.random() < (0.8 if p in pairwise(nodes) else 0.25)]
    apart = [pair for pair in pairs if pair not in edges or rng.random() < 0.3] or pairs
    latent = [f"H{n}" for n in range(rng.randint(0, 4))]
    edges += [(hidden, end) for hidden in latent for end in rng.choice(apart)]
    treatments = rng.sample(nodes[:place], rng.choice([1, 1, 2]))
    others = [node for node in nodes if node not in (*treatments, "Y")]
    conditions = rng.sample(others, min(len(others), rng.randint(0, most_conditions)))
    shuffled = rng.sample(nodes + latent, len(nodes + latent))
    return Study(shuffled, edges, latent, treatments, conditions=tuple(conditions))


def studies(most_conditions):
    for seed in range(GRAPHS):
        yield tangled_study(seed, most_conditions), seed
        yield random_study(seed, most_conditions=most_conditions, sizes=(4, 7)), seed


def test_expectations():
    rules = Counter(check_expectation(*each) for each in studies(most_conditions=2))
    assert rules["id"] > 20 and rules["backdoor"] > 10 and rules["frontdoor"]


@pytest.mark.parametrize("effect", ["TE", "NDE", "NIE"])
def test_effects(effect):
    rules = Counter(check_effect(*each, effect) for each in studies(most_conditions=0))
    assert rules["id"] and rules["backdoor" if effect == "TE" else "mediation"] > 2


@pytest.mark.parametrize("depth", [1, 2])
def test_napkins(depth):
    assert check_expectation(nested_napkins(depth), 0) == "id"
