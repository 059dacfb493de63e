import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalrec

PAIR = "user U from user_id; item I from item_id\n"
CHAIN = "observed X, Z; outcome Y; Z -> X, Y"
ROWS = 4000


def diagnosed(text, query="E[Y | X]", **columns):
    return causalrec.parse(f"{text}\nserve {query}").diagnose(pd.DataFrame(columns))


def named(found):
    return [str(edge) for edge in found.missing_edges]


def result_of(found, statement):
    return next(each for each in found.independences if str(each.statement) == statement)


def normals(count, rows=ROWS, seed=0):
    return np.random.default_rng(seed).standard_normal((count, rows))


def ids(count, rows=ROWS, seed=1):
    return np.random.default_rng(seed).integers(count, size=rows)


@pytest.mark.parametrize("world", ["simulated", "generated"])
def test_a_small_run_of_the_benchmark(world):
    benchmark = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "diagnosis.py")
    tally = benchmark["accuracy"](benchmark[world], logs=10, first_seed=0, rows=5000)
    assert tally["true graphs refuted"] == 0
    assert tally["the edge named, either way round"] >= 9


def test_the_effect_size_is_the_partial_correlation():
    z, own, noise = normals(3, 20_000)
    found = diagnosed(CHAIN, Z=z, X=z + own, Y=z + 0.3 * own + np.sqrt(1 - 0.09) * noise)
    assert result_of(found, "X ⊥ Y | Z").effect_size == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize(
    "mechanism",
    [
        lambda x, z, noise: 0.3 * x**2 + noise,
        lambda x, z, noise: 0.3 * x * z + noise,
        lambda x, z, noise: np.exp(0.4 * x) * noise,
        lambda x, z, noise: np.where(0.4 * x + noise > 2, "yes", "no"),
    ],
    ids=["curve", "interaction", "spread", "rare category"],
)
def test_ties_that_a_correlation_misses(mechanism):
    z, x, noise = normals(3)
    assert named(diagnosed(CHAIN, Z=z, X=x, Y=mechanism(x, z, noise))) == ["X -> Y"]


def test_a_strong_curved_confounder_raises_no_alarm_in_a_long_log():
    a, b, first, second = normals(4, 100_000)
    shared = np.sin(3 * a) * b + (a > b)
    text = "observed X; observed Z from a, b; outcome Y; Z -> X, Y"
    found = diagnosed(text, a=a, b=b, X=shared + 0.5 * first, Y=shared + 0.5 * second)
    assert result_of(found, "X ⊥ Y | Z").outcome == "holds"


@pytest.mark.parametrize("bound", ["z", "z, side"])
def test_a_gap_in_a_confounder_is_not_a_value(bound):
    z, first, second = normals(3)
    text = f"observed X; observed Z from {bound}; outcome Y; Z -> X, Y"
    seen, sides = np.where(ids(3) == 0, np.nan, z), np.where(ids(2, seed=2), "left", "right")
    found = diagnosed(text, z=seen, side=sides, X=z + first, Y=z + second)
    assert result_of(found, "X ⊥ Y | Z").outcome == "holds"


def test_one_edge_is_named_for_all_that_it_breaks():
    noise = normals(5)
    a = noise[0]
    x = a + noise[1]
    y = 0.6 * x + noise[3]
    text = "observed A, X, B, C; outcome Y; A -> X -> B; Y -> C"
    found = diagnosed(text, A=a, X=x, B=x + noise[2], Y=y, C=y + noise[4])
    assert named(found) == ["X -> Y"] and len(found.missing_edges[0].explains) >= 3
    assert "add the line `X -> Y`" in found.warnings[0].hint


def test_the_warning_says_how_the_verdict_changes():
    z, first, second = normals(3)
    text = "observed X, Z; outcome Y; X, Z -> Y"
    found = diagnosed(text, "E[Y | do(X)]", Z=z, X=z + first, Y=z + second)
    (edge,), (warning,) = found.missing_edges, found.warnings
    assert {edge.cause, edge.effect} == {
        "X",
        "Z",
    } and "With Z -> X, the served query" in warning.hint


@pytest.mark.parametrize("seed", range(5))
def test_attributes_of_an_item_count_once_for_each_item(seed):
    items, (g, h, noise) = ids(200), normals(3, seed=seed)
    text = "item I from item_id; observed X, G, H; outcome Y; I -> G -> X; G -> H -> Y"
    found = diagnosed(text, item_id=items, G=items % 2, H=h[items], X=g[items], Y=h[items] + noise)
    assert result_of(found, "X ⊥ H | G").outcome == "holds" and not named(found)
    assert result_of(found, "I ⊥ X | G").outcome == "untested"


def test_an_id_is_not_refuted_through_its_own_attributes():
    items, (h, noise) = ids(200), normals(2)
    text = "item I from item_id; observed X, H; outcome Y; I -> X -> H; X, H -> Y"
    found = diagnosed(text, item_id=items, X=items % 2, H=h[items], Y=h[items] + noise)
    assert found.ok and result_of(found, "I ⊥ Y | X").outcome == "untested"


def test_an_attribute_that_the_graph_does_not_tie_to_its_item():
    items, (x, y) = ids(80), normals(2)
    text = "item I from item_id; observed X; outcome Y; I, X -> Y"
    assert named(diagnosed(text, item_id=items, X=x[items], Y=y)) == ["I -> X"]


def test_ids_are_found_in_a_long_sparse_log():
    users, (level, x, noise) = ids(30_000, 90_000), normals(3, 90_000)
    text = "user U from user_id; observed X; outcome Y; X -> Y"
    assert named(diagnosed(text, user_id=users, X=x, Y=0.4 * level[users] + noise)) == ["U -> Y"]


def test_personalised_items_tie_the_user_to_the_item():
    users = ids(200)
    items = 2 * ids(50, seed=2) + np.where(ids(4, seed=3), users // 100, ids(2, seed=4))
    text = PAIR + "outcome Y; U, I -> Y"
    found = diagnosed(text, "E[Y | U, I]", user_id=users, item_id=items, Y=ids(2, seed=5))
    assert named(found) == ["U -> I"]


@pytest.mark.parametrize(("repeats", "outcome"), [(1, "untested"), (4, "refuted")])
def test_a_user_and_an_item_held_fixed_need_repeated_pairs(repeats, outcome):
    users, items = np.divmod(np.arange(ROWS) // repeats, 50)
    x, noise = normals(2)
    text = PAIR + "observed X; outcome Y; U, I -> X, Y"
    found = diagnosed(text, user_id=users, item_id=items, X=x, Y=x + noise)
    assert result_of(found, "X ⊥ Y | U, I").outcome == outcome
    assert any("cannot test" in each.message for each in found.diagnostics) == (repeats == 1)


def test_columns_made_from_one_another_are_not_tested():
    a, b = normals(2)
    found = diagnosed("observed X from a; outcome Y from a + b", a=a, b=b)
    assert found.ok and found.independences[0].reason == "both are computed from a"


@pytest.mark.parametrize("rows", [1, 2, 30, 120])
def test_a_tiny_log_passes_nothing(rows):
    z, x, y = normals(3, rows)
    assert diagnosed(CHAIN, Z=z, X=x, Y=y).independences[0].outcome == "untested"
