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
from causalrec.plan.ir import Method
from causalrec.plan.models import cite
from causalrec.plots.buckets import popularity_groups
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
_SHARE = "Each title gives the share of the spread that those colours explain."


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
    panels: list[Panel] = []
    for model in filter(_has_items, study.given):
        runnable, codes = model.fit.runnable, _sample(model)
        if len(methods := dict(_latents(model))) < 2:
            continue
        users = torch.arange(1, runnable.plan.schema.users + 1, device=runnable.device)
        pairs = _pairs(model.fit.encoder.pairs(users, None), codes)
        runnable.model.eval()
        clouds = {}
        for name, method in methods.items():
            value = runnable.matrix if isinstance(method.body.type, Vector) else runnable.on
            clouds[name] = _centred(value(method, pairs), len(codes))
        panels += _together(model, {name: each for name, each in clouds.items() if each.any()})
        for name, cloud in clouds.items():
            panels += _by_popularity(f"{name} in {model.name}", model, codes, cloud)
    if not panels:
        raise NotApplicable("no graph has two latents that depend on the item")
    reading = (
        "Each latent gives every item a vector. They are drawn together, at equal spread, and then "
        "each alone, coloured by its logged rows. Latents that learned different things spread in "
        f"different directions. {_SHARE}"
    )
    return Plot("Latents side by side", reading, panels)


def _has_items(model: Model) -> bool:
    return model.fit.item_counts is not None and model.fit.encoder.schema.items >= FEWEST_ITEMS


def _latents(model: Model) -> Iterator[tuple[str, Method]]:
    """Each latent that follows from the item, or from the user and the item."""
    plan = model.fit.runnable.plan
    methods = {each.doc: each for each in plan.methods}
    for name, mechanism in plan.graph.mechanisms.items():
        if plan.graph.nodes[name].role is Role.LATENT and (method := methods.get(cite(mechanism))):
            owners = {plan.schema.owners.get(each) for each in inputs_of(method)}
            if plan.graph.user and "item" in owners and None not in owners:
                yield name, method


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


def _together(model: Model, clouds: dict[str, Floats]) -> Iterator[Panel]:
    if len(clouds) > 1 and len({each.shape for each in clouds.values()}) == 1:
        parts = np.split(_plane(np.concatenate(list(clouds.values()))), len(clouds))
        series = [
            Series(name, Look.numbered(2 + number), part[:, 0], part[:, 1], form="cloud")
            for number, (name, part) in enumerate(zip(clouds, parts, strict=True))
        ]
        yield _map(f"{' and '.join(clouds)} in {model.name}", series)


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
    title = f"{name}: {between:.0%} popularity"
    if is_flat:
        yield Panel(title, "its only direction", "logged rows", series, (), "none", "log")
    else:
        yield _map(title, series)


def _map(title: str, series: Sequence[Series]) -> Panel:
    return Panel(title, "first principal direction", "second direction", series, (), "none", "none")
