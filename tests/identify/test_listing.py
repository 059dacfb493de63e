from itertools import combinations, pairwise

import networkx as nx
import pytest
from identify.studies import graph_of, random_study

import causalrec
from causalrec import UsageError
from causalrec.identify import listing
from causalrec.identify.question import Question


def questions():
    for seed in range(120):
        study = random_study(seed, most_conditions=2)
        graph = graph_of(study.text())
        measured = frozenset(name for name, node in graph.nodes.items() if node.measured)
        yield Question(graph.dag, measured, tuple(study.treatments), "Y", tuple(study.conditions))


def is_open(dag, path, given):
    """By d-separation, in a graph of only the path, where each collider keeps its given effects."""
    alone = nx.DiGraph(step if dag.has_edge(*step) else step[::-1] for step in pairwise(path))
    opened = [n for n in path[1:-1] if alone.in_degree(n) == 2 and nx.descendants(dag, n) & given]
    return not nx.is_d_separator(alone, path[0], path[-1], given.intersection(path).union(opened))


def test_paths_are_those_of_a_plain_enumeration():
    compared = 0
    for question in questions():
        dag, expected = question.dag, {}
        for start in question.treatments:
            skeleton = dag.to_undirected()
            skeleton.remove_nodes_from(set(question.treatments) - {start})
            for path in nx.all_simple_paths(skeleton, start, "Y"):
                inward = "back-door" if dag.has_edge(path[1], start) else "other"
                kind = "causal" if nx.is_path(dag, path) else inward
                expected[tuple(path)] = kind, is_open(dag, path, set(question.conditions))
        if len(expected) > 60:
            continue
        compared += len(expected)
        for kind in (None, *listing.PathKind):
            for opened in (None, True, False):
                found = listing.paths(question, kind, opened, limit=100)
                assert found.complete and sorted(found, key=lambda p: len(p.nodes)) == list(found)
                assert sorted((path.nodes, (path.kind, path.open)) for path in found) == sorted(
                    (path, facts)
                    for path, facts in expected.items()
                    if kind in (None, facts[0]) and opened in (None, facts[1])
                )
    assert compared > 300


def minimal_sets(question):
    cut = question.dag.copy()
    cut.remove_edges_from(question.dag.out_edges(question.treatments))
    given, found = set(question.conditions), []
    free = sorted(question.measured - question.affected - given - {"Y"})
    for members in (set(each) for n in range(len(free) + 1) for each in combinations(free, n)):
        if not any(smaller <= members for smaller in found) and nx.is_d_separator(
            cut, set(question.treatments), {"Y"}, members | given
        ):
            found.append(members)
    return [] if question.affected_conditions else found


def confounded_in_many_ways():
    for seed in range(60):
        dag = nx.DiGraph(
            (f"N{min(edge)}", f"N{max(edge)}") for edge in nx.gnm_random_graph(9, 13, seed).edges
        )
        dag = nx.relabel_nodes(dag, {"N7": "X", "N8": "Y"})
        dag.add_edges_from([("N5", "X"), ("N6", "Y"), ("X", "Y")])
        yield Question(dag, frozenset(dag) - {f"N{seed % 7}"}, ("X",), "Y")


def test_adjustment_sets_are_all_the_minimal_ones():
    several = 0
    for question in (*questions(), *confounded_in_many_ways()):
        found = listing.adjustment_sets(question, limit=100)
        assert found.complete
        assert sorted(map(sorted, found)) == sorted(map(sorted, minimal_sets(question)))
        several += len(found) > 2
    assert several > 5


def test_searches_end_where_there_are_exponentially_many_answers(monkeypatch):
    monkeypatch.setattr(listing, "WORK", 20_000)
    layers = [f"A{n}, B{n}" for n in range(60)]
    text = f"observed X, {', '.join(layers)}; outcome Y; serve E[Y | do(X)]\n"
    deep = causalrec.parse(text + " -> ".join(["X", *layers, "Y"]))
    causal, blocked = deep.paths(kind="causal", limit=5), deep.paths(kind="causal", open=False)
    assert (len(causal), causal.complete, blocked, blocked.complete) == (5, False, (), False)
    wide = causalrec.parse(text + "; ".join(f"A{n} -> X, B{n}; B{n} -> Y" for n in range(60)))
    sets = wide.adjustment_sets(limit=3)
    assert [len(each) for each in sets] == [60] * 3 and "perhaps more" in repr(sets)


def test_a_graph_answers_for_its_served_query_or_for_named_nodes():
    graph = causalrec.parse(
        "observed X, A, B, W; outcome Y; A -> X, B; B, X -> Y; X -> W; W <-> Y; serve E[Y | do(X)]"
    )
    assert repr(graph.paths()).split("\n") == [
        "X -> Y  (causal, open)",
        "X -> W <-> Y  (other, blocked)",
        "X <- A -> B -> Y  (back-door, open)",
    ]
    opened = graph.paths("X", "Y", given=["A", "W"], open=True)
    assert [path.text for path in opened] == ["X -> Y", "X -> W <-> Y"]
    assert graph.adjustment_sets() == (("A",), ("B",))
    assert graph.adjustment_sets(given="B") == ((),) and graph.adjustment_sets("W", "Y") == ()
    assert "X ⊥ B | A" in repr(graph.independences()).split("\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cause": "Discont"}, "did you mean Discount"),
        ({"given": "Redeemed"}, "only one of"),
        ({"kind": "front"}, "causal, back-door, other"),
        ({"limit": 0}, "at least 1"),
        ({"cause": []}, "one or more causes"),
    ],
)
def test_a_wrong_question_is_explained(arguments, message):
    with pytest.raises(UsageError, match=message):
        causalrec.load("coupon").paths(**arguments)
