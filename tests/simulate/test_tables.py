import numpy as np
import pandas as pd
import pytest

import causalrec
from causalrec.encode import Encoder
from causalrec.simulate import Sizes, World, assume_marginals
from causalrec.simulate.writing import Writer, table_of
from causalrec.tables import Table

NODES = """
user U from user_id; item I from item_id
observed Z from popularity(I); observed S from season; observed P from position
latent H, K; outcome Y from click; selection O
serve E[Y | do(U, I, P)]
"""
EDGES = "Z->I S->I S->U Z->Y U->P I->P H->P H->Y P->Y U->K I->K K->Y U->Y I->Y S->Y Y->O U->O I->O"


def log_of(edges, **options):
    return causalrec.parse(NODES + "\n".join(edges)).simulate(300, **options).log


@pytest.mark.parametrize("edge", EDGES.split())
def test_deleting_an_edge_changes_the_log(edge):
    assert not log_of(each for each in EDGES.split() if each != edge).equals(log_of(EDGES.split()))


def test_the_seed_alone_decides_the_draw():
    first, again, other = (log_of(EDGES.split(), seed=seed) for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


def test_an_edge_into_the_item_skews_the_log_unless_the_bias_is_0():
    graph = causalrec.load("pda_kuaishou")
    counts = [graph.simulate(bias=bias).log["item_id"].value_counts() for bias in (0, 1)]
    assert counts[0].std() < 0.15 * counts[0].mean() and counts[1].std() > 0.7 * counts[1].mean()


def test_selection_keeps_what_is_liked_and_each_pair_once():
    biased, fair = (causalrec.load("selection").simulate(bias=bias) for bias in (1, 0))
    assert biased.log["click"].mean() > biased.random["click"].mean() + 0.2
    assert fair.log["click"].mean() == pytest.approx(fair.test["truth"].mean(), abs=0.02)
    assert not biased.log.duplicated(["user_id", "item_id"]).any()


def test_inverse_propensities_add_up_to_all_pairs():
    log = causalrec.load("selection_position").simulate(users=500, items=400).log
    assert (1 / log["propensity"]).sum() == pytest.approx(500 * 400, rel=0.05)


def test_a_logged_outcome_keeps_positives_and_validates_on_new_ones():
    drawn = causalrec.load("popularity").simulate(3000)
    assert list(drawn.log) == ["user_id", "item_id"] and drawn.rows["log"] == 3000
    assert drawn.valid["click"].eq(1).all() and drawn.valid.merge(drawn.log).empty
    assert set(drawn.test["click"]) == {0, 1}


def test_a_closed_gate_gives_0():
    log = causalrec.load("esmm").simulate(3000).log
    assert log.groupby("click")["conversion"].max().tolist() == [0, 1]


def test_the_gate_that_a_query_opens_is_open_without_bias():
    text = str(causalrec.load("pal")).replace("U, I -> P -> Seen", "P -> Seen")
    rates = [
        causalrec.parse(text).simulate(bias=bias).log.groupby("position")["click"].mean()
        for bias in (0, 1)
    ]
    assert rates[0].max() - rates[0].min() < 0.04 and rates[1][1] > 3 * rates[1][10]


@pytest.mark.parametrize(
    "column",
    [
        "rating >= 4",
        "rating < 2.5",
        "2 * (rating >= 4) - 1",
        "watch / duration",
        "watch / duration + liked",
        "watch / duration > mean(watch / duration)",
        "watch / duration if duration > 0 else 0",
        "log1p(spend)",
        "1 - sigmoid(risk)",
        "clip(share, 0, 1)",
        'device == "phone" and not returned > 0',
        'day >= "2024-01-31"',
        "a > b or c != 3",
        '"Watch time (s)" ^ 2',
    ],
)
def test_the_raw_columns_read_back_as_the_node(column):
    graph = causalrec.parse(f"observed X; outcome Y from {column}; X -> Y; serve E[Y | X]").resolved
    draw = World(graph, assume_marginals(graph)[0], Sizes.of(None, None, None)).draw("log", 500)
    table = Table("log", table_of(Writer(draw).columns()))
    read = Encoder.learn(graph, [table]).encode(table, ["Y"])["Y"].numpy()
    assert read.std() > 0 and read == pytest.approx(draw["Y"][:, 0], abs=1e-4)


def test_properties_of_an_id_stay_with_it():
    graph = causalrec.parse("""
        user U from user_id, age; item I from item_id, tags(genres)
        observed B from bucket(duration, 4); observed D from history(U, kind); outcome Y from click
        I -> B; D -> U; U, I, B, D -> Y; serve E[Y | do(U, I)]
    """)
    drawn = graph.simulate(2000)
    rows = pd.concat([drawn.log, drawn.test])
    assert rows.groupby("item_id")[["genres", "duration", "kind"]].nunique().max().max() == 1
    assert rows.groupby("user_id")["age"].nunique().max() == 1 and rows["duration"].nunique() == 4
    assert len(graph.fit(drawn.log, trials=1, progress=False).predict(drawn.test)) == len(
        drawn.test
    )


def test_a_log_gives_the_types_and_margins():
    chance = np.random.default_rng(0)
    real = pd.DataFrame(
        {
            "engagement": chance.gamma(2, 50, 5000),
            "rule_tier": chance.choice(["gold", "plain"], 5000, p=[0.1, 0.9]),
            "discount": chance.choice([0, 10, 25], 5000),
            "redeemed": chance.random(5000) < 0.05,
        }
    )
    drawn = causalrec.load("coupon").simulate(log=real)
    assert not drawn.notes and set(drawn.log["discount"]) == {0, 10, 25}
    assert drawn.log["rule_tier"].eq("gold").mean() == pytest.approx(0.1, abs=0.02)
    assert drawn.log["engagement"].median() == pytest.approx(real["engagement"].median(), rel=0.05)
    assert drawn.log["redeemed"].mean() == pytest.approx(0.05, abs=0.01)


def test_two_nodes_on_one_column_are_warned_of():
    text = "observed X from n; outcome Y from n > 2; X -> Y; serve E[Y | X]"
    assert "decided by another node" in causalrec.parse(text).simulate(100).notes[-1].message


def test_a_long_chain_needs_no_deep_recursion():
    names = [f"N{n}" for n in range(400)]
    text = f"observed {', '.join(names)}; {' -> '.join(names)}; serve E[N399 | do(N398)]"
    test = causalrec.parse(text).simulate(300).test
    assert test.groupby("N398")["truth"].mean().is_monotonic_increasing


@pytest.mark.parametrize(
    ("mechanism", "words"),
    [
        ("Y ~ normal(log(X - 9))", "not a finite number"),
        ("selection O; O ~ bernoulli(0)", "no row"),
    ],
)
def test_an_impossible_world_is_refused(mechanism, words):
    graph = causalrec.parse(f"observed X; outcome Y; X -> Y; {mechanism}; serve E[Y | do(X)]")
    with pytest.raises(causalrec.GraphError, match=words):
        graph.simulate(100)
