import time
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from syntax.trees import programs

from causalrec.diagnostics import GraphError
from causalrec.resolve import estimand_of, resolve
from causalrec.resolve.functions import COLUMN_FUNCTIONS, MODEL_FUNCTIONS
from causalrec.resolve.graph import Assignment, Contrast, Expectation, Role
from causalrec.resources import shipped_graphs
from causalrec.syntax import limits, parse, parse_expressions, show
from causalrec.syntax.tree import Name, Number

PAIR = "user U from user_id; item I from item_id; outcome Y from click; U, I -> Y\n"
SERVE = "serve E[Y | U, I]\n"


def graph_of(text):
    return resolve(parse(text))


def errors(text):
    with pytest.raises(GraphError) as refused:
        graph_of(text)
    return [error.message for error in refused.value.diagnostics]


def test_columns_default_to_the_nodes_name():
    graph = graph_of("observed X, C; outcome Y; latent H; selection O; serve E[Y | X]")
    columns = {name: node.columns for name, node in graph.nodes.items()}
    assert columns == {"X": (Name("X"),), "C": (Name("C"),), "Y": (Name("Y"),), "H": (), "O": ()}


def test_groups_chain_and_each_edge_counts_once():
    graph = graph_of("observed A, B, C; outcome Y; A, B -> C -> Y; A -> C; serve E[Y]")
    assert [edge.cause + edge.effect for edge in graph.edges] == ["AC", "BC", "CY"]


def test_a_two_headed_arrow_is_one_hidden_cause():
    graph = graph_of("observed X; outcome Y; X <-> Y; Y <-> X; serve E[Y | X]")
    assert graph.nodes["X<->Y"].role is Role.LATENT
    assert graph.parents("X") == graph.parents("Y") == ("X<->Y",)


def test_the_served_query_is_first_and_sees_through_lets():
    graph = graph_of(PAIR + "query q = E[Y]; let t = TE(U, I -> score(Y)); serve t - t * E[Y]")
    assert [query.name for query in graph.queries] == ["serve", "q"]
    assert graph.queries[0].estimands == (Contrast("TE", ("U", "I"), "Y", True), Expectation("Y"))


def test_an_expectation_sorts_treatments_from_conditions():
    estimand = estimand_of(*parse_expressions("E[Y | U, do(A=1, I), X=2]"))
    assert estimand.do == (Assignment("A", Number(1)), Assignment("I"))
    assert estimand.given == (Assignment("U"), Assignment("X", Number(2)))


def test_loose_terms_form_the_last_stage():
    steps = "train { fit Y; dim = 8; stage with steps=3 { let m = copy(Y); fit m } }"
    graph = graph_of(PAIR + SERVE + steps)
    first, last = graph.training.stages
    assert (show(*first.terms), show(*last.terms)) == ("fit m", "fit Y")
    assert (first.options, graph.training.settings) == ({"steps": Number(3)}, {"dim": Number(8)})
    assert list(graph.lets) == ["m"]


def test_derived_columns_outside_from_are_gathered():
    graph = graph_of(
        PAIR + "observed Z from popularity(I, over=day); Z -> Y; let p = popularity(U, over=day)\n"
        "serve E[Y | do(U, I, Z=forecast(Z) + last(Z, 2))]"
    )
    assert set(graph.derived) == {"popularity(U, over=day)", "forecast(Z)", "last(Z, 2)"}


@pytest.mark.parametrize(
    "text",
    [
        "latent A; I -> A -> Y; let r = normal(dot(U, I)); Y ~ r if A else 0",
        "latent H; H -> Y; I <-> Y; Y ~ normal(dot(U, I) + mean(Y, by=I, on=log))",
        "latent K; U, I -> K; K = dot(U, I); reference K = mean(K, by=U, on=pairs)",
        'observed X from genre == "jazz", "watch time" / mean(x, by=I); reference X = "control"',
        'observed D from history(U, genre, over=time, part=1, of=2), tags(genre, sep="|")',
        "observed log, epoch; let users = log + epoch; query q = users",
        "Y | U ~ bernoulli(logit=bias(U, l2=0))",
        'Y ~ normal(module("Tower", U, I, out=1), sd=tune(0.5, 2))',
        'let n = tune(8, 64); train { dim = n; lr = 1e-3; l2 = 0; solver = "em" }',
        "train { negatives = sample(pairs where rival(Y) < Y, 2) + log; fit Y }",
        "train { let h = mlp(U, out=dim); fit normal(h) to copy(h); select -mse(valid) }",
        "train { minimize loss(Y) / mean(pred(Y)) on log where not Y for Y with every=2 }",
    ],
)
def test_accepted_without_a_warning(text):
    assert graph_of(PAIR + SERVE + text).warnings == ()


@pytest.mark.parametrize(
    "served",
    [
        "pred(Y)",
        "pred(copy(Y))",
        "E[Y | U, I] - mean(Y, by=I, on=log)",
        "E[Y | do(R=1), U, I]",
        "E[Y | U, I]; query after = E[Y | R] * Y",
    ],
)
def test_not_a_leak(served):
    assert graph_of(f"{PAIR}observed R; Y -> R; serve {served}").queries[0].name == "serve"


@pytest.mark.parametrize(
    "served",
    [
        "Y",
        "E[Y | R=1]",
        "E[Y | do(U=Y)]",
        "E[Y | U] if R else 0",
        "pred(R)",
        "mean(U, by=R, on=log)",
        "TE(I -> Y); reference I = Y",
    ],
)
def test_a_leak(served):
    (message,) = errors(f"{PAIR}observed R; Y -> R; serve {served}")
    assert message.endswith("which is a leak")


def test_a_served_mechanism_cannot_depend_on_its_batch():
    (message,) = errors(PAIR + SERVE + "let d = dot(U, I); Y ~ normal(d - mean(d))")
    assert "which rows it covers" in message


def test_a_chain_of_lets_counts_towards_the_depth_limit():
    lets = "".join(f"let a{n + 1} = a{n} + 1\n" for n in range(2000))
    assert "nests more than" in errors(f"{PAIR}let a0 = 1\n{lets}serve a2000")[0]


def test_too_many_nodes_or_edges():
    def group(prefix, size):
        return ", ".join(f"{prefix}{n}" for n in range(size))

    assert "limit" in errors(f"observed {group('a', limits.NODES + 1)}")[0]
    causes, effects = group("a", 500), group("b", 500)
    assert "limit" in errors(f"observed {causes}, {effects}; {causes} -> {effects}")[0]


def test_a_thousand_nodes_are_quick():
    lines = [f"observed x{n}; x{n} -> x{n + 1}, Y" for n in range(999)]
    text = "\n".join([*lines, "observed x999; outcome Y; serve E[Y | do(x500)]"])
    start = time.process_time()
    assert len(graph_of(text).nodes) == 1001
    assert time.process_time() - start < 1


def test_shipped_graphs_resolve_the_same_once_printed():
    for path in shipped_graphs().values():
        program = parse(path.read_text(encoding="utf-8"))
        asked = [query.estimands for query in resolve(program).queries]
        assert [query.estimands for query in graph_of(show(program)).queries] == asked


WORDS = st.sampled_from(["U", "I", "Y", "K", "a", "b", "log", "dim", "on", "by", "over", "solver"])
FUNCTIONS = st.sampled_from(["do", *MODEL_FUNCTIONS, *COLUMN_FUNCTIONS])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(programs(WORDS, FUNCTIONS))
def test_any_tree_without_spans_is_resolved_or_explained(extra):
    base = parse(PAIR + SERVE + "latent K; U -> K -> Y")
    try:
        assert resolve(replace(base, statements=extra.statements + base.statements)).queries
    except GraphError as refused:
        assert all(error.message for error in refused.diagnostics)
