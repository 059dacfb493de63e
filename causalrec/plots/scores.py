"""What the served score means, and what its correction does to it."""

from dataclasses import replace

import numpy as np

from causalrec.evaluate import Evaluation, Labels, evaluate
from causalrec.evaluate.answers import Answers
from causalrec.metrics import Estimate
from causalrec.metrics.arrays import Floats, Indices, Mask, numbered_as_met
from causalrec.metrics.measured import ANY, SHARE, ratio
from causalrec.plots.groups import quantile_groups
from causalrec.plots.panels import DASHED, Panel, Series
from causalrec.plots.plot import Plot
from causalrec.plots.results import direction
from causalrec.plots.study import Model, NotApplicable, Study, some_of

STRENGTHS = (0, 0.25, 0.5, 0.75, 1)
MOST_RANKED_PAIRS, MOST_TEST_ROWS, FEWEST_USERS = 2 * 10**7, 50_000, 300
MOST_BINS, FEWEST_BIN_ROWS = 8, 40


def strength(study: Study) -> Plot:
    models = [each for each in study.given if each.fit.runnable.plan.adjustable]
    if not models:
        raise NotApplicable("no graph takes a path out when it ranks, so none has a strength")
    first, test = study.evaluation.answers, study.require_test()
    kept = _affordable(first, models)
    rows, labels = test.take(kept), Labels(first.labels.text, first.labels.values[kept])
    protocol = replace(study.protocol, rank=first.rank or "rows")
    found: dict[Model, list[Evaluation]] = {
        model: [evaluate(model.fit.at_strength(s), rows, protocol, labels) for s in STRENGTHS]
        for model in models
    }
    coverage = f"coverage@{first.ks[-1]}"
    titles = {
        coverage: "Share of the catalogue in some list",
        study.metric: direction(study.metric),
    }
    panels = []
    for metric in dict.fromkeys([study.metric, coverage]):
        series = [
            Series.of(model.name, model.look, STRENGTHS, [each.get(metric) for each in own])
            for model, own in found.items()
            if metric in own[-1]
        ]
        panel = Panel(titles[metric], "strength of the correction", metric, series)
        panels += [replace(panel, y_scale="share") if metric == coverage else panel] * bool(series)
    if not panels:
        raise NotApplicable(f"no graph that has a strength gives {study.metric}")
    reading = (
        "One fit, served with none (0) to all (1) of its correction. This describes the model. It "
        "is not a way to choose a strength: one chosen on these test rows would look better than "
        "it is, so choose on validation rows."
    )
    if not kept.all():
        reading += f" Measured on a sample of {kept.sum():,} test rows."
    return Plot("Accuracy against correction strength", reading, panels)


def calibration(study: Study) -> Plot:
    labels, series = study.evaluation.answers.labels, []
    for model in study.models:
        answers = model.evaluations[0].answers
        if answers.on_scale and answers.scores is not None:
            count = int(np.clip(len(answers.scores) // FEWEST_BIN_ROWS, 1, MOST_BINS))
            places = quantile_groups(answers.scores, count)[1]
            predicted = np.bincount(places, answers.scores) / np.bincount(places)
            seen = group_means(labels.values, places, len(predicted), answers.ids.users)
            series.append(Series.of(model.name, model.look, predicted, seen))
    if not any(each.evaluations[0].answers.on_scale for each in study.given) or not series:
        raise NotApplicable("the scores order the rows, but do not estimate their label")
    drawn = np.concatenate([np.asarray(each.x) for each in series])
    ends = [drawn.min(), drawn.max()]
    series.append(Series("perfect", DASHED, ends, ends))
    reading = (
        "Test rows are grouped by predicted value. On the dashed line a score can be read as the "
        "label's mean. Below it the model promises too much, and above it too little."
    )
    panel = Panel(f"Mean of {labels.text}", "predicted", "seen in the test rows", series)
    return Plot("Calibration", reading, [panel])


def group_means(
    values: Floats, groups: Indices, count: int, users: Indices | None = None
) -> list[Estimate | None]:
    """Each with its 95% interval, for which the rows of one user are resampled together."""
    bounds = SHARE if np.isin(values, (0, 1)).all() else ANY

    def mean(kept: Mask) -> Estimate:
        owners = None if users is None else numbered_as_met(users[kept])
        return ratio(values[kept], np.ones(kept.sum()), bounds, owners).estimate()

    return [mean(kept) if (kept := groups == group).any() else None for group in range(count)]


def _affordable(answers: Answers, models: list[Model]) -> Mask:
    """All test rows of as many users as can be ranked five times over in a few seconds."""
    rows = len(answers.labels.values)
    users = np.arange(rows) if answers.ids.users is None else numbered_as_met(answers.ids.users)
    count = int(users.max()) + 1
    plans = (each.fit.runnable.plan for each in models)
    cost = max(plan.schema.items * plan.served.fan_out for plan in plans) if answers.lists else 1
    most = min(MOST_RANKED_PAIRS // cost, MOST_TEST_ROWS * count // rows)
    return np.isin(users, some_of(count, max(most, FEWEST_USERS)))
