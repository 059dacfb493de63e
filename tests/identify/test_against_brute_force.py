"""The linear searches agree with trying every subset, on seeded random graphs."""

import random
from collections import Counter
from dataclasses import replace
from itertools import chain, combinations, pairwise

import networkx as nx
from identify.studies import finding_of, random_study

from causalrec.identify import separated


def subsets(nodes):
    nodes = sorted(nodes)
    return map(set, chain.from_iterable(combinations(nodes, n) for n in range(len(nodes) + 1)))


def upstream(dag, nodes):
    return set(nodes).union(*(nx.ancestors(dag, node) for node in nodes))


def back_doors_closed(dag, causes, effects, given):
    cut = dag.copy()
    cut.remove_edges_from(list(dag.out_edges(list(causes))))
    return nx.is_d_separator(cut, set(causes), set(effects), set(given))


def backdoor_sets(study):
    affected = upstream(study.dag.reverse(), study.treatments)
    if affected & set(study.conditions):
        return []
    return [
        chosen
        for chosen in subsets(set(study.measured) - affected - {"Y", *study.conditions})
        if back_doors_closed(study.dag, study.treatments, "Y", chosen | set(study.conditions))
    ]


def frontdoor_sets(study):
    dag, treated, given = study.dag, set(study.treatments), set(study.conditions)
    if upstream(dag, given) & treated:
        return []
    return [
        chosen
        for chosen in subsets(set(study.measured) - treated - upstream(dag, given) - {"Y"})
        if not treated & nx.ancestors(dag.subgraph(set(dag) - chosen), "Y")
        and back_doors_closed(dag, treated, chosen, given)
        and back_doors_closed(dag, chosen, "Y", treated | given)
    ]


def has_hedge(study):
    """Shpitser and Pearl's criterion: a confounded set with a treatment that all flows into one
    district of the outcome's untreated ancestors."""
    dag, latent, treated = study.dag, set(study.latent), set(study.treatments)

    def reached(node):
        inner = {node} | nx.descendants(dag.subgraph(latent | {node}), node)
        return {child for each in inner for child in dag[each]} - latent

    directed = nx.DiGraph({node: list(reached(node)) for node in study.measured})
    confounded = nx.Graph(pair for node in latent for pair in combinations(reached(node), 2))
    confounded.add_nodes_from(directed)
    needed = upstream(directed.subgraph(set(directed) - treated), ["Y"])
    return any(
        nx.is_connected(confounded.subgraph(tangle := district | extra))
        and upstream(directed.subgraph(tangle), district) == tangle
        for district in nx.connected_components(confounded.subgraph(needed))
        for extra in subsets(set(directed) - district)
        if extra
    )


def is_minimal(found, valid):
    return set(found) in valid and not any(other < set(found) for other in valid)


def test_verdicts_and_sets_match_exhaustive_search():
    kinds = Counter()
    for seed in range(600):
        study = random_study(seed, sizes=(4, 7))
        finding = finding_of(study.text())
        kinds[finding.kind.value] += 1
        if not nx.ancestors(study.dag, "Y") & set(study.treatments):
            assert finding.kind == "no_effect" or study.conditions, seed
        elif valid := backdoor_sets(study):
            assert finding.kind == "backdoor" and is_minimal(finding.adjustment, valid), seed
        elif valid := frontdoor_sets(study):
            assert finding.kind == "frontdoor" and is_minimal(finding.mediators, valid), seed
        elif not study.conditions:
            assert finding.kind == ("unidentified" if has_hedge(study) else "general"), seed
        else:
            assert finding.kind in ("general", "unidentified"), seed
    assert len(kinds) == 5 and min(kinds.values()) >= 5


def test_a_refusal_draws_a_real_back_door_path_with_a_hidden_node():
    studies = [random_study(seed, most_conditions=2) for seed in range(200)]
    refused = [(s, found) for s in studies if (found := finding_of(s.text())).open_path]
    assert len(refused) > 20
    for study, finding in refused:
        path = finding.open_path
        assert path[0] in study.treatments and path[-1] in ("Y", *study.conditions)
        assert path[1] in study.latent and study.dag.has_edge(path[1], path[0])
        assert all(study.dag.to_undirected().has_edge(*step) for step in pairwise(path))


def test_answers_do_not_depend_on_the_names():
    for seed in range(60):
        study = random_study(seed)
        new = {node: f"N{99 - n}" for n, node in enumerate(sorted(study.nodes))}
        renamed = replace(
            study,
            nodes=[new[node] for node in study.nodes],
            edges=[(new[cause], new[effect]) for cause, effect in study.edges],
            latent=[new[node] for node in study.latent],
            treatments=[new[node] for node in study.treatments],
            conditions=[new[node] for node in study.conditions],
            outcome=new["Y"],
        )
        finding = finding_of(study.text())
        expected = finding.formula + " ".join(finding.open_path)
        for old, name in new.items():
            expected = expected.replace(old, name)
        finding = finding_of(renamed.text())
        assert finding.formula + " ".join(finding.open_path) == expected


def test_separation_matches_networkx():
    for seed in range(300):
        dag = random_study(seed, sizes=(5, 8)).dag
        x, y, *rest = random.Random(seed).sample(list(dag), 2 + seed % 4)
        assert separated(dag, [x], [y], rest) == nx.is_d_separator(dag, x, y, set(rest))


def test_separation_takes_empty_and_overlapping_sets():
    dag = nx.DiGraph([("A", "B")])
    assert separated(dag, [], ["B"], []) and separated(dag, ["A"], [], [])
    assert separated(dag, ["A"], ["B"], ["A"]) and separated(dag, ["A"], ["B"], ["B"])
    assert not separated(dag, ["A"], ["A"], ["B"])
