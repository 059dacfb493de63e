from itertools import combinations
from xml.etree import ElementTree

import pygraphviz
import pytest

import causalrec
from causalrec.diagnostics import UsageError
from causalrec.identify import identify
from causalrec.render import draw, style, to_dot
from causalrec.render.marks import EdgeMark, marks_of
from causalrec.render.worlds import panels_of
from causalrec.resolve import resolve
from causalrec.syntax import parse

EVERY_ROLE = """
user U from user_id; item I from item_id; observed Z; latent K; outcome Y; selection O
Z -> I, Y;  U, I -> K -> Y -> O;  Y <-> U
serve E[Y | do(I), U]
"""


def judged(text):
    graph = resolve(parse(text))
    return graph, identify(graph, confirm=False).verdicts[0].findings[0]


def marked(text, mark):
    edges = marks_of(*judged(f"observed X; outcome Y; X -> Y; {text}")).edges
    return {cause + effect for (cause, effect), found in edges.items() if found == mark}


def texts(svg):
    return [each.text.strip() for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.mark.parametrize(
    ("format", "start"),
    [("svg", b"<?xml"), ("png", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
def test_each_format_is_drawn_quietly_without_a_system_graphviz(format, start, monkeypatch, capfd):
    monkeypatch.setenv("PATH", "")
    graph, finding = judged(EVERY_ROLE)
    assert draw(graph, format, finding).startswith(start)
    assert capfd.readouterr().err == ""


def test_an_unknown_format_lists_the_known_ones():
    with pytest.raises(UsageError, match="svg, png, pdf, dot"):
        draw(judged(EVERY_ROLE)[0], "jpeg")


def test_roles_look_different_and_hidden_things_are_dashed():
    picture = pygraphviz.AGraph(string=to_dot(judged(EVERY_ROLE)[0]))
    assert picture.nodes() == list("UIZKYO")
    assert len({(node.attr["shape"], node.attr["style"]) for node in picture.nodes()}) == 6
    assert [node for node in picture.nodes() if "dashed" in node.attr["style"]] == ["K"]
    double = picture.get_edge("U", "Y").attr
    assert (double["dir"], double["style"]) == ("both", "dashed")


def test_the_legend_holds_only_what_is_drawn():
    graph, finding = judged("observed X; outcome Y; X -> Y; serve E[Y | do(X)]")
    plain, with_marks = (set(texts(draw(graph, "svg", each))) for each in (None, finding))
    assert {"observed", "outcome"} <= plain and not {"latent", "treatment"} & plain
    assert {"treatment", "causal path"} <= with_marks and "cut by do" not in with_marks


def test_user_text_stays_text():
    column = r'"\\N<b>&amp;\"\\"'
    graph, finding = judged(
        f"observed node from {column}; observed edge from a < 1; observed 点击; outcome graph\n"
        "edge, 点击 -> node -> graph; serve E[graph | do(node)]"
    )
    assert {"node", "edge", "graph", "点击", column, "a < 1"} <= set(
        texts(draw(graph, "svg", finding))
    )


def test_a_finding_marks_its_sets_and_the_edges_that_do_cuts():
    graph, finding = judged(EVERY_ROLE)
    marks = marks_of(graph, finding)
    assert marks.nodes == {
        "I": "treatment",
        "Z": "adjusted for",
        "U": "given",
        "O": "biases the log",
    }
    assert marks.cut == {("Z", "I")}
    picture = pygraphviz.AGraph(string=to_dot(graph, finding))
    assert picture.get_edge("Z", "I").attr["arrowhead"] == style.CUT_ARROW
    assert picture.get_edge("K", "Y").attr["color"] != picture.get_edge("U", "K").attr["color"]


def test_back_door_paths_leave_out_dead_ends_and_closed_colliders():
    text = "observed A, B, C, D, E; A -> C -> X, Y; B -> X, D; E -> D, Y; serve E[Y | do(X){}]"
    assert marked(text.format(""), "back-door path") == {"CX", "CY"}
    assert marked(text.format(", C, D"), "back-door path") == {"BX", "BD", "ED", "EY"}


def test_a_refusal_marks_the_path_that_its_message_draws():
    text = "observed C; latent H; C, H -> X, Y; serve E[Y | do(X)]"
    assert marked(text, "open path") == {"HX", "HY"}
    assert marked(text, "causal path") == {"XY"}


MEDIATED = "observed X, M, N; outcome Y; X -> M -> N -> Y; X -> Y; "


def worlds(text):
    graph = resolve(parse(MEDIATED + text))
    return panels_of(graph, identify(graph, confirm=False).verdicts[0])


def acting(panel):
    return {
        cause + effect for (cause, effect), mark in panel.edges.items() if mark == "causal path"
    }


@pytest.mark.parametrize(
    ("query", "edges", "starred"),
    [
        ("TE(X -> Y)", ["XY XM MN NY"], [""]),
        ("TE(X -> Y) - NDE(X -> Y)", ["XY XM MN NY", "XY"], ["", "MN"]),
        ("TE(X -> Y) - 0.5 * NIE(X -> Y)", ["XY XM MN NY", "XM MN NY"], ["", ""]),
        ("NDE(X -> Y)", ["XY", ""], ["MN", "XMN"]),
        ("TE(M -> Y) - NDE(X -> Y)", ["XY XM MN NY"], [""]),
    ],
)
def test_natural_effects_are_drawn_as_the_worlds_that_they_compare(query, edges, starred):
    panels = worlds(f"serve {query}")
    assert [acting(panel) for panel in panels] == [set(each.split()) for each in edges]
    assert ["".join(panel.titles) for panel in panels] == starred


def test_a_declared_reference_cuts_the_mediator_off():
    factual, direct = worlds("reference M = 3; serve TE(X -> Y) - NDE(X -> Y)")
    assert (factual.cut, direct.cut) == (set(), {("X", "M")})
    assert direct.titles == {"M": "M* = 3", "N": "N*"}


@pytest.mark.parametrize("name", ["popularity", "macr", "clickbait"])
def test_the_worlds_stand_side_by_side(name):
    picture = pygraphviz.AGraph(string=causalrec.load(name).render("dot").decode())
    picture.layout("dot")
    places = {node: list(map(float, node.attr["pos"].split(","))) for node in picture.nodes()}
    left = [node for node in places if f"{node}'" in places]
    assert max(places[node][0] for node in left) < min(places[f"{node}'"][0] for node in left)
    assert all(places[node][1] == places[f"{node}'"][1] for node in left)


def test_no_mark_is_told_by_colour_alone():
    def lines(look):
        return look["color"].count(":"), look.get("style"), float(look.get("penwidth", 1)) > 2

    looks = [style.EDGE, *(style.EDGE_MARKS[mark] for mark in EdgeMark)]
    assert all(lines(one) != lines(other) for one, other in combinations(looks, 2))
    graph, finding = judged(EVERY_ROLE)
    assert set(marks_of(graph, finding).nodes.values()) <= set(texts(draw(graph, "svg", finding)))


def test_a_query_is_chosen_by_name():
    graph = causalrec.load("coupon")
    assert "uplift: backdoor" in texts(graph.render(query="uplift"))
    assert "treatment" not in texts(graph.render(query="naive")) + texts(graph.render(query=None))
    with pytest.raises(UsageError, match="did you mean uplift"):
        graph.render(query="uplfit")


def test_a_value_in_a_query_stays_text():
    graph = causalrec.parse('observed X; outcome Y; X -> Y; serve E[Y | do(X="</b>\\\\G&")]')
    assert 'X = "</b>\\\\G&"' in texts(graph.render())
