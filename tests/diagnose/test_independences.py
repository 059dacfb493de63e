import random
from itertools import combinations

import networkx as nx
import pytest
from identify.large_graphs import LARGE

import causalrec
from causalrec.identify.independences import implied_independences, unexamined_pairs

PAIR = "user U from user_id; item I from item_id\n"


def implied(text):
    graph = causalrec.parse(f"{text}\nserve E[Y | X]").resolved
    return [str(each) for each in implied_independences(graph)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("observed X, M; outcome Y; X -> M -> Y", ["X ⊥ Y | M"]),
        ("observed X, M; outcome Y; X -> M -> Y; X <-> Y", []),
        ("observed X; latent M; outcome Y; X -> M -> Y", []),
        ("observed X, W; outcome Y; X, W -> Y", ["X ⊥ W"]),
        ("observed X, W; outcome Y; selection O; X, W -> Y -> O", []),
        ("observed X, W; outcome Y; selection O; X, W -> Y; X -> O", ["X ⊥ W"]),
        (PAIR + "observed X; outcome Y from logged(U, I); I -> X; U, I -> Y", ["U ⊥ X | I"]),
    ],
)
def test_known_graphs(text, expected):
    assert implied(text) == expected


@pytest.mark.parametrize("seed", range(25))
def test_every_separable_pair_has_one_minimal_statement(seed):
    chance, measured = random.Random(seed), [*"XABCY"]
    order = [*chance.sample([*"XABCH"], 5), "Y", "O"]
    edges = [f"{a} -> {b}" for a, b in combinations(order, 2) if chance.random() < 0.3]
    text = "observed X, A, B, C; latent H; outcome Y; selection O; A <-> B; serve E[Y | X]"
    graph = causalrec.parse("\n".join([text, *edges])).resolved

    def holds(a, b, given):
        return nx.is_d_separator(graph.dag, {a}, {b}, {*given, "O"})

    def is_separable(a, b):
        others = set(measured) - {a, b}
        return any(holds(a, b, given) for n in range(4) for given in combinations(others, n))

    found = implied_independences(graph)
    expected = [sorted(pair) for pair in combinations(measured, 2) if is_separable(*pair)]
    assert sorted(sorted((each.left, each.right)) for each in found) == sorted(expected)
    for each in found:
        assert holds(each.left, each.right, each.given)
        assert not any(holds(each.left, each.right, set(each.given) - {n}) for n in each.given)
    assert unexamined_pairs(graph) == 0


def test_a_large_graph_gets_its_nearest_pairs():
    graph = causalrec.parse(LARGE["many confounders"][1]).resolved
    found = implied_independences(graph)
    assert len(found) + unexamined_pairs(graph) == 1000 * 999 // 2
    assert 100 < len(found) < 200
