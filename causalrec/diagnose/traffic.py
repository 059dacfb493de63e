"""Whether traffic that is passed as random looks random."""

from collections.abc import Iterator

import numpy as np

from causalrec.diagnose.nodes import is_pooled, measured_causes, owner_of, positions
from causalrec.diagnose.outcomes import Outcome
from causalrec.diagnose.probes import SURE
from causalrec.diagnose.remarks import Figure, Remark
from causalrec.diagnose.sample import Sample, Sampler
from causalrec.diagnose.statements import put_to_test
from causalrec.diagnostics import Diagnostic
from causalrec.identify.independences import Independence
from causalrec.resolve.graph import Role
from causalrec.schema import propensity_input

MOST_UNEVEN = 0.5
"""The standard deviation of the items' chances, over their mean. Catalogues change a little."""
_CURE = "pass only rows that were drawn at random, or leave --random out and add them to the log"


def check_even(random: Sample) -> Iterator[Remark]:
    """The pool may be any part of the catalogue, so only items that occur are compared."""
    item, items = random.graph.item, random.ids(random.graph.item)
    if item is None or items is None or _has_uneven_propensities(random):
        return
    counts = np.unique(items, return_counts=True)[1]
    scatter, freedom = float(counts.var() / counts.mean() * len(counts)), len(counts) - 1
    uneven = float(np.sqrt(max(0, scatter - freedom) / len(items)))
    text = f"the items' chances in the random traffic vary by {uneven:.0%} of their mean"
    yield Figure("random_evenness", item, text, {"variation": uneven})
    if uneven > MOST_UNEVEN and scatter > freedom + SURE * np.sqrt(2 * freedom):
        yield Diagnostic("warning", f"the random traffic does not look random: {text}", hint=_CURE)


def check_assignment(sampler: Sampler) -> Iterator[Diagnostic]:
    """What an experiment sets must not depend on what set it in the log."""
    results = put_to_test(list(dict.fromkeys(_randomised(sampler.whole))), sampler, causes=False)
    refuted = [each for each in results if each.outcome is Outcome.REFUTED]
    if refuted:
        worst = max(refuted, key=lambda each: each.evidence)
        message = (
            f"the random traffic does not look random: {worst.statement.right} goes with "
            f"{worst.statement.left} there (correlation {worst.effect_size:.2f})"
        )
        yield Diagnostic("warning", message, hint=_CURE)


def _randomised(random: Sample) -> Iterator[Independence]:
    graph, schema = random.graph, random.schema
    if _has_uneven_propensities(random):
        return
    if graph.user and graph.item and random.has(graph.user) and random.has(graph.item):
        yield Independence(graph.user, graph.item)
    treated = (n for query in graph.queries for each in query.estimands for n in each.treatments)
    assigned = [
        node
        for node in (*treated, *positions(graph, schema))
        if graph.nodes[node].role is Role.OBSERVED and not owner_of(graph, schema, node)
    ]
    for node in filter(random.has, assigned):
        for cause in filter(random.has, measured_causes(graph, node)):
            # An experiment may set several nodes together.
            if cause not in assigned and not is_pooled(graph.nodes[cause]):
                yield Independence(cause, node)


def _has_uneven_propensities(random: Sample) -> bool:
    """Traffic that records other chances for other rows does not claim to be uniform."""
    name = propensity_input(random.graph.selection or "")
    return random.rows.has(name) and bool(np.ptp(np.asarray(random.rows[name])))
