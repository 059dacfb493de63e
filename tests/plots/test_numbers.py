"""The numbers behind each plot, against the plain computation or a planted truth."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from plots import compared
from plots.compared import ITEM_TABLE, LOG, ODD_NAME, QUICK, TEST

import causalrec
from causalrec import metrics
from causalrec.plots import scores
from causalrec.plots.groups import ranges, spans


def drawn(plot, series, panel=0):
    data = plot.data
    return data[(data.panel == plot.panels[panel].title) & (data.series == series)]


def model_of(found):
    return causalrec.FittedModel(found.contenders[0].fit)


def test_what_applies_follows_from_the_graph_and_the_data():
    everywhere = ["Graphs against baselines", "Learning curves"]
    with_items = [*everywhere, "Results and exposure by popularity", "Map of item embeddings"]
    with_items.append("Accuracy against correction strength")
    positions = ["Results and exposure by genre", "Position curves", "Training weights"]
    expected = {
        compared.positions: [*with_items, *positions, "Calibration"],
        compared.clicks: [*with_items, "Latents side by side"],
        compared.study: [*everywhere, "The effect of the treatment", "Results by Z", "Calibration"],
    }
    for found, titles in expected.items():
        assert {plot.title for plot in found().plots} == set(titles)
    with pytest.raises(causalrec.UsageError, match="no graph has a position"):
        compared.clicks().plots.positions()


def test_results_and_exposure_by_a_joined_column():
    found = compared.positions()
    plot, model = found.plots.buckets("duration > 100"), model_of(found)
    rows = model.predict(TEST).merge(ITEM_TABLE)
    aucs = [metrics.auc(own.score, own.click) for _, own in rows.groupby(rows.duration > 100)]
    assert list(drawn(plot, ODD_NAME).x) == ["no", "yes"]
    assert list(drawn(plot, ODD_NAME).y) == pytest.approx(aucs, abs=1e-4)
    listed = model.recommend(5, TEST.user_id.unique()).merge(ITEM_TABLE)
    assert drawn(plot, ODD_NAME, 1).y.iloc[1] == pytest.approx((listed.duration > 100).mean())
    assert drawn(plot, "the log", 1).y.iloc[1] == pytest.approx((LOG.item_id >= 10).mean())
    assert list(drawn(plot, "the catalogue", 1).y) == [0.25, 0.75]


def test_popularity_cuts_the_catalogue_into_fifths():
    plot = compared.positions().plots.buckets()
    counts = LOG.item_id.value_counts()
    fifths = counts.groupby(pd.qcut(counts, 5, labels=False))
    points = drawn(plot, "the log", 1)
    assert list(points.x) == [f"{each.min()}–{each.max()}" for _, each in fifths]
    assert list(points.y) == pytest.approx(list(fifths.sum() / len(LOG)))


@pytest.mark.parametrize(
    ("by", "names", "panels"),
    [
        ("age", ["20", "30", "40"], 1),
        ("bucket(duration, 2)", 2, 2),
        ("category(item_id)", 8, 2),
        ("1 / (duration - 10)", 5, 2),
        ("duration > 0", ["yes"], 2),
    ],
)
def test_a_column_of_the_log_reaches_test_rows_through_their_user_or_item(by, names, panels):
    plot = compared.positions().plots.buckets(by)
    ticks = plot.panels[0].ticks
    assert names in (list(ticks), len(ticks)) and len(plot.panels) == panels


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("duraton", "did you mean duration"),
        ("dice", "neither the item nor the user"),
        ("popularity(I)", "cannot be part of a grouping"),
        ("bucket(age, 99)", "at most 20"),
        ("age +", "cannot read the grouping"),
        ("nonsense(age)", "nonsense"),
    ],
)
def test_a_wrong_grouping_is_refused_before_any_fit(by, message, monkeypatch):
    monkeypatch.delattr("causalrec.api.comparing.Contest")
    with pytest.raises(causalrec.CausalrecError, match=message):
        causalrec.compare("pal", LOG, TEST, join=ITEM_TABLE, by=by, **QUICK)


def test_dates_are_named_by_where_each_bucket_starts():
    ticks = compared.positions().plots.buckets("released").panels[0].ticks
    assert ticks[0] == "2024-01-01" and list(ticks) == sorted(set(ticks)) and len(ticks) == 5


@pytest.mark.parametrize("seed", range(20))
def test_every_value_lies_in_the_span_of_its_group(seed):
    random = np.random.default_rng(seed)
    values = random.integers(-3, 2**seed, size=seed**2 + 1).astype(float)
    values[1::7] = np.nan
    bounds, (places,) = ranges([values], [None, 1, 3, 50][seed % 4])
    assert list(places == -1) == list(np.isnan(values)) and len(set(spans(bounds))) == len(bounds)
    assert bounds == [
        (min(values[places == n]), max(values[places == n])) for n in range(max(places) + 1)
    ]


def test_vector_latents_share_a_map_by_row_and_a_graph_with_no_user_has_exposure():
    text = """observed X from age; item I from item_id; latent A, B; outcome Y from click
    X -> A; I -> B; A, B -> Y; A = embed(X); B = embed(I); Y ~ bernoulli(logit=dot(A, B))
    serve E[Y | X, I]"""
    model = causalrec.parse(text, "g").fit(LOG, settings={"epochs": 1}, trials=1)
    test = compared.impressions(2, 200, ranked=False)
    plots = model.plots(test, log=LOG, join=ITEM_TABLE, ks=5)
    of_age, of_item = (np.unique(each.x.round(4)) for each in plots.latents().panels[0].series)
    assert len(of_age) == 3 and 30 < len(of_item) <= 40
    listed = model.recommend(5, test[["age", "dice"]]).merge(ITEM_TABLE)
    exposure = drawn(plots.buckets("duration > 100"), "g", 1).y.iloc[1]
    assert exposure == pytest.approx((listed.duration > 100).mean())


def test_each_strength_is_what_evaluate_gives_and_a_large_test_is_sampled(monkeypatch):
    found = compared.clicks()
    swept = model_of(found).sweep(found.test, scores.STRENGTHS, ks=5)
    expected = [each["ndcg@5"].value for each in swept.values()]
    assert list(drawn(found.plots.strength(), "dice").y) == expected and len(set(expected)) > 1
    monkeypatch.setattr(scores, "MOST_RANKED_PAIRS", 0)
    monkeypatch.setattr(scores, "FEWEST_USERS", 30)
    assert "sample of" in found.plots.strength().reading


def test_calibration_sets_the_mean_label_against_the_mean_score():
    found = compared.study()
    rows = model_of(found).predict(compared.sales(1, [0.5, 0.5]))
    means, points = rows.groupby("score").Y.mean(), drawn(found.plots.calibration(), "study")
    assert list(points.x) == pytest.approx(list(means.index), abs=1e-4)
    assert list(points.y) == pytest.approx(list(means), abs=1e-4)
    error = rows.groupby("score").Y.sem().to_numpy()
    assert list(points.high - points.low) == pytest.approx(2 * 1.96 * error, rel=0.15)


def test_the_effect_curve_is_the_planted_one_where_the_log_is_reversed():
    plot = compared.study().plots.effects()
    model, logged = (drawn(plot, name).set_index("x").y for name in ("study", "the log"))
    assert model["coupon"] - model["none"] == pytest.approx(2, abs=0.3)
    assert logged["coupon"] - logged["none"] == pytest.approx(2 - 6 * 0.6, abs=0.3)


def test_the_position_curve_is_the_gate_and_the_logs_is_its_click_rate():
    found = compared.positions()
    plot = found.plots.positions()
    gate = model_of(found).predict(pd.DataFrame({"position": [1, 2, 3, 4]}), "curve").score
    assert list(drawn(plot, ODD_NAME).y) == pytest.approx(list(gate / gate[0]), abs=1e-4)
    rates = found.training.log.arrow.to_pandas().groupby("position").click.mean()
    assert list(drawn(plot, "the log").y) == pytest.approx(list(rates / rates[1]))


def test_the_histogram_of_weights_has_each_value_with_its_share():
    found = compared.positions()
    bars = drawn(found.plots.weights(), "").query("y > 0")
    heavy = (found.training.log.numbers("position") > 2).mean()
    assert list(bars.y) == pytest.approx([1 - heavy, heavy])
    assert list(bars.x) == pytest.approx(np.array([1, 2]) / (1 + heavy), rel=0.03)


def test_learning_curves_are_the_recorded_rounds():
    found = compared.clicks()
    plot, rounds = found.plots.learning(), found["dice"].records[0]["rounds"]
    assert list(drawn(plot, "dice").y) == [r["score"] for r in rounds if r["stage"] == 2]
    assert list(drawn(plot, "stage 1", -1).y) == [r["objective"] for r in rounds if r["stage"] == 1]


def test_a_planted_latent_follows_popularity_and_the_other_does_not():
    fit = compared.clicks()["dice"].fit
    runnable = replace(fit.runnable, model=deepcopy(fit.runnable.model))
    with torch.no_grad():
        runnable.model.conformity_i_bias.weight[:, 0] = fit.item_counts.clip(min=1).log()
        runnable.model.match_i_embedding.weight[:] = torch.eye(4)[torch.arange(41) % 2]
    model = causalrec.FittedModel(replace(fit, runnable=runnable))
    together, interest, conformity = model.plots.latents().panels
    assert [each.name for each in together.series] == ["Interest", "Conformity"]
    assert len(np.unique(np.round(together.series[0].x, 6))) == 2
    x, counts = (np.concatenate([getattr(s, axis) for s in conformity.series]) for axis in "xy")
    assert np.corrcoef(x, np.log(counts))[0, 1] == pytest.approx(1)
    planted = [pd.Series(np.log(each.y)) for each in conformity.series]
    explained = (
        1 - sum(each.var(ddof=0) * len(each) for each in planted) / 40 / np.log(counts).var()
    )
    assert conformity.title == f"Conformity in dice (popularity explains {explained:.0%})"
    assert int(interest.title.split()[-1].rstrip("%)")) < 20


def test_a_saved_model_gives_the_comparisons_plots_once_it_has_the_rows(tmp_path):
    found = compared.positions()
    model_of(found).save(tmp_path / "run")
    plots = causalrec.load_run(tmp_path / "run").plots
    assert [each.title for each in plots] == ["Learning curves", "Map of item embeddings"]
    with pytest.raises(causalrec.UsageError, match=r"model.plots\(test\)"):
        plots.calibration()
    with_rows = plots(TEST, log=found.training.log, join=ITEM_TABLE, ks=5)
    for ask in (lambda p: p.calibration(), lambda p: p.positions(), lambda p: p.buckets("genre")):
        ours, theirs = (ask(each).panels[0].series[0].y for each in (with_rows, found.plots))
        assert list(ours) == pytest.approx(list(theirs))
