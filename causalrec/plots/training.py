"""How each model was trained: the weights of its rows, and its progress."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import torch

from causalrec import metrics
from causalrec.metrics.arrays import Floats
from causalrec.plots.panels import Look, Panel, Series
from causalrec.plots.plot import Plot
from causalrec.plots.study import Model, NotApplicable, Study
from causalrec.train.judges import as_floats

WEIGHT_BINS = 30


@torch.no_grad()
def weights(study: Study) -> Plot:
    panels: list[Panel] = []
    for model in study.given:
        runnable = model.fit.runnable
        methods = dict.fromkeys(w.method for stage in runnable.plan.stages for w in stage.weights)
        for number, method in enumerate(methods, 1):
            sizes = np.abs(as_floats(runnable.on(method, model.encoded(study.log_sample))))
            name = f"{model.name}, weight {number}" if len(methods) > 1 else model.name
            panels += _histogram(name, model.look, sizes)
    if not panels:
        raise NotApplicable("no graph weights one logged row more than another")
    reading = (
        "How much each logged row counts in training, against the mean row at the dashed line. "
        "A long tail to the right means that a few rows decide the fit, and a spike at the right "
        "end that weights were clipped."
    )
    return Plot("Training weights", reading, panels)


def learning(study: Study) -> Plot:
    models = [each for each in study.models if len(each.fit.record.get("rounds", ())) > 1]
    panels = [*_validation(models), *(_objective(each) for each in models if each.is_given)]
    if not panels:
        raise NotApplicable("training took a single step, so it has no curve")
    reading = (
        "Each round of the chosen trial, for the first seed. A validation score that is still "
        "rising at its end asks for more epochs, and one that falls while the loss falls too shows "
        "overfitting. A dashed line marks the round that was kept, if it was not the last."
    )
    return Plot("Learning curves", reading, panels)


def _histogram(name: str, look: Look, sizes: Floats) -> Iterator[Panel]:
    if np.ptp(sizes) <= 1e-6 * sizes.max():
        return
    relative = sizes[sizes > 0] / sizes.mean()
    # An empty bin at each end closes the outline.
    low, high = np.log(relative.min()) - 1e-3, np.log(relative.max()) + 1e-3
    step = max(high - low, 0.5) / WEIGHT_BINS
    low = (low + high - step * WEIGHT_BINS) / 2
    counts, edges = np.histogram(np.log(relative), low + step * np.arange(-1, WEIGHT_BINS + 2))
    series = Series("", look, np.exp(edges[:-1] + step / 2), counts / len(sizes), form="steps")
    share = metrics.weight_summary(sizes).effective_sample_size / len(sizes)
    title = f"{name}: effective sample size {share:.0%}"
    if unused := np.mean(sizes == 0):
        title += f"; {unused:.0%} have weight 0"
    yield Panel(title, "weight / mean weight", "share of rows", [series], (), "log", "share", 1)


def _validation(models: list[Model]) -> Iterator[Panel]:
    """Models share a panel only if their scores mean the same, which likelihoods do not."""
    judged: dict[tuple[str, Model | None], list[Series]] = {}
    for model in models:
        scores = np.array([each["score"] for each in model.fit.record["rounds"]], dtype=float)
        if len(rounds := np.flatnonzero(~np.isnan(scores))) > 1:
            judge = model.fit.record["validation"].partition(" on ")[0]
            key = judge, model if judge == "likelihood" else None
            if model.is_given or key in judged:
                series = Series(model.name, model.look, rounds + 1, scores[rounds])
                judged.setdefault(key, []).append(series)
    for (judge, _), lines in judged.items():
        axis = {"mse": "minus mse", "likelihood": "log likelihood"}.get(judge, judge)
        yield Panel("Validation score (higher is better)", "round", axis, lines, x_scale="whole")


def _objective(model: Model) -> Panel:
    record = model.fit.record
    numbered = enumerate(record["rounds"], 1)
    stages = [list(own) for _, own in groupby(numbered, lambda each: each[1]["stage"])]
    series = [
        Series(
            f"stage {place + 1}" if len(stages) > 1 else "",
            Look(model.look.colour, Look.numbered(place).marker),
            [number for number, _ in rounds],
            np.array([each["objective"] for _, each in rounds], dtype=float),
        )
        for place, rounds in enumerate(stages)
    ]
    kept = record["kept_rounds"] if record["kept_rounds"] < len(record["rounds"]) else None
    title = f"Training loss of {model.name}"
    return Panel(title, "round", "loss", series, x_scale="whole", x_mark=kept)
