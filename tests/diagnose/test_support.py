"""Overlap, weights, positions, random traffic and the figures."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import causalrec
from causalrec.api.reading import read_for_fit
from causalrec.api.simulating import world_of
from causalrec.diagnose import quick_warnings
from causalrec.identify import identify
from causalrec.resources import shipped_graphs
from causalrec.simulate import Sizes
from causalrec.simulate.datasets import experiment, guarded, logged_rows
from causalrec.simulate.writing import Writer, table_of

ROWS = 6000
STUDY = causalrec.parse(
    "observed X; observed Z from a, b; outcome Y; Z -> X -> Y; Z -> Y; serve E[Y | do(X)]"
)
LISTS = causalrec.parse(
    "user U from user_id; item I from item_id; observed P from place; outcome Y from click\n"
    "U, I -> P -> Y; U, I -> Y; serve E[Y | do(P=1), U, I]"
)


def uniforms(count, seed=0):
    return np.random.default_rng(seed).random((count, ROWS))


def lists(place=lambda items, luck: (4 * luck).astype(int), item=lambda luck: 100 * luck, seed=0):
    users, items, luck, clicks = uniforms(4, seed)
    items = item(items).astype(int)
    places = place(items, luck)
    rows = {"user_id": (200 * users).astype(int), "item_id": items, "place": places}
    return pd.DataFrame({**rows, "click": 1 * (clicks < 0.8 / (1 + places))})


def warned(graph, log, random=None):
    """The messages of `diagnose`, and those of the checks that `fit` runs."""
    resolved, tables = graph.resolved, read_for_fit(log, random, None, ())
    found = identify(resolved, confirm=False)
    quick = quick_warnings(resolved, found, tables.learn(resolved), tables.log, tables.random, 0)
    full = graph.diagnose(log, random=random).warnings
    return [" ".join(each.message for each in warnings) for warnings in (full, quick)]


def figure(found, kind):
    return next(each.values for each in found.figures if each.kind == kind)


@pytest.mark.parametrize(
    ("treatment", "lacks_overlap"),
    [
        (lambda a, b, luck: 1 * (luck < 0.1 + 0.4 * (a + b)), False),
        (lambda a, b, luck: 1 * (luck < 0.02), False),
        (lambda a, b, luck: a + b + luck, False),
        (lambda a, b, luck: 1 * (a > b), True),
        (lambda a, b, luck: np.where((a < 0.25) | (luck < 0.5), "coupon", "none"), True),
        (lambda a, b, luck: a + b + 0.01 * luck, True),
    ],
    ids=["leaning", "rare", "dose", "rule", "rule for a segment", "dose by rule"],
)
def test_overlap(treatment, lacks_overlap):
    a, b, luck, y = uniforms(4)
    log = pd.DataFrame({"a": a, "b": b, "X": treatment(a, b, luck), "Y": y})
    assert ["X lacks overlap" in each for each in warned(STUDY, log)] == [lacks_overlap] * 2


@pytest.mark.parametrize(("least", "warns"), [(0.1, False), (0.001, True)])
def test_the_effective_sample_size_of_logged_propensities(least, warns):
    graph = causalrec.load("selection").with_overrides({"O": "p"})
    log = lists().assign(p=np.where(np.arange(ROWS) % 100, 0.5, least))
    expected = (1 / log.p).sum() ** 2 / (1 / log.p**2).sum()
    found = figure(graph.diagnose(log), "effective_sample_size")
    assert found["rows"] == pytest.approx(expected, rel=1e-4)
    assert ["a few rows decide" in each for each in warned(graph, log)] == [warns] * 2


@pytest.mark.parametrize(
    ("place", "message"),
    [
        (lambda items, luck: items % 4, "hardly ever change position"),
        (lambda items, luck: 2 * (items % 2) + (luck < 0.5), "links positions 0 and 2"),
    ],
)
def test_items_that_keep_their_positions(place, message):
    assert all(message in each for each in warned(LISTS, lists(place)))


def test_random_traffic():
    assert warned(LISTS, lists(), lists(seed=1)) == ["", ""]
    assert warned(LISTS, lists(), lists(item=lambda luck: 30 * luck)) == ["", ""]
    assert warned(LISTS, lists(), lists(seed=1).drop(columns="place")) == ["", ""]
    skewed = lists(item=lambda luck: 100 * luck**2)
    assert all("does not look random" in each for each in warned(LISTS, lists(), skewed))
    ranked = lists(lambda items, luck: (items // 50 + 3 * luck).astype(int))
    assert "P goes with I" in warned(LISTS, lists(), ranked)[0]


def test_the_figures_are_the_plain_ones():
    log, random = lists(item=lambda luck: 100 * luck**2), lists(seed=1)
    found = LISTS.diagnose(log, random=random)
    counts = log.item_id.value_counts().to_numpy()
    gini = np.abs(counts[:, None] - counts).mean() / 2 / counts.mean()
    expected = {"top_tenth": counts[:10].sum() / ROWS, "gini": gini}
    assert figure(found, "popularity") == pytest.approx(expected)
    rates = log.groupby("place").click.mean().tolist()
    assert figure(found, "outcome_by_position")["means"] == pytest.approx(rates)
    means = figure(found, "logged_against_random")
    assert [means["logged"], means["random"]] == [log.click.mean(), random.click.mean()]


def test_a_fault_in_the_quick_checks_does_not_reach_the_fit(monkeypatch):
    monkeypatch.setattr("causalrec.diagnose.checks.check_position", lambda *_: 1 / 0)
    graph, tables = LISTS.resolved, read_for_fit(lists(), None, None, ())
    (note,) = quick_warnings(graph, identify(graph), tables.learn(graph), tables.log, None, 0)
    assert note.severity == "note" and "ZeroDivisionError" in note.message


@pytest.mark.parametrize("name", shipped_graphs())
def test_a_shipped_graph_agrees_with_its_own_world(name):
    graph = causalrec.load(name)
    world = world_of(graph.resolved, Sizes.of(3000, None, None), 0, 1.0, None)
    with guarded(world):
        log = table_of(logged_rows(world, 3000, [])[0])
        random = table_of(Writer(experiment(world, "random", 1000)).columns(clicks=True))
    assert warned(graph, log, random) == ["", ""]


@pytest.mark.skipif("CAUSALREC_DATA" not in os.environ, reason="needs CAUSALREC_DATA")
def test_real_logs():
    coat, adressa = (Path(os.environ["CAUSALREC_DATA"], name) for name in ("coat", "adressa"))
    assert causalrec.load("selection").diagnose(coat / "log.csv", random=coat / "random.csv").ok
    assert causalrec.load("popularity").diagnose(adressa / "log.csv").ok
    passed_off = causalrec.load("selection").diagnose(coat / "log.csv", random=coat / "log.csv")
    assert "does not look random" in passed_off.warnings[0].message
