import random

import networkx as nx
import pytest
from typer.testing import CliRunner

from causalrec import DataError, GraphError, from_dagitty, from_dot, from_networkx, load, parse
from causalrec.cli import app
from causalrec.resources import shipped_graphs
from causalrec.syntax import show

TRIPS = {
    "networkx": lambda graph: from_networkx(graph.to_networkx()),
    "dagitty": lambda graph: from_dagitty(graph.to_dagitty()),
    "dot": lambda graph: from_dot(graph.to_dot()),
    "picture": lambda graph: from_dot(graph.render("dot").decode()),
}


def meaning(graph):
    resolved = graph.resolved
    hidden = [name for name in resolved.nodes if "<->" in name]
    return (
        [(n.name, n.role, n.columns) for n in resolved.nodes.values() if n.name not in hidden],
        {edge for edge in resolved.dag.edges if edge[0] not in hidden},
        {frozenset(resolved.dag[name]) for name in hidden},
        resolved.modelling,
    )


def test_shipped_graphs_come_back_whole():
    for number, graph in enumerate(map(load, shipped_graphs())):
        trip = list(TRIPS)[number % len(TRIPS)]
        assert meaning(TRIPS[trip](graph)) == meaning(graph), (graph.name, trip)


@pytest.mark.parametrize("trip", TRIPS)
def test_odd_names_and_columns_come_back(trip):
    chance = random.Random(0)
    pieces = ['\\"', "\\\\", "\\n", "%41", "%", "<b>", "]", "}", "点", " ", ";", "#", "//", "\x01"]
    for _ in range(10):
        a, b = ("".join(chance.choices(pieces, k=4)) for _ in "ab")
        graph = parse(
            f'observed graph; observed node from "{a}", x > 1; observed 点击, edge; latent strict\n'
            "outcome dag; selection user from p; strict -> edge -> node -> graph -> dag -> user\n"
            f'dag <-> 点击; 点击 -> dag; serve E[dag | do(graph="{b}")]'
        )
        assert meaning(TRIPS[trip](graph)) == meaning(graph)


def test_dagitty_code_as_its_editor_writes_it():
    graph = from_dagitty("""dag {
bb="-3,-0.5,2,1.2"
"Blood pressure" [adjusted,pos="-1.0,0.4"]
"2nd visit" [outcome,pos="0,1"]
Blood_pressure [pos="1,1"]
D [outcome,pos="1.400,1.621"]
E [exposure,pos="-2.200,1.597"]
S [selected]
U.1 [latent,pos="-0.3,-0.082"]
"Blood pressure" -> D [pos="0.1,0.2"]
"Blood pressure" -> E
D <-> Blood_pressure
E -> D
E -> "2nd visit"
U.1 -> D
}
""")
    assert str(graph) == """observed Blood_pressure_2 from "Blood pressure"
outcome _2nd_visit from "2nd visit"
observed Blood_pressure
outcome D
observed E
selection S
latent U_1

E -> _2nd_visit
Blood_pressure_2, E, U_1 -> D
Blood_pressure_2 -> E
D <-> Blood_pressure

serve E[_2nd_visit | do(E)]
query D = E[D | do(E)]
"""  # fmt: skip


def test_dagitty_code_as_people_type_it():
    graph = from_dagitty(
        'dag g{graph [bb="0,0,1,1"]; y<-{a b->c}->x->y; x[e] y[o] {a c} [u] a<->b}'
    )
    nodes, edges, doubles, _ = meaning(graph)
    assert [name for name, role, _ in nodes if role == "latent"] == ["a", "c"]
    assert {"".join(edge) for edge in edges} == set("ay by cy ax bx cx bc xy".split())
    assert doubles == {frozenset("ab")}


def test_dot_as_other_tools_write_it():
    graph = from_dot(
        """/* made elsewhere */ strict digraph "G" {
        rankdir=LR; node [label="\\N"];
        U [label="Unobserved Confounders", observed="no"];
        0 [label="X"]; 1 [label=Y];
        subgraph cluster_a { node [style="filled,dashed"]; H }
        0 -> 1 [dir=both, arrowtail=none, arrowhead=normal];
        {U H} -> 1:n; 0 -> Z [dir=back]; Z -> 1 [dir=both]; U -> H [style=invis] // for layout
        }""",
        serve="E[Y | do(X)]",
    )
    nodes, edges, doubles, _ = meaning(graph)
    roles = {"U": "latent", "X": "observed", "Y": "outcome", "H": "latent", "Z": "observed"}
    assert {name: role for name, role, _ in nodes} == roles
    assert {"".join(edge) for edge in edges} == {"XY", "UY", "HY", "ZX"}
    assert doubles == {frozenset("ZY")}
    assert graph.check().verdict == "backdoor"


def test_networkx_nodes_may_be_anything_and_a_double_arrow_is_no_edge():
    drawing = nx.DiGraph([(1, "y"), (("a", 2), 1)])
    drawing.add_edge("z", "y", bidirected=True)
    drawing.nodes[1]["exposure"] = drawing.nodes["y"]["outcome"] = True
    graph = from_networkx(drawing)
    assert 'observed _1 from "1"' in str(graph) and "serve E[y | do(_1)]" in str(graph)
    back = graph.to_networkx()
    assert not nx.has_path(back, "z", "y") and not nx.is_d_separator(back, "z", "y", set())


def test_moved_marks_overrule_the_carried_query():
    text = load("frontdoor").to_dagitty().replace("X [exposure,", "X [").replace("M [", "M [e,")
    assert show(from_dagitty(text).resolved.queries[0].expr) == "E[Y | do(M)]"


@pytest.mark.parametrize(
    ("read", "given", "message"),
    [
        (from_dagitty, "dag {\nX -> -> Y }", r"not dagitty code\n.*:2:6"),
        (from_dagitty, "dag { X -> Y", "not dagitty code"),
        (from_dagitty, "", "not dagitty code"),
        (from_dagitty, "dag " + "{" * 3000 + "}" * 3000, "nests"),
        (from_dagitty, "pag { X @-> Y }", "a pag is not a causal DAG"),
        (from_dagitty, "pdag { X [e] Y [o] X -- Y }", "X and Y does not say which is the cause"),
        (from_dagitty, "dag { X -> Y; Y [outcome] }", "marks no exposure"),
        (from_dagitty, "dag { X [e] Y [o] X -> Y -> X }", "cycle"),
        (from_dot, "digraph {\n X -> -> Y }", "not DOT: syntax error in line 2"),
        (from_dot, 'digraph { "X -> Y }', "not DOT"),
        (from_dot, "", "holds no graph"),
        (from_dot, "graph { X -- Y }", "not a directed graph"),
        (from_dot, "digraph { X [exposure=1, role=usr]; Y [outcome=1] }", "did you mean user"),
        (from_networkx, nx.Graph(["XY"]), "not a directed graph"),
    ],
    ids=lambda value: str(value)[:20] if isinstance(value, str) else "",
)
def test_what_is_no_causal_graph_is_refused_and_spoils_nothing(read, given, message, capfd):
    for _ in range(2):
        with pytest.raises((DataError, GraphError), match=message):
            read(given)
    assert capfd.readouterr().err == ""
    assert meaning(TRIPS["dot"](load("coupon"))) == meaning(load("coupon"))


def test_the_shell_converts_by_extension(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def status(line):
        return CliRunner().invoke(app, line.split(), catch_exceptions=False).exit_code

    for source, target in [("pal", "a.dagitty"), ("a.dagitty", "b.GV"), ("b.GV", "c.cgraph")]:
        assert status(f"convert {source} -o {target}") == 0
    assert meaning(load("c.cgraph")) == meaning(load("pal"))
    assert status("convert b.GV -o d.cgraph --serve E[Y|U,I]") == 0
    assert load("d.cgraph").check().verdict == "association"
    assert status("render a.dagitty -o curve.svg --query curve") == 0
    assert "curve: " in (tmp_path / "curve.svg").read_text()
    for wrong in ("pal -o e.svg", "c.cgraph -o c.cgraph", "pal -o e.dot --serve Y"):
        assert status(f"convert {wrong}") == 2
    assert not list(tmp_path.glob("e.*"))
