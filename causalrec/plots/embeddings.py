"""Maps of the items.

An item's vector here is what a model makes of it for a fixed sample of users. For a factorisation
that is its embedding, in the directions that users weigh. Unlike rows of a table, such vectors
exist for every backbone, and those of two latents lie in one space.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from causalrec.encode import Rows
from causalrec.metrics.arrays import Floats, Indices
from causalrec.plan import Plan
from causalrec.plan.ir import Method
from causalrec.plan.models import cite
from causalrec.plots.groups import popularity_groups
from causalrec.plots.panels import Look, Panel, Series
from causalrec.plots.plot import Plot
from causalrec.plots.study import Model, NotApplicable, Study, some_of
from causalrec.resolve.graph import Role
from causalrec.schema import Vector
from causalrec.serve import inputs_of, score_rows
from causalrec.serve.results import requests_of
from causalrec.train.judges import as_floats

MOST_ITEMS, MOST_USERS, FEWEST_ITEMS = 400, 64, 3
FLAT = 1e-3
"""A cloud whose second direction has less than this share of the first one's spread is a line."""
_SHARE = "A title gives the share of the spread that those colours explain."


@torch.no_grad()
def items(study: Study) -> Plot:
    baseline = next((each for each in study.models if not each.is_given), None)
    panels: list[Panel] = []
    for model in filter(_has_items, filter(None, (*study.given, baseline))):
        served, runnable = model.fit.runnable.plan.served, model.fit.runnable
        owned = set(inputs_of(served.method)) <= set(runnable.plan.schema.owners)
        if owned and runnable.plan.graph.user:
            askers = requests_of(model.fit, None, served)
        elif (table := study.log_sample if study.log else study.test) is not None:
            askers = requests_of(model.fit, table, served)
        else:
            continue
        codes = _sample(model)
        scores = score_rows(runnable, served, _pairs(askers, codes))
        panels += _by_popularity(model.name, model, codes, _centred(scores, len(codes)))
    if not panels:
        raise NotApplicable("no model tells items apart")
    reading = (
        f"Each mark is one of up to {MOST_ITEMS} items, and items that suit the same users lie "
        "close together. Colour shows how many logged rows each has: bands of colour mean that the "
        f"score follows popularity, and mixed colours that it does not. {_SHARE}"
    )
    return Plot("Map of item embeddings", reading, panels)


@torch.no_grad()
def latents(study: Study) -> Plot:
    of_items = {each: list(_of_items(each)) for each in study.given}
    panels = [p for model, own in of_items.items() for p in own or _of_rows(study, model)]
    if not panels:
        raise NotApplicable("no graph has two latents that can share a map")
    reading = (
        "Each latent is drawn at the same spread, on shared axes. Latents that learned different "
        "things spread in different directions, and two that learned the same lie alike."
    )
    if any(of_items.values()):
        reading += f" Each is then drawn alone, coloured by the item's logged rows. {_SHARE}"
    return Plot("Latents side by side", reading, panels)


def _of_items(model: Model) -> Iterator[Panel]:
    """The latents that follow from the item, or from the user and the item."""
    plan = model.fit.runnable.plan
    methods = {
        name: method
        for name, method in _latents(plan).items()
        if {"item"} <= {plan.schema.owners.get(n) for n in inputs_of(method)} <= {"item", "user"}
    }
    if len(methods) < 2 or not (plan.graph.user and _has_items(model)):
        return
    codes = _sample(model)
    users = torch.arange(1, plan.schema.users + 1, device=model.fit.runnable.device)
    clouds = _clouds(
        model, methods, _pairs(model.fit.encoder.pairs(users, None), codes), len(codes)
    )
    yield from _together(f"in {model.name}, by item", clouds)
    for name, cloud in clouds.items():
        yield from _by_popularity(f"{name} in {model.name}", model, codes, cloud)


def _of_rows(study: Study, model: Model) -> Iterator[Panel]:
    """Vectors that also read a row's context, such as its position, have no one value an item."""
    methods = _latents(model.fit.runnable.plan)
    vectors = {name: each for name, each in methods.items() if isinstance(each.body.type, Vector)}
    if len(vectors) > 1:
        rows = model.encoded(study.log_sample.take(some_of(len(study.log_sample), MOST_ITEMS)))
        clouds = _clouds(model, vectors, rows, len(rows))
        yield from _together(f"in {model.name}, by logged row", clouds)


def _clouds(model: Model, methods: dict[str, Method], rows: Rows, count: int) -> dict[str, Floats]:
    runnable, clouds = model.fit.runnable, {}
    runnable.model.eval()
    for name, method in methods.items():
        value = runnable.matrix if isinstance(method.body.type, Vector) else runnable.on
        clouds[name] = _centred(value(method, rows), count)
    return {name: cloud for name, cloud in clouds.items() if cloud.any()}


def _has_items(model: Model) -> bool:
    return model.fit.item_counts is not None and model.fit.encoder.schema.items >= FEWEST_ITEMS


def _latents(plan: Plan) -> dict[str, Method]:
    """The latents whose mechanisms read nothing but data."""
    methods = {m.doc: m for m in plan.methods if set(inputs_of(m)) <= set(plan.schema.types)}
    return {
        name: methods[cite(mechanism)]
        for name, mechanism in plan.graph.mechanisms.items()
        if plan.graph.nodes[name].role is Role.LATENT and cite(mechanism) in methods
    }


def _sample(model: Model) -> Indices:
    return some_of(model.fit.encoder.schema.items, MOST_ITEMS) + 1


def _pairs(askers: Rows, codes: Indices) -> Rows:
    """The first item beside each of a few askers, then the second, and so on."""
    few = some_of(len(askers), MOST_USERS)
    repeated = askers.take(torch.from_numpy(np.tile(few, len(codes))))
    return repeated.with_items(torch.from_numpy(codes.repeat(len(few))))


def _centred(values: torch.Tensor, count: int) -> Floats:
    """A row for each item, with a total variance of 1, or all 0 if the items do not differ."""
    vectors = np.nan_to_num(as_floats(values), posinf=0, neginf=0).reshape(count, -1)
    centred = vectors - vectors.mean(axis=0)
    size = np.linalg.norm(centred)
    return centred / size if size > 1e-6 * np.linalg.norm(vectors) else np.zeros_like(centred)


def _plane(vectors: Floats) -> Floats:
    """The first two principal components."""
    directions, sizes, _ = np.linalg.svd(vectors, full_matrices=False)
    return np.pad(directions[:, :2] * sizes[:2], [(0, 0), (0, 1)])[:, :2]


def _together(where: str, clouds: dict[str, Floats]) -> Iterator[Panel]:
    if len(clouds) > 1 and len({each.shape for each in clouds.values()}) == 1:
        parts = np.split(_plane(np.concatenate(list(clouds.values()))), len(clouds))
        series = [
            Series(name, Look.numbered(number), part[:, 0], part[:, 1], form="cloud")
            for number, (name, part) in enumerate(zip(clouds, parts, strict=True))
        ]
        yield _map(f"{' and '.join(clouds)} {where}", series)


def _by_popularity(name: str, model: Model, codes: Indices, vectors: Floats) -> Iterator[Panel]:
    if not vectors.any():
        return
    assert model.fit.item_counts is not None
    counts = model.fit.item_counts.cpu().numpy()
    names, of_item = popularity_groups(counts)
    groups, (x, y) = of_item[codes], _plane(vectors).T
    x = -x if x @ groups < 0 else x  # a component's sign is arbitrary, so popular goes right
    if is_flat := y.std() < FLAT * x.std():
        y = counts[codes].clip(min=1)
    members = {place: groups == place for place in np.unique(groups)}
    series = [
        Series(names[at], Look.graded(at, len(names)), x[own], y[own], form="cloud")
        for at, own in members.items()
    ]
    between = sum(own.sum() * np.square(vectors[own].mean(0)).sum() for own in members.values())
    title = f"{name} (popularity explains {between:.0%})"
    if is_flat:
        yield Panel(title, "its only direction", "logged rows", series, (), "none", "log")
    else:
        yield _map(title, series)


def _map(title: str, series: Sequence[Series]) -> Panel:
    return Panel(title, "first principal direction", "second direction", series, (), "none", "none")
