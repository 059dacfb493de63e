"""How well each model does on the test rows: in all, and in each bucket."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from causalrec import metrics
from causalrec.encode.values import NOWHERE, spread
from causalrec.evaluate.comparison import Comparison
from causalrec.evaluate.lists import Ids, Lists
from causalrec.metrics import Estimate
from causalrec.metrics.arrays import Floats, Indices, Mask
from causalrec.plots.buckets import Buckets, by_expression, by_popularity
from causalrec.plots.panels import DASHED, DOTTED, Look, Panel, Series
from causalrec.plots.plot import Plot
from causalrec.plots.study import Model, NotApplicable, Study, some_of

MOST_CONTEXTS = 300


def direction(metric: str) -> str:
    is_higher = metrics.higher_is_better(metric.partition("/")[0])
    return f"{metric} ({'higher' if is_higher else 'lower'} is better)"


def differences(study: Study) -> Plot:
    found = _comparison(study)
    if not found.differences:
        raise NotApplicable("no graph could be set against a baseline")
    looks, axis = {each.name: each.look for each in study.models}, direction(found.metric)
    levels = [
        (each.name, looks[each.name], each.estimate(found.metric)) for each in found.contenders
    ]
    gaps = [(f"{d.graph} − {d.baseline}", looks[d.graph], d.estimate) for d in found.differences]
    panels = [
        Panel("Each model", axis, "", list(_rows(levels)), y_scale="none"),
        Panel("Graph minus baseline", axis, "", list(_rows(gaps)), y_scale="none", x_mark=0),
    ]
    reading = (
        "Bars are 95% intervals. A difference counts only if its bar stays clear of the dashed "
        "line at 0. It is measured on the same rows, so it can be clear even where two models' own "
        "bars overlap."
    )
    return Plot("Graphs against baselines", reading, panels)


def random_shares(study: Study) -> Plot:
    found = _comparison(study)
    if not (points := list(found.sweep())):
        raise NotApplicable("no shares of the random traffic were tried", "pass random_shares")
    series = []
    for model in study.models:
        if own := [(at.rows, value) for at, each, value, _ in points if each.name == model.name]:
            series.append(Series.of(model.name, model.look, *zip(*own, strict=True)))
    if level := found.naive.estimate(found.metric):
        ends = [points[0][0].rows, points[-1][0].rows]
        series.append(Series(found.naive.name, DASHED, ends, [level.value] * 2))
    reading = (
        "Each model was fitted again on a part of the random traffic. Where a line is still "
        "improving at its right end, more random traffic would help."
    )
    panel = Panel(direction(found.metric), "random rows", found.metric, series, x_scale="whole")
    return Plot("The worth of random traffic", reading, [panel])


def buckets(study: Study, by: str | None) -> Plot:
    groups = _buckets(study, by)
    if len(groups.names) < 2 and by is None:
        raise NotApplicable("all items are equally popular")
    panels = [*_results(study, groups), *_exposure(study, groups)]
    if not panels:
        raise NotApplicable(f"no bucket of {groups.subject} has enough test rows for a metric")
    reading = (
        "Each metric counts only the test rows of one bucket, with a 95% interval. Compare the "
        "models within a bucket: a gain in one may hide a loss in another."
    )
    if is_exposed := panels[-1].y_scale == "share":
        reading += (
            " Exposure is a bucket's share of the places in the test users' lists: a model near "
            "the dashed line repeats the log, and one near the dotted line shows all items alike."
        )
    title = f"Results{' and exposure' * is_exposed} by {groups.subject}"
    return Plot(
        title, reading, [each if groups.is_ordered else each.unordered() for each in panels]
    )


def _comparison(study: Study) -> Comparison:
    if study.comparison is None:
        raise NotApplicable("this plot needs several models", "use causalrec.compare")
    return study.comparison


def _rows(named: Sequence[tuple[str, Look, Estimate | None]]) -> Iterator[Series]:
    known = ((name, look, found) for name, look, found in named if found)
    for place, (name, look, found) in enumerate(known):
        yield Series(name, look, [found.value], [place], [found.low], [found.high], "row")


def _buckets(study: Study, by: str | None) -> Buckets:
    fit, items = study.models[0].fit, study.evaluation.answers.ids.items
    if by is not None:
        return by_expression(by, fit.encoder, study.require_test(), study.log, study.joins)
    if fit.item_counts is None or items is None:
        raise NotApplicable("there is no item, so nothing is popular", "name a column to group by")
    return by_popularity(fit.item_counts.cpu().numpy(), items)


def _results(study: Study, groups: Buckets) -> Iterator[Panel]:
    places = np.arange(len(groups.names))
    found = {
        model: [_within(model, groups.of_row == place) for place in places]
        for model in study.models
    }
    # Coverage and a policy's value have no meaning on a part of the rows.
    wishes = study.metric.partition("/")[0], study.evaluation.usual_metric
    defined = {name for parts in found.values() for part in parts for name in part}
    if metric := next((name for name in wishes if name in defined), None):
        estimates = {
            model: [metrics.mean_over_seeds(p[metric]) if metric in p else None for p in parts]
            for model, parts in found.items()
        }
        series = [
            Series.of(m.name, m.look, places, own) for m, own in estimates.items() if any(own)
        ]
        yield Panel(direction(metric), groups.axis, metric, series, groups.names)


def _within(model: Model, kept: Mask) -> dict[str, list[metrics.Measured]]:
    runs = [each.answers.within(kept) for each in model.evaluations]
    return {name: [run[name] for run in runs] for name in runs[0]}


def _exposure(study: Study, groups: Buckets) -> Iterator[Panel]:
    first, of_item = study.models[0].fit, groups.of_item
    if of_item is None or first.item_counts is None:
        return
    places, k = np.arange(len(groups.names)), study.evaluation.answers.ks[-1]

    def shares(of_known: Indices, amounts: Floats) -> Floats:
        totals = np.bincount(of_known - NOWHERE, amounts, len(places) + 1)[1:]
        return totals / (amounts.sum() or 1)

    series = []
    for model in study.models:
        if (lists := _lists(study, model, k)) is None:
            continue
        ids = (each.encoder.item_ids.cast(pa.string()) for each in (model.fit, first))
        codes = pc.index_in(*ids).fill_null(NOWHERE).to_numpy()
        listed = np.bincount(lists.ravel(), minlength=len(codes) + 1)[1:].astype(float)
        found = shares(spread(of_item[1:], codes, NOWHERE), listed)
        series.append(Series(model.name, model.look, places, found))
    if not series:
        return
    logged = first.item_counts[1:].cpu().double().numpy()
    series += [
        Series("the log", DASHED, places, shares(of_item[1:], logged)),
        Series("the catalogue", DOTTED, places, shares(of_item[1:], np.ones(len(logged)))),
    ]
    title = f"Exposure in top-{k} lists"
    yield Panel(title, groups.axis, "share of places", series, groups.names, y_scale="share")


def _lists(study: Study, model: Model, k: int) -> Indices | None:
    """Every seed's lists. Without a user none may have been made, and then a few rows ask."""
    if model.evaluations[0].answers.lists:
        return np.concatenate([each.answers.listed for each in model.evaluations])
    fit, plan, test = model.fit, model.fit.runnable.plan, study.require_test()
    if plan.graph.user or not plan.graph.item:
        return None
    asking = test.take(some_of(len(test), MOST_CONTEXTS))
    lists = Lists.of(fit, plan.served, asking, Ids.of(fit, asking), k)
    return lists.items[lists.of_row]
