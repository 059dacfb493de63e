"""DoWhy's part: it agrees, it would object, and it is imported only when there is work for it."""

import os
import subprocess
import sys

import networkx as nx
import pytest
from identify.large_graphs import LARGE
from identify.studies import graph_of, random_study

from causalrec.identify import confirm, identify, separated
from causalrec.identify.paths import without_edges_from


def test_dowhy_confirms_what_the_searches_find():
    for seed in range(100):
        graph = graph_of(random_study(seed).text("NIE" if seed % 4 == 0 else None))
        assert identify(graph).verdicts == identify(graph, confirm=False).verdicts


def test_dowhy_objects_to_exactly_the_sets_that_leave_a_path_open():
    objections = 0
    for seed in range(200):
        study = random_study(seed, most_conditions=2)
        arguments = (study.treatments, ["Y"], study.conditions)
        if separated(without_edges_from(study.dag, study.treatments), *arguments):
            confirm.confirm_closed(study.dag, *arguments)
        else:
            objections += 1
            with pytest.raises(RuntimeError, match="DoWhy finds an open back-door path"):
                confirm.confirm_closed(study.dag, *arguments)
    assert 20 < objections < 180


def test_confirmation_ends_on_a_graph_with_exponentially_many_routes():
    graph = graph_of(LARGE["layers of instruments"][1])
    assert identify(graph).verdicts[0].adjustment == ("C",)


def test_the_display_hook_survives_the_import(monkeypatch):
    for module in [name for name in sys.modules if name.partition(".")[0] == "dowhy"]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setattr(sys, "displayhook", print)
    confirm.confirm_closed(nx.DiGraph(["CX", "CY"]), "X", "Y", "C")
    assert "dowhy.graph" in sys.modules and sys.displayhook is print


SCRIPT = """
import sys
from causalrec.identify import identify
from causalrec.render import to_dot
from causalrec.resolve import resolve
from causalrec.syntax import parse

def show(text, confirm):
    graph = resolve(parse(f"observed X, A, B, C; outcome Y; {text}; serve E[Y | do(X)]"))
    (verdict,) = identify(graph, confirm=confirm).verdicts
    print(ascii([verdict.to_json(), to_dot(graph, verdict.findings[0])]))

show("A, B, C, X -> Y", True)
show("A, B, C -> X, Y; X -> Y", False)
show("A -> B -> X -> C -> Y; X <-> A <-> Y; X <-> Y; B -> C", False)
show("X -> A, B, C -> Y; X <-> A, B, C", True)
print(sorted({"dowhy", "numpy", "torch"} & set(sys.modules)))
"""


def test_no_heavy_import_without_need_and_no_dependence_on_the_hash_seed():
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        )
        for seed in "12"
    )
    assert first == second and first.endswith("\n[]\n")
